#!/usr/bin/env bats
# Nothing outlives its command, and the record says how it ended.
# shellcheck disable=SC2030,SC2031
load ../harness/lib

setup() {
	reset_host 'allow = *'
	mounts=$(</proc/self/mountinfo)
}

all_is_gone() {
	await nothing_left
	same "$(</proc/self/mountinfo)" "$mounts"
	same "$(ls -A "$WORKSPACE")" notes.txt
}

STUBBORN='trap "" HUP INT TERM PIPE; setsid sleep 600 & echo ready; sleep 600'

@test "a running command has processes to leave behind" {
	spawn "$STUBBORN"
	not nothing_left
	kill -KILL "$(shell_pid)"
	all_is_gone
}

@test "background jobs end with the line" {
	agent 'sleep 600 & (setsid nohup sleep 600 &>/dev/null &); echo started'
	gives started
	logged end '.why == "exit"'
	all_is_gone
}

@test "killing the SSH client is a hang-up" {
	only ssh "there is no SSH client"
	spawn "$STUBBORN"
	kill -KILL "$CLIENT"
	logged end '.why == "hang-up"'
	all_is_gone
}

@test "killing sbsh is a hang-up" {
	spawn "$STUBBORN"
	kill -KILL "$(shell_pid)"
	logged end '.why == "hang-up"'
	all_is_gone
}

@test "ending su ends the command" {
	only su "there is no su"
	spawn "$STUBBORN"
	kill -TERM "$CLIENT"
	logged end '.why == "hang-up" or .why == "signal"'
	all_is_gone
}

@test "the next run writes an end that was lost together with the logger" {
	only sandbox "sbshd starts another logger at once"
	local id
	spawn "$STUBBORN"
	id=$(records start .id)
	kill_with_children "$CLIENT"
	all_is_gone
	same "$(records end)" ''
	agent true
	agent true
	same "$(records end "select(.id == \"$id\").why")" lost
	sbshctl verify "$LOG"
}

@test "a supervisor that is killed gets its end at once" {
	spawn "$STUBBORN"
	kill -KILL "$(pgrep -x sbsh-supervisor)"
	logged end ".id == \"$(records start .id)\" and .why == \"lost\" and .status == 125"
	all_is_gone
}

@test "a running command is not taken for lost" {
	spawn 'echo ready; sleep 600'
	agent true
	logged end
	same "$(records end .why)" exit
}

@test "a signal to sbsh reaches the command" {
	local signal
	for signal in INT TERM HUP QUIT USR1 USR2; do
		spawn "trap 'echo got $signal; exit 7' $signal; echo ready; while :; do sleep 0.05; done 2>/dev/null"
		kill "-$signal" "$(shell_pid)"
		finish
		status_is 7
		out_is ready "got $signal"
	done
}

@test "a command that a signal ends gives 128 and the signal's number" {
	agent 'kill -TERM $$'
	status_is 143
	logged end '.why == "signal" and .status == 143'
	spawn 'echo ready; exec sleep 600'
	kill -INT "$(shell_pid)"
	finish
	status_is 130
	all_is_gone
}

@test "Ctrl-C ends a loop that calls sbsh" {
	only sandbox "ssh and su get the signal themselves"
	find_entry
	start_client setsid bash -c '"$@" "echo ready; exec sleep 600"; echo next' bash "${ENTRY[@]}"
	kill -INT -- "-$CLIENT"
	finish
	status_is 130
	out_is ready
}

@test "a command starts with no signal blocked or ignored" {
	agent 'grep -E "^Sig(Blk|Ign)" /proc/self/status | tr -d "\t"'
	gives Sig{Blk,Ign}:0000000000000000
}

@test "timeout ends a command with 124" {
	policy 'allow = *' 'timeout = 3s'
	agent "$STUBBORN"
	status_is 124
	out_is ready
	err_has '^sbsh: .*timeout'
	logged end '.why == "timeout" and .status == 124'
	all_is_gone
}

@test "timeout holds while nobody reads the output" {
	policy 'allow = *' 'timeout = 1s'
	mkfifo "$SCRATCH/unread"
	find_entry -o ControlPath=none
	"${ENTRY[@]}" yes 1<>"$SCRATCH/unread" 2>/dev/null 3>&- &
	clients+=($!)
	logged exec '.argv == ["yes"]'
	await not pgrep -x yes
}

@test "a signal ends sbsh while nobody reads its last words" {
	only sandbox "the ways share the client"
	mkfifo "$SCRATCH/unread"
	exec 7<>"$SCRATCH/unread"
	dd if=/dev/zero of="$SCRATCH/unread" bs=4096 oflag=nonblock 2>/dev/null || true
	find_entry
	"${ENTRY[@]}" 'if then' 2>&7 3>&- 4>&- &
	clients+=($!)
	logged refuse
	# One that comes before the answer is passed on instead.
	await not kill $!
}

@test "timeout ends a command that has stopped itself, or closed its streams" {
	policy 'allow = *' 'timeout = 1s'
	agent 'kill -STOP $$'
	status_is 124
	agent 'exec sleep 600 <&- >&- 2>&-'
	status_is 124
	all_is_gone
}

@test "a caller that stops sbsh does not put off the timeout" {
	policy 'allow = *' 'timeout = 2s'
	spawn 'echo ready; sleep 600'
	local pid
	pid=$(shell_pid)
	kill -STOP "$pid"
	logged end '.why == "timeout"'
	kill -CONT "$pid"
	# su has stopped too, and would pass SIGCONT on. A second one can cancel the stop that
	# LeakSanitizer waits for at the exit.
	await has_exited "$pid"
	kill -CONT "$CLIENT" 2>/dev/null || true
	finish
	status_is 124
}
