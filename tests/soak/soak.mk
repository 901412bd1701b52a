# soak: what takes too long for CI. See docs/maintainers/robustness.md.

# Libraries that make things fail, which the tests preload.
PRELOADS = $(patsubst tests/soak/%.c,$(BUILD)/probes/%.so,$(wildcard tests/soak/*.c))
SEED ?= 1
SOAK = BUILD=$(BUILD) tests/harness/host tests/soak/$(1) --seed $(SEED)

.PHONY: soak

probes: $(PRELOADS)

# They get no sanitiser, whose own library would have to come first.
$(BUILD)/probes/%.so: tests/soak/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -std=gnu11 $(WARNINGS) -O2 -fPIC -shared -o $@ $<

soak:
	@install/setup build test
	@$(MAKE) -s $(PARALLEL) all probes
	$(call SOAK,neighbours 512 100)
	$(call SOAK,kills 1000)
	$(call SOAK,handback 1000)
	$(call SOAK,freshness 100000)
	$(call SOAK,fail-closed calls)
	$(call SOAK,fail-closed allocations)
	$(call SOAK,load 100000 20 200)
	WAY=sandbox $(call SOAK,kills 600)
	WAY=sandbox $(call SOAK,load 12000 20 100)
	WAY=docker $(call SOAK,kills 40)
	WAY=docker $(call SOAK,load 1000 6 12)
	BUILD=$(BUILD) tests/mutants/run
	$(MAKE) test SANITISED=all
	$(MAKE) test-arm64
	$(MAKE) coverage
	$(MAKE) fuzz FUZZ_SECONDS=1200
