#!/usr/bin/env bats
# How many containers are parked. tests/ways/parking.bats has what a command sees in one.
load ../harness/lib
load ../harness/parking
load ../harness/network

setup_file() { start_service; }
setup() { reset_host 'allow = *'; }

has_started() { (($(records start .id | wc -l) == $1)); }
only_parked() { ! pgrep -l -P "$(pid_of sbshd)" | grep -Ev "sbsh-(parked|root)"; }

# at_once COUNT ACCOUNT...: has each run so many commands together, and counts what is then parked.
at_once() {
	local account n pids=()
	mkfifo "$SCRATCH/hold"
	exec {hold}<>"$SCRATCH/hold"
	for account in "${@:2}"; do
		for ((n = 0; n < $1; n++)); do
			as "$account" sbsh -c 'cat; sleep 0.2' <"$SCRATCH/hold" {hold}>&- 3>&- &
			pids+=($!)
		done
	done
	await has_started "${#pids[@]}"
	exec {hold}>&-
	wait "${pids[@]}"
	await only_parked
	count=$(parked | wc -l)
}

@test "an account has no more parked than the policy says" {
	policy 'allow = *' 'parked = 3'
	at_once 6 agent
	same "$count" 3
}

@test "parked = 0 parks nothing" {
	policy 'allow = *' 'parked = 0'
	at_once 2 agent
	same "$count" 0
}

@test "all accounts together have no more than 64" {
	add_account second -G sbsh -s "$(command -v sbsh)"
	policy 'allow = *' 'parked = 40'
	at_once 35 agent second
	same "$count" 64
}

@test "max_commands holds though containers are parked" {
	policy 'allow = *' 'max_commands = 2'
	at_once 2 agent
	same "$count" 2
	spawn 'echo ready; exec sleep 600'
	spawn 'echo ready; exec sleep 600'
	agent true
	stopped 125 max_commands
}

@test "a parked container has a proxy of its own, with the secret as it is now" {
	reset_network
	with_secret api.test 'hosts = api.test'
	park
	agent 'curl -s https://api.test/ -H "Authorization: Bearer $API_KEY"'
	ran_parked
	served .headers.authorization | grep "$KEY"
	park
	echo sk-another-key-0123456789 >"$KEY_FILE"
	agent 'curl -s https://api.test/ -H "Authorization: Bearer $API_KEY"'
	served .headers | tail -n 1 | grep sk-another-key-0123456789
}
