# sbsh-logger.

all: $(BUILD)/libexec/sbsh/sbsh-logger

$(BUILD)/libexec/sbsh/sbsh-logger: $(call program,logger) $(LIBRARY)
	$(LINK) -pie -ljansson -lmd

$(BUILD)/unit/audit_test $(BUILD)/unit/logger_test: $(call objects,logger)
$(BUILD)/fuzzers/logger_fuzz: $(call objects,logger)
