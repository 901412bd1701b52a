# test, test-vm, test-all, fuzz and bench. See docs/testing.md.

FUZZERS = $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 30
FUZZ_CFLAGS = -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
BENCHES = $(patsubst tests/bench/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/*.c))
# Small programs that tests run inside a container.
PROBES = $(patsubst tests/probes/%.c,$(BUILD)/probes/%,$(wildcard tests/probes/*.c))

.PHONY: test test-vm test-all probes fuzz bench bench-programs

test test-all:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all units probes
	@BUILD=$(BUILD) JOBS=$(JOBS) PLACES='here $(if $(filter test-all,$@),vm)' tests/run $(T)

test-vm:
	@install/setup test
	@BUILD=$(BUILD) JOBS=$(JOBS) PLACES=vm tests/run $(T)

probes: $(PROBES)

bench-programs: $(BENCHES)

$(BUILD)/probes/%: $(BUILD)/obj/tests/probes/%.o
	$(LINK) -pie -pthread

fuzz:
	@install/setup build fuzz
	@$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' FORTIFY= \
		$(addprefix $(BUILD)/fuzz/fuzzers/,$(or $(T),$(FUZZERS)))
	@tests/harness/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(or $(T),$(FUZZERS))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	$(LINK) -fsanitize=fuzzer $(LIBS)

bench:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all $(BENCHES)
	@BUILD=$(BUILD) tests/bench/commands $(if $(ROUNDS),-r $(ROUNDS)) $(T)
ifndef T
	@BUILD=$(BUILD) tests/bench/scale
	@BUILD=$(BUILD) tests/harness/host tests/bench/editing
	@BUILD=$(BUILD) tests/bench/log
	@BUILD=$(BUILD) tests/harness/host tests/bench/network
endif

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(LIBRARY)
	$(LINK) -pie $(LIBS)
