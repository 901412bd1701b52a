#!/usr/bin/env bats
# What differs between x86-64 and arm64, as far as it can be tried on either.
load ../harness/assert

@test "the seccomp filters of both decide each system call alike" {
	local name
	for name in x86_64 aarch64; do
		"$BUILD/gen/filters" "$name" | tests/cross/decide "$name" >"$SCRATCH/$name"
	done
	diff "$SCRATCH"/{x86_64,aarch64}
	try cat "$SCRATCH/aarch64"
	out_has '^container other-architecture 80000000$'
	out_has '^container openat( 7fff0000)+$'
	out_has '^container mount( 50001)+$'
	out_has '^container clone3( 50026)+$'
	out_has '^traced clone 7fff0000 .* 50001 50001 7fff0000$'
}
