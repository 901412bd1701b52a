#!/usr/bin/env bats
# sbshd's own life: reloads, restarts and clients that misbehave.
load ../harness/lib

@test "a changed policy counts from the reload on" {
	write_policy 'allow = cat'
	agent ls
	gives notes.txt
	reload
	logged reload .ok
	agent ls
	stopped 126
}

@test "a bad policy at a reload leaves the last good one, and is recorded" {
	write_policy 'allow = *' 'timeout = soon'
	reload
	logged reload '.ok == false and (.reason | contains("sbsh.conf:4"))'
	agent ls
	gives notes.txt
	agent 'rm x'
	stopped 126
}

@test "a reload leaves running commands alone" {
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; read -r; ls' <>"$SCRATCH/input"
	policy 'allow = cat'
	echo >"$SCRATCH/input"
	finish
	gives ready notes.txt
}

@test "stopping sbshd ends its commands, on the record" {
	spawn 'echo ready; sleep 600'
	stop sbshd
	finish
	not status_is 0
	logged end
	await nothing_left
}

@test "a command stays under watch when only sbshd's main process is killed" {
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; read -r; x=rm; $x notes.txt' <>"$SCRATCH/input"
	stop sbshd KILL
	start_sbshd
	echo >"$SCRATCH/input"
	finish
	status_is 126
	logged end '.status == 126'
	sbshctl verify
}

@test "killing all of sbshd ends its commands, and the next one clears up" {
	spawn 'echo ready; sleep 600'
	kill_with_children "$(pid_of sbshd)"
	finish
	status_is 125
	await not pgrep -x sleep
	start_sbshd
	agent true
	logged end ".id == $(records start '.id | tojson' | head -1) and .why == \"lost\""
	await nothing_left
	sbshctl verify
}

@test "a second sbshd leaves the first one's socket alone" {
	try timeout 10 sbshd
	not status_is 0
	not status_is 124
	agent ls
	gives notes.txt
}

@test "clients that send nonsense, or nothing, harm no one else" {
	local socket type
	type=$(ss -Hxl src /run/sbsh/sbshd.sock | awk '{ print $1 == "u_seq" ? 5 : 1 }')
	socket=UNIX-CONNECT:/run/sbsh/sbshd.sock,type=$type
	as agent socat -u /dev/null "$socket"
	repeat $'\xff' 100000 | as agent socat -u - "$socket" || true
	daemon setpriv --reuid agent --regid agent --init-groups socat -u "$socket" -
	agent ls
	stop setpriv || true
	gives notes.txt
}

@test "sbshd keeps no descriptor or child of a finished command" {
	open_files() { find "/proc/$(pid_of sbshd)/fd" -mindepth 1 | wc -l; }
	holds_at_most() { (($(open_files) <= $1)); }
	agent true
	await nothing_left
	local before
	before=$(open_files)
	for _ in {1..10}; do
		agent ls
		agent 'rm x'
	done
	await nothing_left
	await holds_at_most "$before"
	await not pgrep -r Z -P "$(pid_of sbshd)"
}

@test "sbshd and root's agent-sandbox write one chain" {
	local pids=()
	for _ in {1..5}; do
		send ls >/dev/null &
		pids+=($!)
		agent-sandbox --dir "$WORKSPACE" -c ls >/dev/null &
		pids+=($!)
	done
	wait "${pids[@]}"
	same "$(records start | wc -l)" 10
	sbshctl verify
}
