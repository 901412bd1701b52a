# shellcheck shell=bash
# Driving the prompt, and scripts on standard input, through $WAY.

seen=0

# Sets $ENTRY to the words that start a shell with no command. Arguments are options for ssh.
find_shell() {
	find_entry "$@"
	unset 'ENTRY[-1]'
	[[ $WAY != su ]] || ENTRY=(su - agent)
}

# feed: tries the script on standard input.
feed() {
	find_shell -T
	try timeout --foreground -k 1 $((4 * PATIENCE)) "${ENTRY[@]}"
}

# open_prompt [TERM]: logs in on a new terminal of 30 rows by 100 columns.
open_prompt() {
	find_shell -t -o ControlPath=none
	mkfifo "$SCRATCH/keys"
	start_client env TERM="${1:-xterm}" SHELL=/bin/bash script -qec \
		"stty rows 30 cols 100; tty >$SCRATCH/tty; echo ready; exec ${ENTRY[*]@Q}" /dev/null \
		<>"$SCRATCH/keys"
	see 'sbsh\$ '
}

# press KEYS: as printf's %b has them.
press() { printf %b "$1" >"$SCRATCH/keys"; }

screen() { tr -d '\r' <"$SCRATCH/spawned.out"; }
shows() { match=$(screen | tail -c "+$((seen + 1))" | LC_ALL=C grep -aboE -m 1 -- "$1" | head -n 1) && [[ $match ]]; }

# see REGEX: waits for a match within a line, after what was seen last.
see() {
	local match text LC_ALL=C
	await shows "$1" || return
	text=${match#*:}
	seen=$((seen + ${match%%:*} + ${#text}))
}

# enter LINE [REGEX]: types a command, and waits for that output and then for the prompt.
enter() {
	press "$1\r"
	[[ ! ${2-} ]] || see "$2" || return
	see 'sbsh\$ '
}
