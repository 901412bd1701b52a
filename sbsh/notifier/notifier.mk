# sbsh-notify.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-notify

$(BUILD)/libexec/sbsh/sbsh-notify: $(call program,notifier) $(LIBRARY)
	$(LINK) -pie -ljansson
