# sbsh-editor. No other program loads libedit.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-editor

$(BUILD)/libexec/sbsh/sbsh-editor: $(call program,editor) $(LIBRARY)
	$(LINK) -pie -ledit
