#!/usr/bin/env bats
# sbsh's own lines on a terminal, as tmux shows them.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

setup_file() { start_service; }

setup() {
	command -v tmux >/dev/null || skip 'tmux is not installed'
	reset_network
	network api.test 'deny = rm'
}

teardown() {
	term kill-server 2>/dev/null || true
	end_clients
}

term() { tmux -S "$SCRATCH/tmux" -f /dev/null "$@"; }
shown() { term capture-pane -p | sed '/^$/d'; }
shows() { shown | grep -qE -- "$1"; }

open_window() {
	find_entry -t -o ControlPath=none -o LogLevel=error
	SHELL=/bin/bash term new-session -d -x 150 -y 30 "${ENTRY[*]@Q} ${1@Q}; echo ended; read -r"
}

# Output is recorded at each tick, so the second record comes after a whole tick without a line.
two_ticks() {
	local word
	for word in one two; do
		term send-keys Enter
		logged output ".data | contains(\"$word\")" || return
	done
}

TROUBLE='x=rm; said=$($x captured 2>&1); curl -s http://other.test'
WAITING='echo drawn; read -rs; echo one; read -rs; echo two; read -rs'

@test "nothing is drawn over a program that reads keys, and the lines come when it ends" {
	open_window "stty -icanon; $TROUBLE; \$x inherited; $WAITING"
	await shows drawn
	logged connect '.host == "other.test"'
	two_ticks
	await shows two
	same "$(shown | xargs)" 'drawn one two'
	term send-keys Enter
	await shows ended
	same "$(shown | grep -c 'refused: rm captured')" 1
	shows '^sbsh: refused: rm inherited'
	shows '^sbsh: refused: other.test'
}

@test "nor over the alternate screen, and the lines come when it is left" {
	open_window "printf '\\e[?1049h'; $TROUBLE; $WAITING; printf '\\e[?1049l'; read -r"
	await shows drawn
	logged connect '.host == "other.test"'
	two_ticks
	await shows two
	same "$(shown | xargs)" 'drawn one two'
	term send-keys Enter
	await shows '^sbsh: refused: other.test'
	shows '^sbsh: refused: rm captured'
	not shows ended
}
