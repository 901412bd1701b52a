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

@test "root's program has under 3,500 lines with every feature, and no library but libc" {
	try env BUILD="$BUILD" "$BATS_TEST_DIRNAME/../soak/root-lines" --files
	status_is 0
	(($(head -n 1 "$OUT") < 3500))
	for part in monitor docker session; do out_has "monitor/$part.c"; done
	out_lacks 'sbsh/(policy|verdict|syntax|git|work|logger|supervisor|container/(hide|layer))/'
	same "$(readelf --dynamic "$BUILD/bin/sbshd" | grep -oP 'NEEDED.*\[\K[^]]*' | grep -v '^ld-')" libc.so.6
}
