# test and its kin, coverage, fuzz, soak and bench. See docs/maintainers/testing.md.

FUZZERS = $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 30
BENCHES = $(patsubst tests/bench/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/*.c))
# Small programs that tests run inside a container.
PROBES = $(patsubst tests/probes/%.c,$(BUILD)/probes/%,$(wildcard tests/probes/*.c))

RUN_TESTS = BUILD=$(BUILD) JOBS=$(JOBS) SANITISED=$(SANITISED)
SANITISED_GOALS = $(strip $(if $(SANITISED),all units) \
	$(if $(T),$(foreach word,$(T),$(if $(findstring $(word),tests/fuzz/replay),fuzzers)),fuzzers))
SYSROOT = $(abspath $(BUILD))/arm64-sysroot

include tests/instrumented/instrumented.mk

.PHONY: test test-days test-vm test-arm64 test-all arm64 coverage probes fuzz fuzzers bench bench-programs

test test-all:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all probes $(if $(SANITISED),,units)
	@+$(if $(SANITISED_GOALS),$(call instrumented,sanitised) $(SANITISED_GOALS))
	@$(RUN_TESTS) PLACES='here $(if $(filter test-all,$@),days vm)' tests/run $(T)

test-days:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all
	@$(RUN_TESTS) PLACES=days tests/run $(T)

test-vm:
	@install/setup test
	@$(RUN_TESTS) PLACES=vm tests/run $(T)

test-arm64: ARM64_GOALS = units
test-arm64: arm64
	@$(RUN_TESTS) PLACES=arm64 tests/run $(T)

arm64:
	@install/setup build test cross
	@tests/cross/fetch-sysroot $(SYSROOT)
	@$(MAKE) -s $(PARALLEL) BUILD=$(BUILD)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(SYSROOT)' \
		AR=aarch64-linux-gnu-ar CFLAGS=-O0 FORTIFY= WERROR=1 all $(ARM64_GOALS)

coverage:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) probes
	@+$(call instrumented,counted) all units
	@$(RUN_TESTS) COUNTED=yes tests/instrumented/coverage $(BUILD)/counted tests/run $(T)

probes: $(PROBES)

bench-programs: $(BENCHES)

$(BUILD)/probes/%: $(BUILD)/obj/tests/probes/%.o
	$(LINK) -pie -pthread

fuzz:
	@install/setup build test
	@+$(call instrumented,fuzzed) $(addprefix $(BUILD)/fuzzed/fuzzers/,$(or $(T),$(FUZZERS)))
	@JOBS=$(JOBS) tests/fuzz/run $(BUILD)/fuzzed $(FUZZ_SECONDS) $(or $(T),$(FUZZERS))

fuzzers: $(FUZZERS:%=$(BUILD)/fuzzers/%)

# What a target needs of a program's own folder.
$(BUILD)/fuzzers/manifest_fuzz: $(addprefix $(BUILD)/obj/sbsh/ctl/image/,manifest.o stream.o gzip_check.o progress.o)
$(BUILD)/fuzzers/login_key_fuzz: $(BUILD)/obj/sbsh/shell/login_key.o
$(BUILD)/fuzzers/sftp_fuzz: $(BUILD)/obj/sbsh/shell/sftp.o
$(BUILD)/fuzzers/state_fuzz: $(BUILD)/obj/sbsh/init/state_text.o

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/obj/tests/fuzz/fuzz.o $(PROXY_PARTS) $(LIBRARY)
	$(LINK) -fsanitize=fuzzer $(filter %.a,$^) $(PROXY_LIBS) $(LIBS)

bench:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all $(BENCHES)
	@BUILD=$(BUILD) tests/bench/commands $(if $(ROUNDS),-r $(ROUNDS)) $(T)
ifndef T
	@BUILD=$(BUILD) tests/bench/mix
	@BUILD=$(BUILD) tests/bench/scale
	@BUILD=$(BUILD) tests/harness/host tests/bench/base
	@BUILD=$(BUILD) tests/harness/host tests/bench/hide
	@BUILD=$(BUILD) tests/bench/log
	@BUILD=$(BUILD) tests/harness/host tests/bench/network
endif

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(LIBRARY)
	$(LINK) -pie $(LIBS)
