# Builds that watch themselves, each in a folder of $(BUILD): sanitised, fuzzed and counted.
# What they add is linked in from this folder, so the sources have no switch for them.
#
# A sanitiser's report from any process fails the test file. These are not watched: leaks in a process
# that ends by _exit or has a seccomp filter; and pam_sbsh.so, which is loaded into programs that lack
# the runtime. From within Docker or sbsh-editor a report's text is lost, but the process still dies.

SANITISERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Optimising would triple the time that it takes to build, which is more than the tests take.
sanitised_SETTINGS = CC=clang CFLAGS='-O0 -gline-tables-only $(SANITISERS)'
fuzzed_SETTINGS = CC=clang CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITISERS)'
counted_SETTINGS = CC=gcc CFLAGS='-O0 -g -fsanitize-coverage=trace-pc'

# instrumented,KIND: the command that makes goals of that build. Only gcc's warnings are errors.
instrumented = $(MAKE) -s $(PARALLEL) INSTRUMENT=$(1) BUILD=$(BUILD)/$(1) FORTIFY= WERROR= $($(1)_SETTINGS)

WATCHED = $(PROGRAMS) $(UNIT_TESTS)

ifeq ($(CC),clang)
# It takes a variable that only has a cleanup for unused, and a macro in a list for a lost comma.
WARNINGS += -Wno-unused-variable -Wno-string-concatenation
endif

ifeq ($(INSTRUMENT),sanitised)
# The runtime needs the dynamic loader. Before clang 17 it also needs the addresses at which newer
# kernels may put a position-independent program.
STANDALONE = -pie
$(WATCHED) $(FUZZERS:%=$(BUILD)/fuzzers/%): private ALL_LDFLAGS += -Wl,-no-pie
$(WATCHED): private ALL_LDFLAGS += -Wl,--wrap=setrlimit,--wrap=chroot
$(WATCHED): $(BUILD)/obj/tests/instrumented/sanitiser.o
# It is loaded into programs that lack the runtime.
$(call objects,pam) $(PAM_MODULE): private ALL_CFLAGS += -fno-sanitize=all
endif

ifeq ($(INSTRUMENT),counted)
$(WATCHED) $(PAM_MODULE): tests/instrumented/counter.c
$(WATCHED) $(PAM_MODULE): private ALL_LDFLAGS += -fno-sanitize-coverage=trace-pc -fPIC -D_GNU_SOURCE \
	-DPROGRAM='"$(@F)"' -DOWN_SOCKET='"$(abspath $(BUILD))/coverage.sock"' tests/instrumented/counter.c
endif
