# sbsh-runner. It is static, since it starts for every command.

PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-runner

$(BUILD)/libexec/sbsh/sbsh-runner: $(BUILD)/obj/sbsh/runner/main.o $(LIBRARY)
	$(LINK) $(STANDALONE) -ljansson -lmd -lcap -lapparmor -lz -pthread
