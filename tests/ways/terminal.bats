#!/usr/bin/env bats
# Commands whose caller has a terminal.
load ../harness/lib

setup() { reset_host 'allow = *'; }

# Like spawn, on a new terminal of 30 rows by 100 columns.
on_terminal() {
	find_entry -t -o ControlPath=none
	mkfifo "$SCRATCH/keys"
	start_client env SHELL=/bin/bash script -qec \
		"stty rows 30 cols 100; tty >$SCRATCH/tty; exec ${ENTRY[*]@Q} ${1@Q}" /dev/null \
		<>"$SCRATCH/keys"
}

press() { printf %b "$1" >"$SCRATCH/keys"; }

@test "without a terminal outside there is none inside" {
	agent 'test -t 0 || test -t 1 || test -t 2 || : </dev/tty'
	status_is 1
}

@test "a command gets a terminal of the same size, and its output is recorded" {
	on_terminal 'test -t 0 && test -t 1 && test -t 2 && : </dev/tty && stty size; echo ready; exit 5'
	finish
	status_is 5
	out_is $'30 100\r' $'ready\r'
	logged output '.data | contains("30 100")'
}

@test "the terminal is a new one, not the caller's" {
	on_terminal 'ls /dev/pts; stat -L -c "device %d" /dev/stdin; echo ready'
	finish
	out_has '^device [0-9]'
	out_lacks "^device $(stat -c %d /dev/pts/ptmx)\\b"
}

@test "typed input arrives, and is echoed once" {
	on_terminal 'echo ready; read -r word; echo "got ${word^^}"'
	press 'hello\r'
	finish
	gives $'ready\r' $'hello\r' $'got HELLO\r'
}

@test "Ctrl-C interrupts the command" {
	on_terminal 'echo ready; sleep 600'
	await pgrep -x sleep
	press '\003'
	finish
	status_is 130
	await nothing_left
}

# Waits until the runner is at rest, so that it has heard all that was sent to it.
all_are_asleep() { ! pgrep -r R,D -x 'sbsh-(supervisor|runner)'; }

@test "after Ctrl-Z, keys are the caller's shell's until fg" {
	only sandbox "ssh and su do not share their caller's jobs"
	find_entry
	mkfifo "$SCRATCH/keys"
	start_client env SHELL=/bin/bash script -qec 'PS1=ready exec bash --norc --noediting' /dev/null \
		<>"$SCRATCH/keys"
	press "${ENTRY[*]@Q} 'head -n 1' | tr a-z A-Z\r"
	logged exec '.argv[0] == "head"'
	press '\032'
	await grep -q Stopped "$OUT"
	await all_are_asleep
	press 'echo "out""side"\r'
	await grep -q outside "$OUT"
	press 'fg; exit\rinside\r'
	finish
	out_has INSIDE
}

@test "a change of size reaches the command" {
	only ssh sandbox "su -c leaves the terminal's session, and so gets no SIGWINCH"
	on_terminal 'echo ready; until [[ $(stty size) == "30 120" ]]; do sleep 0.05; done'
	stty -F "$(<"$SCRATCH/tty")" cols 120
	finish
	status_is 0
}

@test "the caller's terminal is left as it was" {
	find_entry -t -o ControlPath=none
	mkfifo "$SCRATCH/keys"
	try env SHELL=/bin/bash script -qec "stty -g; ${ENTRY[*]@Q} 'stty raw -echo'; stty -g" /dev/null \
		<>"$SCRATCH/keys"
	same "$(uniq -c "$OUT" | awk '{ print $1 }')" 2
}

@test "closing the terminal ends the command" {
	on_terminal 'trap "" HUP; echo ready; sleep 600'
	kill -KILL "$CLIENT"
	logged end '.why == "hang-up"'
	await nothing_left
}
