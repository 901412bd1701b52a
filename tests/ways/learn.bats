#!/usr/bin/env bats
# From a real run under mode = learn to a policy that enforces it.
load ../harness/lib
load ../harness/network

@test "the learned section allows the run, its helpers and little else" {
	local line='git init -q /tmp/r && git -C /tmp/r status -s && awk 1 notes.txt | egrep -c a'
	policy 'mode = learn'
	agent "$line"
	gives 3
	new_lines >"$SCRATCH/run.log"
	try sbshctl learn "$SCRATCH/run.log"
	gives '[user agent]' 'allow = awk,' '        egrep,' '        git init *,' '        git status *'
	policy "$(<"$OUT")"
	agent "$line"
	gives 3
	agent 'git log'
	stopped 126
	agent 'grep a notes.txt'
	stopped 126
}

@test "learning opens no host, and proposes the one that the run asked for" {
	start_service
	policy 'mode = learn'
	agent 'curl -s https://api.test'
	status_is 6
	err_has 'refused: api.test: the policy has no `network`'
	new_lines >"$SCRATCH/run.log"
	try sbshctl learn --since 1h "$SCRATCH/run.log"
	gives '[user agent]' 'allow = curl' 'network = api.test'
	policy "ca_file = $ROOTS" "$(<"$OUT")"
	agent 'curl -s https://api.test'
	gives hello
}
