#!/usr/bin/env bats
# From a real run under mode = learn to a policy that enforces it.
load ../harness/lib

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
