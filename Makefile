BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
# For the one program that runs during the build.
CC_FOR_BUILD ?= cc

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	-Wundef -Wimplicit-fallthrough $(if $(WERROR),-Werror)
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
ALL_CPPFLAGS = -D_GNU_SOURCE -Isbsh -I$(BUILD)/gen $(FORTIFY) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 $(WARNINGS) -fPIE -fstack-protector-strong -fstack-clash-protection $(CFLAGS)
ALL_LDFLAGS = -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)

# The objects of some folders of sbsh/, without any main().
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c sbsh/container/filters/%,$(wildcard $(1:%=sbsh/%/*.c) $(1:%=sbsh/%/*/*.c))))
# The objects of a program's own folder.
program = $(BUILD)/obj/sbsh/$(1)/main.o $(call objects,$(1))

# Debian 13 has llhttp as a library. Debian 12 has only its sources, in node-llhttp.
ifeq ($(wildcard /usr/include/llhttp.h)$(if $(wildcard /usr/share/llhttp/llhttp.c),,none),)
ALL_CPPFLAGS += -isystem /usr/share/include/llhttp
LLHTTP_OBJECTS = $(patsubst %,$(BUILD)/obj/llhttp/%.o,api http llhttp)
else
LLHTTP_LIBS = -lllhttp
endif

# Programs take from this archive, and from LIBS, only what they use.
LIBRARY = $(BUILD)/libsbsh.a
LIBRARY_FOLDERS = handback work diff prompt mcp local client supervisor monitor runner session sessions container audit policy wire verdict syntax git base
LIBS = $(LLHTTP_LIBS) -larchive -liniparser -ljansson -lmd -lcap -lapparmor -lresolv -lz -pthread
LINK = mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $(filter %.o %.a,$^)

PROGRAMS = $(addprefix $(BUILD)/,bin/sbsh bin/sbshd bin/agent-sandbox bin/sbshctl libexec/sbsh/sbsh-init)
PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-diff
PROGRAMS += $(BUILD)/libexec/sbsh/sbsh-proxy
UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*_test.c))

.PHONY: all units clean
.PRECIOUS: $(BUILD)/obj/%.o
.DELETE_ON_ERROR:

all:

units: $(UNIT_TESTS)

clean:
	rm -rf $(BUILD)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# The shipped policy and tool sets are built in.
$(BUILD)/obj/sbsh/policy/shipped.o: $(wildcard conf/*.conf)
$(BUILD)/obj/sbsh/ctl/image/build.o: install/Dockerfile.agent

$(BUILD)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -w -DLLHTTP_STRICT_MODE=1 -c -o $@ $<

$(LIBRARY): $(call objects,$(LIBRARY_FOLDERS)) $(LLHTTP_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/gen/filters: $(wildcard sbsh/container/filters/*.[ch])
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) -D_GNU_SOURCE -Isbsh $(WARNINGS) -o $@ $(filter %.c,$^) -lseccomp

$(BUILD)/gen/filters.inc: $(BUILD)/gen/filters
	$< $(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) >$@

$(BUILD)/obj/sbsh/container/filter.o: $(BUILD)/gen/filters.inc

$(BUILD)/bin/agent-sandbox: $(call program,launcher) $(LIBRARY)
$(BUILD)/bin/sbshctl: $(call program,ctl) $(LIBRARY)
$(addprefix $(BUILD)/bin/,agent-sandbox sbshctl):
	$(LINK) -pie $(LIBS)

# Static, so that the helpers run in any image, and sbsh starts without the loader and its variables.
STANDALONE = -static-pie

$(BUILD)/bin/sbsh: $(call program,shell) $(LIBRARY)
	$(LINK) $(STANDALONE) -ljansson -lmd -lresolv

$(BUILD)/libexec/sbsh/sbsh-init: $(call program,init) $(LIBRARY)
	$(LINK) $(STANDALONE) -lmd -ljansson

$(BUILD)/libexec/sbsh/sbsh-diff: $(BUILD)/obj/sbsh/diff/main.o $(LIBRARY)
	$(LINK) $(STANDALONE)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/main.o $(LIBRARY)
	$(LINK) -pie $(LIBRARY) $(LIBS) $(shell pkg-config --libs check)

include $(wildcard sbsh/*/*.mk)
all: $(PROGRAMS)

include install/install.mk .ci/lint.mk tests/tests.mk tests/soak/soak.mk

-include $(wildcard $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
