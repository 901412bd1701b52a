#!/usr/bin/env bats
# The programs of `make soak`, at a small size. Each makes its own checks, and starts its own sbshd.
# ways/soak.bats has `load` and `kills`.
load ../harness/lib

setup() { :; }

fail_closed() {
	skip_if_sanitised "a sanitiser replaces the allocator"
	soak fail-closed "$@"
}

@test "one account's excess does not stop another" {
	soak neighbours 16 2
	! grep -q skipped "$OUT" || skip "no cgroups for a fork storm or a memory hog"
}

@test "among edits, commits, kills and restarts, apply gives what git merge gives" {
	soak handback 20
	out_has '^20 rounds, no edit lost: [1-9][0-9]* merged, [1-9][0-9]* conflicts'
}

@test "a command sees every change that the host has finished" {
	soak freshness 200
	out_has '^200 rounds, [1-9][0-9]* after a change'
}

@test "when a system call or an allocation fails, the command is stopped or confined as ever" {
	fail_closed calls --only "'pivot_root'"
	out_has '^plain: .* [1-9] stopped'
	fail_closed allocations 6 --only plain
	out_has '^plain: 6 of .* (stopped|ran confined)'
}

@test "sbshd stops although a message to or from root's process finds no memory" {
	fail_closed calls --only "plain ('sbsh-root', 'sendmsg'"
	out_has '^plain: .* [1-9] ran confined'
	fail_closed calls --only "plain ('sbshd', 'sendmsg'"
	out_has '^plain: .* [1-9] ran confined'
}

@test "a monitor that cannot part from a session starts none, and so does not wait for one" {
	fail_closed calls --only "network ('sbsh-monitor', 'prctl'"
	out_has '^editing and network: .* [1-9] stopped'
}

@test "a command has one start and one end although an answer of the logger's is lost" {
	fail_closed calls --only "plain ('sbsh-supervisor', 'recvmsg'"
	out_has '^plain: .* [1-9][0-9]* ran confined'
	fail_closed calls --only "plain ('sbsh-logger', 'sendmsg'"
	out_has '^plain: .* [1-9][0-9]* stopped'
}

@test "an overlay that finds no memory stops the command, and is not replaced by other mounts" {
	fail_closed calls --only "plain ('sbsh-runner inside', 'fsopen'"
	out_has '^plain: .* [1-9][0-9]* stopped'
}

@test "no command begins in a session whose limits stay lifted" {
	fail_closed calls --only "network ('sbsh-overlays', 'recvmsg'"
	out_has '^editing and network: .* [1-9][0-9]* stopped'
}

@test "a save that cannot ask git waits for no answer" {
	fail_closed calls --only "network ('sbsh-save', 'sendto'"
	out_has '^editing and network: [1-9][0-9]* of .* ran confined'
}
