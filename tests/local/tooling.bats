#!/usr/bin/env bats
# The project's own checks find what they are there to find.
load ../harness/assert

@test "the layer check passes a downward include, and no other" {
	local check=$PWD/.ci/check-layers
	mkdir -p "$SCRATCH"/sbsh/{policy,wire,base}
	cd "$SCRATCH"
	printf '#include "%s.h"\n' base/a policy/a >sbsh/policy/a.c
	try "$check"
	gives
	printf '#include "%s.h"\n' wire/a run/a ../run/a >sbsh/policy/a.c
	try "$check"
	status_is 1
	same "$(wc -l <"$OUT")" 3
}

@test "the analyser excuses a variable with a cleanup, and no other" {
	command -v clang || skip "clang is not installed"
	cat >"$SCRATCH/leak.c" <<-'END'
		#include "base/alloc.h"
		int freed(void)
		{
			auto_free char *text = malloc(1);
			return text != NULL;
		}
		int leaked(void)
		{
			char *text = malloc(1);
			return text != NULL;
		}
	END
	try .ci/analyse "$SCRATCH/leak.c" -Isbsh
	status_is 1
	same "$(grep warning: "$OUT" | cut -d: -f2)" 10
}

@test "set-up installs only what is missing, and is otherwise silent" {
	command -v dpkg-query || skip "this is not Debian"
	cp -r install "$SCRATCH"
	mkdir "$SCRATCH/bin"
	printf '#!/bin/sh\necho "$*" >>"%s"\n' "$SCRATCH/calls" >"$SCRATCH/bin/apt-get"
	printf '#!/bin/sh\nexec "$@"\n' >"$SCRATCH/bin/sudo"
	chmod +x "$SCRATCH"/bin/*
	PATH=$SCRATCH/bin:$PATH
	printf '%s\n' '# A comment.' bash 'absent-one | dpkg' >"$SCRATCH/install/packages/some.txt"
	try "$SCRATCH/install/setup" some
	gives
	err_is
	[[ ! -e $SCRATCH/calls ]]
	echo absent-two >>"$SCRATCH/install/packages/some.txt"
	try "$SCRATCH/install/setup" some
	err_has 'Installing missing packages: absent-two$'
	grep 'install .*recommends absent-two$' "$SCRATCH/calls"
}

# run_copy CI WORD: runs a copy of tests/run, where a throwaway host cannot be had.
run_copy() {
	cp --parents tests/run tests/instrumented/no-report "$SCRATCH"
	try env -i PATH=/usr/local/bin:/usr/bin:/bin CI="$1" "$SCRATCH/tests/run" "$2"
}

@test "in CI a test that is skipped for want of root or namespaces fails, and no other skip does" {
	local reason
	mkdir -p "$SCRATCH"/tests/{harness,local,system}
	printf '@%s "a" { true; }\n' test >"$SCRATCH/tests/system/hosted.bats"
	for reason in 'needs root or sudo' 'cannot make namespaces'; do
		grep -F "echo \"$reason\"" tests/harness/host
		printf '#!/bin/sh\necho %s; exit 1\n' "$reason" | install /dev/stdin "$SCRATCH/tests/harness/host"
		run_copy '' hosted
		status_is 0
		out_has '^0 passed, 0 failed, 1 skipped$'
		run_copy true hosted
		status_is 1
		out_has "CI may not skip: $reason"
		out_has '^0 passed, 1 failed, 0 skipped$'
	done
	printf '@%s "%s" { skip "%s"; }\n' test a 'root needs a user namespace for this' \
		test b 'this machine has no TLS roots' >"$SCRATCH/tests/local/own.bats"
	run_copy true own
	status_is 1
	out_has '^0 passed, 1 failed, 1 skipped$'
}

@test "a sanitiser's report fails a file whose tests pass, but a search for leaks cut short does not" {
	local cut='==12==Unable to get registers from thread 11.'
	local leak='==11==ERROR: LeakSanitizer: detected memory leaks'
	mkdir -p "$SCRATCH/tests/local"
	printf '@%s "a" { cp said "${ASAN_OPTIONS#log_path=}.11"; }\n' test >"$SCRATCH/tests/local/own.bats"
	echo "$cut" >"$SCRATCH/said"
	run_copy '' own
	status_is 0
	out_has '^1 passed, 0 failed, 0 skipped$'
	echo "$leak" >>"$SCRATCH/said"
	run_copy '' own
	status_is 1
	out_has "^ +$leak\$"
}
