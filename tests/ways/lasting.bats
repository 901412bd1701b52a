#!/usr/bin/env bats
# Saved work under each backend. system/lasting.bats has the rest.
load ../harness/lib
load ../harness/editing

setup() {
	[[ $BACKEND == docker ]] || skip 'not for this way: needs Docker'
	restart_sbshd
	reset_host 'allow = *' 'writes = keep'
}

@test "the work follows its account from one backend to the other, and back" {
	chmod 700 "$WORKSPACE"
	agent 'mkdir -m 700 dir && echo one >dir/file && chmod 600 dir/file'
	gives
	BACKEND=namespace policy 'allow = *' 'writes = keep'
	agent 'echo two >>dir/file'
	gives
	policy 'allow = *' 'writes = keep'
	agent 'echo three >>dir/file && cat dir/file'
	gives one two three
}

@test "the work can be taken while Docker is down" {
	agent 'echo one >file'
	kill -STOP "$(pid_of dockerd)"
	try sbshctl diff --user agent --stat
	kill -CONT "$(pid_of dockerd)"
	gives ' file | +1 -0 (new)' ' 1 file changed, 1 insertion(+), 0 deletions(-)'
}
