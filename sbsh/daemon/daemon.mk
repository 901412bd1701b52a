# sbsh-daemon, which forks the supervisors.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-daemon

$(BUILD)/libexec/sbsh/sbsh-daemon: $(call program,daemon) $(LIBRARY)
	$(LINK) -pie $(LIBS)

$(BUILD)/unit/children_test: $(BUILD)/obj/sbsh/daemon/children.o $(BUILD)/obj/sbsh/daemon/warm_store.o
$(BUILD)/unit/warm_store_test: $(BUILD)/obj/sbsh/daemon/warm_store.o
