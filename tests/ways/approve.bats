#!/usr/bin/env bats
# A person approves a program that was refused, or that waits.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/shell
load ../harness/approve

@test "a refusal carries its id, and approving it allows just those arguments, once" {
	agent 'perl -e print+42'
	stopped 126 'sbshctl approve [0-9a-f]{16}$'
	take_id
	logged refuse ".id == \"$ID\" and .approval == \"$ID\""
	approve
	out_has "$ID  agent +refused +perl -e print\+42$"
	approve "${ID:0:10}"
	gives 'approved once, for agent: perl -e print+42'
	logged approve ".by == \"$(approver_name)\" and .user == \"agent\" and .decision == \"once\" and .argv[2] == \"print+42\""
	local line
	for line in 'perl -e print+43' 'perl -e print+42 more' 'perl "-e print+42"' 'x=perl; $x -e print+43'; do
		agent "$line"
		stopped 126
	done
	agent 'perl -e print+42; echo'
	gives 42
	logged exec ".allowed and .approval == \"$ID\""
	agent 'perl -e print+42'
	stopped 126
}

@test "each refusal at the gate has its own id, and one grant for once starts one program" {
	agent 'x=perl; $x -e1; $x -e2; $x -e1'
	same "$(records exec 'select(.allowed | not).approval' | sort -u | wc -l)" 2
	take_id
	approve "$ID"
	agent 'x=perl; for i in {1..50}; do { $x -e1 2>/dev/null && echo ran; } & done; wait'
	out_is ran
}

@test "a grant for a time is listed, ends by itself, and can be revoked" {
	refused_and_approved 'perl -e1' --for 1h
	agent 'perl -e1 && perl -e1'
	gives
	approve --grants
	out_has "$ID  agent +for +perl -e1"
	approve --revoke "$ID"
	status_is 0
	logged approve ".decision == \"revoke\" and .by == \"$(approver_name)\""
	refused_and_approved 'perl -e1' --for 0.1s
	sleep 0.2
	agent 'perl -e1'
	stopped 126
	approve --grants
	gives
}

@test "a running command and a running script honour a grant and its revocation" {
	agent 'perl -e1'
	take_id
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; x=perl; while read -r n; do $x -e1; echo "$n $?"; done' <>"$SCRATCH/input"
	step() { echo "$1" >"$SCRATCH/input" && await grep -qx "$2" "$SCRATCH/spawned.out"; }
	step 1 '1 126'
	person "$ID" --for 1h
	step 2 '2 0'
	person --revoke "$ID"
	step 3 '3 126'

	mkfifo "$SCRATCH/script"
	rm "$SCRATCH/input"
	ln -s script "$SCRATCH/input"
	find_entry
	[[ $WAY == su ]] && ENTRY=(su agent) || unset 'ENTRY[-1]'
	exec 9<>"$SCRATCH/script"
	echo 'sleep 600 & echo ready' >&9
	start_client "${ENTRY[@]}" <&9
	step $'perl -e1\necho "4 $?"' '4 126'
	person "$ID" --for 1h
	step $'perl -e1\necho "5 $?"' '5 0'
	person --revoke "$ID"
	step $'perl -e1\necho "6 $?"' '6 126'
}

@test "computed arguments are approved as they turn out" {
	refused_and_approved 'perl -e "print $((6 * 7))"'
	refused_and_approved 'perl -e "print $((6 * 7))"'
	out_has "perl -e 'print 42'"
	agent 'perl -e "print $((6 * 8))"'
	stopped 126
	agent 'perl -e "print $((6 * 7))"; echo'
	gives 42
}

@test "a program or a script that the agent can write is approved by its digest" {
	policy 'allow = @default, cp, chmod' 'exec_writable = yes' 'writes = discard'
	local run='chmod +x /tmp/x; /tmp/x a'
	refused_and_approved "cp /usr/bin/true /tmp/x; $run" --for 1h
	logged approve '.digest | test("^[0-9a-f]{64}$")'
	agent "cp /usr/bin/true /tmp/x; $run"
	gives
	agent "cp /usr/bin/false /tmp/x; $run"
	stopped 126
	put job.pl 'print "first\n"'
	refused_and_approved 'perl job.pl' --for 1h
	logged approve ".digest == \"$(sha256sum <"$WORKSPACE/job.pl" | cut -d ' ' -f 1)\""
	agent 'perl job.pl'
	gives first
	agent 'echo "print 2" >job.pl; perl job.pl'
	stopped 126
}

@test "a script behind env needs one approval" {
	put job '#!/usr/bin/env bash' 'echo ran'
	chmod +x "$WORKSPACE/job"
	refused_and_approved ./job
	agent ./job
	gives ran
}

@test "a deny cannot be approved, and beats an ask and an earlier grant" {
	refused_and_approved 'perl -e1' --for 1h
	policy 'allow = *' 'ask = perl' 'deny = perl -e1'
	start_watch
	local line
	for line in 'perl -e1' 'x=perl; $x -e1'; do
		agent "$line"
		stopped 126 'denied by the rule'
		take_id
		approve "$ID"
		stopped 1 'cannot be approved'
	done
	same "$(records ask)" ''
}

@test "an ask beats an allow, and is refused at once with nobody to ask" {
	policy 'preset = dev' 'ask = cat notes.*'
	agent 'cat /dev/null; echo before; x=cat; $x notes.txt'
	status_is 126
	out_is before
	err_has 'nobody is there to ask'
	take_id
	approve "$ID"
	agent 'cat notes.txt'
	gives alpha beta gamma
}

@test "an ask holds the program, tells the agent, and obeys the watch" {
	policy 'allow = echo' 'ask = cat'
	start_watch
	hold $'cat notes.txt \'\e[2J\r\' 2>/dev/null'
	await grep -q "^sbsh: waiting .*approve $ID" "$ERR"
	out_is ready
	watch_shows "cat notes.txt '.x1b\[2J.x0d'"
	not grep -q $'[\e\r]' "$SCRATCH/watch"
	answer y
	finish
	out_is ready alpha beta gamma
	logged ask ".approval == \"$ID\" and .rule == \"cat\""
	hold 'cat notes.txt'
	watch_shows "$ID"
	answer n
	finish
	status_is 126
	err_has 'a person has said no'
	logged approve ".decision == \"refuse\" and .by == \"$(approver_name)\""
}

@test "a request that is repeated from another directory is listed with that directory" {
	policy 'allow = touch' 'ask = touch *'
	agent 'p=touch; cd /usr; $p /tmp/a; cd /etc; $p /tmp/a'
	take_id
	same "$(person --json | jq -r "select(.approval == \"$ID\").cwd")" /etc
}

@test "--refuse does not pass for the revocation of a grant" {
	policy 'allow = true'
	refused_and_approved 'uname -s' --for 1h
	approve "$ID" --refuse
	stopped 1 --revoke
}

@test "an ask is refused at ask_timeout, and when the watch ends" {
	policy 'ask = cat' 'ask_timeout = 0.3s'
	start_watch
	agent 'cat notes.txt'
	stopped 126 ask_timeout
	policy 'ask = cat'
	hold 'cat notes.txt'
	stop_watch
	finish
	status_is 126
	err_has 'nobody is there'
}

@test "a signal ends a program that waits, and the rest of the line runs meanwhile" {
	policy 'allow = *' 'ask = cat'
	start_watch
	agent 'cat notes.txt & ls; sleep 0.2; kill $!; wait $!; echo $?'
	gives notes.txt 143
	is_waiting 0
}

@test "a script that is rewritten while it waits does not run" {
	policy 'allow = *' 'ask = perl'
	start_watch
	mkfifo "$SCRATCH/input"
	hold 'echo 1 >/tmp/s; perl /tmp/s & read -r; echo "print 7" >/tmp/s; echo swapped; wait $!' <>"$SCRATCH/input"
	echo >"$SCRATCH/input"
	await grep -q swapped "$OUT"
	person "$ID"
	finish
	status_is 126
	out_is ready swapped
	err_has 'changed since'
}

@test "waiting requests are bounded" {
	policy 'allow = *' 'ask = cat'
	start_watch
	spawn 'echo ready; for i in {1..60}; do cat "$i" & done; wait'
	refused_are() { [[ $(grep -c 'too many requests' "$SCRATCH/spawned.err") == "$1" ]]; }
	await refused_are 44
	is_waiting 16
	agent "cat $(repeat x 70000)"
	stopped 126 'too long'
}

@test "an ask that only the line shows holds the line" {
	start_watch
	local setting
	for setting in 'ask = Bash(echo * > /tmp/x)' 'ask = echo' $'ask = wc\nmode = untraced'; do
		policy 'allow = *' "$setting"
		send 'echo a > /tmp/x; wc -c </tmp/x' >"$SCRATCH/out" 2>"$SCRATCH/err" 3>&- &
		await is_waiting
		await grep -q '^sbsh: waiting' "$SCRATCH/err"
		same "$(person --json | jq -r 'select(.state == "waiting").command')" 'echo a > /tmp/x; wc -c </tmp/x'
		person "$(waiting)"
		wait $!
		same "$(cat "$SCRATCH/out")" 2
	done
}

@test "Claude Code's ask rules ask" {
	echo '{"permissions": {"allow": ["Bash(wc:*)"], "ask": ["Bash(wc -l:*)"]}}' >/etc/sbsh/claude.json
	policy 'claude_settings = /etc/sbsh/claude.json'
	start_watch
	hold 'wc -c notes.txt; wc -l notes.txt'
	answer 1h
	finish
	gives ready '17 notes.txt' '3 notes.txt'
	logged approve '.decision == "for" and .duration_ms == 3600000'
}

@test "the agent cannot approve from its container, nor can another user" {
	policy 'allow = *' 'ask = cat' 'mounts = /home/agent'
	agent 'cat notes.txt'
	take_id
	agent "ctl=/usr/local/sbin/sbshctl; \$ctl approve $ID || \$ctl approve --log $LOG $ID"
	((status != 0))
	try as other sbshctl approve "$ID"
	stopped 1
	try as other sbshctl approve --log "$LOG" "$ID"
	stopped 125
	same "$(records approve)" ''
	agent 'cat notes.txt'
	stopped 126
	approve "$ID"
	status_is 0
}

@test "a kill is recorded once, with who did it" {
	spawn 'echo ready; sleep 600'
	sbshctl kill --log "$LOG" --user agent
	same "$(records kill '[.by, .user, .id]')" "[\"root\",\"agent\",\"$(records start .id)\"]"
}

@test "at a prompt, Ctrl-C ends the wait, and an answer lets the program run" {
	policy 'ask = cat'
	start_watch
	open_prompt
	press $'cat notes.txt\r'
	see 'waiting up to'
	press $'\003'
	await is_waiting 0
	press $'cat notes.txt\r'
	await is_waiting
	person "$(waiting)"
	see gamma
	try sbshctl log --log "$LOG" --id "$(records approve .id)"
	out_has 'approve.*decision=once'
}
