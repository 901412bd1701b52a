# lint. Each check leaves a stamp for each file, so that only what changed is checked again.

LINT = $(BUILD)/lint
C_SOURCES = $(wildcard sbsh/*/*.c sbsh/*/*/*.c tests/*/*.c)
C_HEADERS = $(wildcard sbsh/*/*.h sbsh/*/*/*.h tests/*/*.h)
SCRIPTS = $(shell grep -rlIE '^\#(!/.*(sh|bats)$$| shellcheck shell=)' .ci debian install tests)
CLANG_FLAGS = $(ALL_CPPFLAGS) -U_FORTIFY_SOURCE -std=gnu11

.PHONY: lint lint-checks lint-layers

lint:
	@install/setup build test lint
	@$(MAKE) -s -k -Otarget $(PARALLEL) lint-checks

lint-checks: lint-layers \
	$(patsubst %,$(LINT)/%.format,$(C_SOURCES) $(C_HEADERS)) \
	$(patsubst %,$(LINT)/%.shellcheck,$(SCRIPTS)) \
	$(patsubst %,$(LINT)/%.mandoc,$(wildcard man/*.[1578])) \
	$(patsubst %,$(LINT)/%.tidy,$(C_SOURCES)) \
	$(patsubst %,$(LINT)/%.analyse,$(filter sbsh/%,$(C_SOURCES)))

STAMP = mkdir -p $(@D) && touch $@

lint-layers:
	.ci/check-layers

$(LINT)/%.format: % .clang-format
	clang-format --dry-run --Werror $<
	$(STAMP)

$(LINT)/%.shellcheck: % .shellcheckrc $(wildcard install/*.sh tests/harness/*.bash)
	shellcheck $<
	$(STAMP)

# Below the level of warnings, mandoc asks that the pages referred to be installed.
$(LINT)/%.mandoc: %
	mandoc -Tlint -Wwarning $<
	$(STAMP)

# The object stands in for the headers that its source includes.
$(LINT)/%.c.tidy: %.c $(BUILD)/obj/%.o .clang-tidy
	said=$$(clang-tidy --quiet $< -- $(CLANG_FLAGS) 2>&1) || { printf '%s\n' "$$said"; exit 1; }
	$(STAMP)

$(LINT)/%.c.analyse: %.c $(BUILD)/obj/%.o .ci/analyse
	.ci/analyse $< $(CLANG_FLAGS)
	$(STAMP)
