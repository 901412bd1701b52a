# sbsh-session

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-session

$(BUILD)/libexec/sbsh/sbsh-session: $(BUILD)/obj/sbsh/session/main.o $(LIBRARY)
	$(LINK) -pie $(LIBS)
