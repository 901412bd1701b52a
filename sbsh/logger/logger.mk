# sbsh-logger. agent-sandbox starts one for each run, so the loader is spared its small libraries.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-logger

$(BUILD)/libexec/sbsh/sbsh-logger: $(call program,logger) $(LIBRARY)
	$(LINK) -pie -Wl,-Bstatic -ljansson -lmd -Wl,-Bdynamic

$(BUILD)/unit/audit_test $(BUILD)/unit/logger_test: $(call objects,logger)
$(BUILD)/fuzzers/logger_fuzz: $(call objects,logger)
