#!/usr/bin/env bats
# What a command reads from its standard input is on record, unless it was typed with echo off.
load ../harness/lib
load ../harness/shell

setup() { reset_host 'allow = *'; }

recorded_input() { records input '.data | @base64' | while read -r data; do base64 -d <<<"$data"; done; }
input_is() { same "$(recorded_input)" "$1"; }

# open_terminal LINE [PIPELINE]: runs the line on a terminal, with its output sent on as given.
open_terminal() {
	find_entry -t -o ControlPath=none
	mkfifo "$SCRATCH/keys"
	start_client env SHELL=/bin/bash script -qec "${ENTRY[*]@Q} ${1@Q} ${2-}" /dev/null <>"$SCRATCH/keys"
}

@test "a script that is piped to bash is recorded, and shown" {
	put payroll.csv 'name,pay'
	agent bash <<<'read -r x < payroll.csv'
	status_is 0
	logged end '.not_captured == 0'
	same "$(records input '[.data]')" '["read -r x < payroll.csv\n"]'
	try sbshctl log --log "$LOG" "$(records start .id)"
	out_has '^ *stdin \| read -r x < payroll.csv$'
	try sbshctl log --log "$LOG"
	out_lacks payroll
}

@test "a long input is recorded whole, from a file and from a pipe" {
	seq 100000 >"$SCRATCH/numbers"
	agent 'wc -l' <"$SCRATCH/numbers"
	gives 100000
	recorded_input | cmp - "$SCRATCH/numbers"
	mark_log
	agent 'wc -l' < <(seq 100000)
	gives 100000
	recorded_input | cmp - "$SCRATCH/numbers"
}

@test "capture bounds the record but not the input, and the rest is counted" {
	policy 'allow = *' 'capture = 1K'
	agent 'wc -c' < <(repeat x 300000)
	gives 300000
	logged end '.not_captured == 300000 - 1024'
	input_is "$(repeat x 1024)"
}

@test "input that is not UTF-8 is kept" {
	agent 'wc -c' < <(printf 'a\0\377')
	logged input '.data_encoding == "base64" and .data == "YQD/"'
}

@test "only what the command has read is recorded" {
	agent true <<<unread
	logged end
	input_is ''
	agent 'read -r line' <<<$'first\nsecond'
	input_is first
	mark_log
	agent 'head -c 10000 >/dev/null' < <(seq 100000)
	recorded_input | cmp - <(seq 100000 | head -c 10000)
}

@test "what the command has not read stays in a socket for the next reader" {
	only su sandbox 'ssh takes all of its input'
	find_entry
	try python3 - "${ENTRY[@]}" <<-'END'
		import socket, subprocess, sys
		ours, theirs = socket.socketpair()
		ours.sendall(b"first\nsecond\n")
		ours.close()
		subprocess.run(sys.argv[1:] + ["read -r line"], stdin=theirs, check=True)
		print(theirs.recv(100).decode(), end="")
	END
	gives second
	input_is first
}

@test "input is on record while its command runs" {
	spawn 'read -r line; echo ready; sleep 600' <<<$'first\nsecond'
	logged input '.data == "first\n"'
}

@test "on a terminal, a password is left out and the other lines are recorded" {
	open_terminal 'echo ready; read -r a; read -rsp Password: b; read -rp Next: c; echo "<$a ${#b} $c>"'
	press 'one\r'
	see Password:
	press 'hunter22\r'
	see Next:
	press 'three\r'
	see '<one 8 three>'
	logged end
	input_is $'one\rthree\r'
	not grep hunter22 "$LOG"
}

@test "the same holds where the output goes into a pipeline" {
	only su sandbox 'ssh gives the command a terminal for all streams'
	open_terminal 'echo ready; read -r a; read -rsp Password: b; echo "<$a ${#b}>"' '| cat'
	press 'one\r'
	see Password:
	press 'hunter22\r'
	see '<one 8>'
	logged end
	input_is one
}

@test "a prompt that only switches echo off has its password left out in a pipeline too" {
	only su sandbox 'ssh gives the command a terminal for all streams'
	open_terminal 'echo ready; read -r a; stty -echo; read -rp Password: b; stty echo
		read -rp Next: c; echo "<$a ${#b} $c>"' '| cat'
	press 'one\r'
	see Password:
	press 'hunter22\r'
	see Next:
	press 'three\r'
	see '<one 8 three>'
	logged end
	input_is $'one\nthree'
}

@test "in a pipeline, lines that are typed ahead are read one by one, up to Ctrl-D" {
	only su sandbox 'ssh gives the command a terminal for all streams'
	open_terminal 'echo ready; until read -t 0; do :; done; echo "<$(head -n 1) $(wc -l)>"' '| cat'
	press 'one\rtwo\rthree\r\004'
	see '<one 2>'
	same "$(screen | grep -c three)" 1
	logged end
	input_is $'one\ntwo\nthree'
}

@test "input that is written back is on record all the same" {
	agent 'read -r line; echo "$line" >/dev/stdin; head -c 1 /dev/stdin' <<<$'first\nsecond'
	logged end
	input_is $'first\ns'
}

@test "what is typed at an inner bash is in its output alone" {
	open_terminal 'PS1=ready: TERM=xterm bash --norc'
	press 'echo $((6 * 7)); exit\r'
	see 42
	logged end
	input_is ''
	records output .data | tr -d '\n' | grep -F 'echo $((6 * 7))'
}

@test "at the prompt, keys are the input of the command that reads them" {
	open_prompt
	press 'read -rp "Name$?" a; read -rsp "Password$?" b; read -rp "Last$?" c\r'
	see Name0
	press 'one\r'
	see Password0
	press 'hunter22\r'
	see Last0
	press 'two\recho $((6 * 7))\r'
	see 42
	input_is $'one\rtwo\r'
	press 'read -rs b; echo "<${#b}>"\rhunter22\r'
	see '<8>'
	enter ''
	not grep hunter22 "$LOG"
}
