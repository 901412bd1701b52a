#!/usr/bin/env bats
# The programs of `make soak` that also run with Docker and agent-sandbox, at a small size.
load ../harness/lib

setup() { [[ $BACKEND == docker ]] || only ssh sandbox "they start the login shell themselves"; }

@test "commands of several accounts at once each get their own result, and leave nothing" {
	skip_if_sanitised "a sanitiser replaces the allocator"
	local commands=48
	[[ $BACKEND != docker ]] || commands=12
	soak load "$commands" 3 12
	out_has "^$commands commands"
}

@test "whichever process is killed, nothing runs unrecorded or is left" {
	local times=3
	[[ $BACKEND != docker ]] || times=1
	soak kills "$times"
	out_has "^$times kills each"
}
