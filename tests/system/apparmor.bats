#!/usr/bin/env bats
# A kernel without AppArmor. tests/vm/ has the rest.
load ../harness/lib

@test "without AppArmor, auto runs and says so, and required runs nothing" {
	! grep -qs Y /sys/module/apparmor/parameters/enabled || skip "this kernel has AppArmor"
	agent ls
	gives notes.txt
	logged start '.protections.apparmor == "none"'
	policy 'allow = *' 'apparmor = required'
	mark_log
	for way in ssh sandbox; do
		WAY=$way agent 'echo ran'
		stopped 125 'apparmor = required' 'kernel runs without'
	done
	logged refuse '.status == 125'
	same "$(records start)" ''
}
