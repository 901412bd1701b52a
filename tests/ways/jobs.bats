#!/usr/bin/env bats
# Jobs under `background = keep`, and the loopback that a session's commands share.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/editing
load ../harness/shell
load ../harness/jobs

setup() {
	drop_sessions
	reset_host "${KEEP[@]}"
}

teardown() { end_jobs; }

@test "a server outlives its line, serves later commands, and is recorded until its end" {
	agent "nohup $SERVE 5173 & echo started; exit 3"
	status_is 3
	out_is started
	err_is
	local id
	id=$(records start .id)
	same "$(records detach '[.id, .job, .status]')" "[\"$id\",1,3]"
	agent "$(await_port 5173); $GET 5173; $GET 5173 /uname"
	gives 'hello from 5173' Linux
	logged exec ".id == \"$id\" and .argv[0] == \"uname\""
	not has_record end ".id == \"$id\""
	agent 'sbsh jobs'
	out_has '^1 +running +0:00:[0-9]{2}  nohup .* 5173 & echo started; exit 3$'
	agent 'sbsh jobs 1'
	out_has '^served /uname$'
	logged output ".id == \"$id\" and (.data | contains(\"served /uname\"))"
	agent "sbsh kill 1 && sbsh jobs && ! $GET 5173 2>/dev/null"
	gives
	logged end ".id == \"$id\" and .why == \"stopped\" and .status == 143"
	not pgrep -x tcp
}

@test "a port opens and closes for all commands at once" {
	agent "$PROBES/tcp follow 7000 &"
	agent "$(await_port 7000); $PROBES/tcp lead 7000"
	status_is 0
}

@test "a job's port is in use for later commands, and free as soon as it is killed" {
	start_server 5173
	agent "$SERVE 5173"
	err_has 'Address already in use'
	agent "sbsh kill %1; $SERVE 5173 & $(await_port 5173)"
	status_is 0
	agent "$GET 5173"
	gives 'hello from 5173'
}

@test "a job reaches a later command's port, and large streams pass whole both ways" {
	agent "{ $(await_port 6000); seq 400000 | $PIPE 6000 | cksum >/tmp/part; mv /tmp/part /tmp/sum; } &"
	agent "$ECHO 6000; until [[ -e /tmp/sum ]]; do sleep 0.05; done; cat /tmp/sum"
	gives "$(seq 400000 | cksum)"
}

@test "neither another session nor the host reaches a session's port or jobs" {
	start_server 5173
	not host_get 5173
	SESSION=other agent "sbsh jobs; sbsh kill 1; $GET 5173"
	out_is
	err_has 'has no job 1'
	err_has 'Connection refused'
	SESSION=other start_server 5173 other
	SESSION=other agent "$GET 5173"
	gives 'hello from other'
	agent "$GET 5173"
	gives 'hello from 5173'
}

@test "a job is still gated, and its refusals are in its output" {
	policy "${KEEP[@]}" 'deny = uname'
	start_server 5173
	agent "$GET 5173 /uname; sbsh jobs 1"
	out_has 'refused: uname'
	logged exec '.argv[0] == "uname" and .allowed == false'
}

@test "a job is still limited, and the next command learns of its end" {
	has_controller memory || skip "no memory cgroup"
	only ssh su "agent-sandbox has no cgroup here"
	policy "${KEEP[@]}" 'memory = 64M'
	agent '{ until [[ -e /tmp/go ]]; do sleep 0.05; done; exec perl -e "\$x = 1 x 2e8 . \$\$"; } &'
	agent 'touch /tmp/go; while sbsh jobs | grep -q running; do sleep 0.05; done'
	err_has '^sbsh: job 1 has ended: a process was killed at the memory limit'
	logged end '.why == "memory"'
}

@test "a job's output is bounded, and is kept after it has ended by itself" {
	agent '{ until [[ -e /tmp/go ]]; do sleep 0.05; done; seq 300000; echo oops >&2; } &'
	agent 'touch /tmp/go; while sbsh jobs | grep -q running; do sleep 0.05; done; sbsh jobs'
	out_has '^1 +ended '
	agent 'sbsh jobs 1'
	same "$(wc -c <"$OUT") $(grep -c -e '^300000$' -e oops "$OUT")" '262144 2'
	err_is "sbsh: the first $(($(seq 300000 | wc -c) + 5 - 262144)) bytes are no longer kept" 'sbsh: job 1 has ended'
}

@test "sbsh kill gives a job two seconds to end well, and says what is wrong with its arguments" {
	agent '{ trap "echo tidied >/tmp/note; exit" TERM; sleep 999 & wait; } &'
	agent '{ trap "" TERM; sleep 999; } &'
	agent 'sbsh kill 1 && sbsh kill 2 && sbsh kill 2 && cat /tmp/note && sbsh jobs'
	gives tidied
	agent 'sbsh jobs 7'
	stopped 1 'has no job 7'
	agent 'sbsh kill'
	stopped 125 "takes a job's number"
	agent 'sbsh kill 99999999999'
	stopped 125 "not '99999999999'"
}

@test "jobs take no slot of max_commands, have no timeout, and are bounded by max_jobs" {
	policy "${KEEP[@]}" 'max_commands = 1' 'max_jobs = 2' 'timeout = 2s'
	agent 'sleep 999 &'
	agent 'sleep 998 &'
	gives
	agent 'sleep 997 &'
	stopped 125 'max_jobs = 2.*sbsh kill'
	not pgrep -fx 'sleep 997'
	agent 'sleep 9'
	status_is 124
	agent 'sbsh kill 1; sbsh jobs | cut -c 1-11; sleep 996 &'
	gives '2   running'
}

@test "a job lets go of its caller's streams, and takes none of the input" {
	only su sandbox "ssh reads ahead"
	lines() { send 'read -r line; echo "$line"; cat <&0 >/dev/null & yes &' | head -n 1; }
	same "$(yes first | lines)" first
	same "$(printf '%s\n' a b | { send 'sleep 999 &' && cat; })" $'a\nb'
}

@test "jobs end with the session's scratch: at a reset, and after keep_for" {
	agent 'sleep 999 &'
	agent 'sbsh reset'
	logged end '.reason == "the session was reset"'
	policy "${KEEP[@]}" 'keep_for = 1s'
	agent 'touch /tmp/file; sleep 998 &'
	logged end '.reason // "" | contains("keep_for")'
	await has_no_session
	await nothing_left
}

@test "a job's changes are saved, and it sees those of later commands" {
	agent '{ until [[ -e go ]]; do sleep 0.05; done; echo by-the-job >made; sleep 999; } &'
	agent 'touch go; until [[ -s made ]]; do sleep 0.05; done; sbsh diff'
	out_has '^\+by-the-job$'
}

@test "a script's jobs go on after it" {
	feed <<<"$SERVE 5173 &
		$(await_port 5173)
		echo done"
	gives 'done'
	agent "$GET 5173"
	gives 'hello from 5173'
	logged detach
}

@test "at a prompt a job goes on without nohup, and Ctrl-Z stops nothing" {
	open_prompt
	enter "$SERVE 5173 & sleep 0.3"
	enter 'echo "status $?"' 'status 0'
	enter "$(await_port 5173); $GET 5173" 'hello from 5173'
	press 'echo "wait"ing; read -r; echo "go"ne\r'
	see waiting
	press '\032'
	enter '' gone
	press 'echo "sleep"ing; sleep 999\r'
	see sleeping
	press '\003'
	enter 'sbsh jobs 1' 'served /'
}

@test "through MCP a job goes on" {
	local call='{jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: "run", arguments: {command: $line}}}'
	agent 'sbsh mcp' < <(jq -nc --arg line "$SERVE 5173 & $(await_port 5173)" "$call")
	agent 'sbsh mcp' < <(jq -nc --arg line "$GET 5173" "$call")
	out_has 'hello from 5173'
}

@test "without background = keep, one line says that a job was ended and names the key" {
	local settings
	for settings in 'writes = none' 'writes = keep' $'preset = dev\nwrites = discard'; do
		policy 'allow = *' "$settings"
		agent 'nohup sleep 999 & echo started'
		gives started
		err_is 'sbsh: a background job was ended with its command; with background = keep in the policy, jobs go on'
		agent 'sleep 0.01 & sbsh jobs 2>/dev/null'
		gives
		err_is
	done
	not has_record detach
}

@test "publish offers a port on the host's loopback alone, and each connection is recorded" {
	policy "${KEEP[@]}" 'publish = 5173, 5175'
	start_server 5173
	start_server 5174
	same "$(host_get 5173)" 'hello from 5173'
	same "$(ss -Hlnt 'sport >= 5173 and sport <= 5175' | awk '{ print $4 }' | sort | xargs)" '127.0.0.1:5173 [::1]:5173'
	same "$(records connect 'select(.inbound) | [.id, .port, .rule]')" \
		"[\"$(records detach 'select(.job == 1) | .id')\",5173,\"publish = 5173\"]"
	agent 'sbsh kill 1'
	await not is_listening -t src 127.0.0.1:5173
}

@test "a published port that the host has in use is told of, and taken when it is free" {
	policy "${KEEP[@]}" 'publish = 5173'
	SESSION=other start_server 5173 other
	start_server 5173
	err_has 'port 5173 is in use on the host'
	same "$(host_get 5173)" 'hello from other'
	SESSION=other agent 'sbsh kill 1'
	await host_gives 5173 'hello from 5173'
}
