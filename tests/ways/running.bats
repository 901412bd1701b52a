#!/usr/bin/env bats
# sbshctl ps, kill and log, on real commands.
load ../harness/lib

ctl() { try sbshctl "$1" --log "$LOG" "${@:2}"; }

@test "ps lists a running command, kill ends it, and log tells of both" {
	local id
	spawn $'echo ready | cat; sleep 600 # \e[2J'
	id=$(records start .id)
	ctl ps
	out_has "$id  agent .* sleep 600 # \\\\x1b"
	ctl ps --user other --json
	gives
	ctl kill --user other
	gives
	ctl kill "${id:0:8}"
	gives "stopped $id"
	same "$(records end '[.status, .why]')" '[143,"stopped"]'
	finish
	status_is 143
	ctl kill "$id"
	stopped 1 'no running command'
	ctl log
	out_has "$id  agent +143 stopped .*sleep 600"
	ctl log "$id"
	out_has 'stdout \| ready'
	out_has ' 0 +cat  # /usr/bin/cat'
}

@test "kill --user ends all of an account's commands, and others cannot" {
	spawn 'echo ready; sleep 600'
	spawn 'echo ready; sleep 601'
	try as other sbshctl kill --log "$LOG" --user agent
	stopped 125 'Permission denied'
	ctl ps --json
	same "$(jq -r .command "$OUT" | paste -sd ,)" 'echo ready; sleep 600,echo ready; sleep 601'
	ctl kill --user agent
	same "$status $(records end .why | paste -sd ' ')" '0 stopped stopped'
	await nothing_left
}

@test "a cleanup list whose supervisor has gone is no running command" {
	local id state=${LOG%/*}/.audit.log.state
	spawn 'echo ready; sleep 600'
	id=$(records start .id)
	cp -p "$state/$id" "$SCRATCH/list"
	ctl kill "$id"
	finish
	cp -p "$SCRATCH/list" "$state/$id"
	# A sweep holds this lock while it clears up.
	try flock "$state/$id" sbshctl kill --log "$LOG" "$id"
	stopped 1 'no running command'
	rm -f "$state/$id"
}
