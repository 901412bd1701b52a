#!/usr/bin/env bats
# The edges of being Claude Code's shell prefix. agents.bats has the real Claude Code.
# shellcheck disable=SC2016
load ../harness/lib

CWD_FILE=/tmp/claude-1a2b-cwd

setup() {
	reset_host 'allow = @default'
	put docs/guide.txt guide
}

# wrapped COMMAND
wrapped() { echo "source /none || true && eval ${1@Q} < /dev/null && pwd -P >| $CWD_FILE"; }

# prefixed PROGRAM ARG...: starts it in docs/, from a parent that stays in the workspace.
prefixed() {
	try as agent env -C "$WORKSPACE" CLAUDE_CODE_SHELL_PREFIX="$1" \
		bash -c 'CLAUDE_PID=$$ env -C docs "$@"; exit' claude "$@"
}

teardown() { rm -f "$CWD_FILE"; }

@test "the command starts in the caller's directory, and its own is handed back" {
	local program
	for program in sbsh agent-sandbox; do
		prefixed "$program" "$(wrapped 'cat guide.txt; cd ..; head -n 1 notes.txt')"
		gives guide alpha
		same "$(<"$CWD_FILE")" "$WORKSPACE"
		rm "$CWD_FILE"
	done
}

@test "a failure, or a directory outside the project, hands back none" {
	ln -s /usr "$WORKSPACE/docs/out"
	prefixed sbsh "$(wrapped 'cd ..; exit 3')"
	status_is 3
	prefixed sbsh "$(wrapped 'cd out')"
	err_has 'starts where this one did'
	not test -e "$CWD_FILE"
}

@test "a file or link in the place of the directory's file is left alone" {
	as agent ln -s "$WORKSPACE/notes.txt" "$CWD_FILE"
	prefixed sbsh "$(wrapped true)"
	err_has 'cd does not carry over'
	same "$(head -n 1 "$WORKSPACE/notes.txt")" alpha
}

@test "a command that ends within a here-document, and a plain shell" {
	prefixed sbsh "$(wrapped 'echo a; cat <<END')"
	out_is a
	rm -f "$CWD_FILE"
	policy 'allow = @default' 'shell = plain'
	prefixed sbsh "$(wrapped 'cat guide.txt')"
	gives guide
}

@test "the argument is never a rule, and a relative --dir does not follow cd" {
	prefixed agent-sandbox --dir . --allowedTools 'Bash(touch:*)' "$(wrapped 'touch /tmp/x && ls ..')"
	gives docs notes.txt
}

@test "an unknown wrapper, a caller that is not Claude Code, and --patch run nothing" {
	prefixed sbsh "$(wrapped ls) && more"
	stopped 125 'does not know'
	try as agent env CLAUDE_CODE_SHELL_PREFIX=sbsh sbsh "$(wrapped ls)"
	stopped 125 CLAUDE_PID
	try as agent sbsh "$(wrapped ls)"
	stopped 125 '-c LINE'
	prefixed agent-sandbox --patch /tmp/patch "$(wrapped ls)"
	stopped 125 'use --mcp'
	same "$(records start)" ''
}

@test "a wrapper that is sent as a line writes nothing on the host" {
	prefixed sbsh -c "$(wrapped 'echo ran')"
	gives ran
	not test -e "$CWD_FILE"
}
