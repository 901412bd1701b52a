$(BUILD)/unit/recorded_exec_test: $(BUILD)/obj/sbsh/init/exec_call.o
