#!/usr/bin/env bats
# How the programs are built.
load ../harness/assert

PROGRAMS=("$BUILD"/bin/* "$BUILD"/libexec/sbsh/*)

@test "every program is position-independent, with full RELRO and no executable stack" {
	for program in "${PROGRAMS[@]}"; do
		try readelf -W --file-header --program-headers --dynamic "$program"
		out_has 'Type: +DYN'
		out_has GNU_RELRO
		out_has 'FLAGS.*NOW'
		out_has 'GNU_STACK.* RW +0x'
		[[ ! -u $program && ! -g $program ]]
	done
}

@test "every program has the stack protector and fortified calls" {
	for program in "${PROGRAMS[@]}"; do
		try readelf -W --syms "$program"
		out_has __stack_chk_fail
		out_has 'printf_chk'
	done
}

@test "the programs that start for every command need no library" {
	for program in bin/sbsh libexec/sbsh/sbsh-{runner,init}; do
		try readelf --dynamic "$BUILD/$program"
		out_has 'Dynamic section'
		out_lacks NEEDED
	done
}

@test "CFLAGS, CPPFLAGS and LDFLAGS add to the hardening" {
	try env -u MAKEFLAGS make -n BUILD="$SCRATCH" CFLAGS=-Os CPPFLAGS=-DMINE LDFLAGS=-Wl,-O1 "$SCRATCH/bin/sbsh"
	status_is 0
	out_has '_FORTIFY_SOURCE=.* -DMINE .*-fstack-protector-strong.* -Os '
	out_has 'relro.* -Wl,-O1 '
}

@test "sbshd runs under 3,000 lines as root, and no reader of the policy or of a request" {
	try env BUILD="$BUILD" "$BATS_TEST_DIRNAME/../soak/root-lines" --files
	status_is 0
	sed -i '/with .writes.$/,$d' "$OUT"
	(($(head -n 1 "$OUT" | cut -d ' ' -f 1) < 3000))
	out_has monitor/monitor.c
	out_lacks 'policy/|verdict/|syntax/|audit/log|run/(supervisor|ticket|oversee)'
}
