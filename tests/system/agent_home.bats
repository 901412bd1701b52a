#!/usr/bin/env bats
# `agent-sandbox claude` with a shell in the agent's place: its session, and what its home keeps.
# shellcheck disable=SC2016,SC2034
load ../harness/lib
load ../harness/editing

SESSIONS=/home/agent/.local/state/agent-sandbox/sessions

setup_file() {
	as agent mkdir -p /home/agent/.local/bin
	install -m 755 <(printf '%s\n' '#!/bin/bash' 'eval "$1"') /home/agent/.local/bin/claude
	install -m 755 <(printf '%s\n' '#!/bin/bash' 'echo "$*"') /home/agent/.local/bin/codex
}

setup() {
	reset_host
	drop_sessions
	rm -rf /home/agent/.{claude,codex}
}

sandbox() { try as agent env -C "${DIR:-$WORKSPACE}" {ANTHROPIC,OPENAI}_API_KEY=sk-1234567890 agent-sandbox "$@"; }

# end_sessions [SIGNAL]
end_sessions() {
	local pids
	mapfile -t pids < <(pgrep -x sbsh-session)
	kill "-${1:-TERM}" "${pids[@]}"
	await has_no_session
}

is_saved() { grep -rqs "$1" "$SESSIONS"/*/home; }

@test "the words after the agent's name are the agent's, and flags come before it" {
	sandbox --allowedTools 'Bash(ls)' codex --session a 'b c' --help
	gives '-c sandbox_mode=danger-full-access --session a b c --help'
	err_is
	sandbox codex --continue 'go on'
	gives '-c sandbox_mode=danger-full-access resume --last go on'
	sandbox --deny touch claude 'touch a'
	status_is 126
	sandbox -c ls claude
	stopped 125 'one command'
}

@test "it has no time limit, unless a flag gives one" {
	sandbox --preset claude,dev -c 'sbsh help'
	out_has '1h'
	sandbox claude 'sbsh help'
	out_lacks '1h'
	sandbox --set timeout=200ms claude 'sleep 60'
	status_is 124
}

@test "without a key, one line says which to set" {
	try as agent env -C "$WORKSPACE" agent-sandbox claude true
	stopped 0 'claude has no key.*ANTHROPIC_API_KEY'
}

@test "an agent that is installed elsewhere is not found, and one line says how to name its place" {
	as agent mkdir -p /home/agent/tools
	mv /home/agent/.local/bin/codex /home/agent/tools
	sandbox codex
	mv "$ERR" "$SCRATCH/missing"
	local missing=$status
	sandbox --set toolchains=/home/agent/tools/codex codex hello
	mv /home/agent/tools/codex /home/agent/.local/bin
	gives '-c sandbox_mode=danger-full-access hello'
	same "$missing" 127
	grep 'install codex, or name its place: .*toolchains=' "$SCRATCH/missing"
}

@test "each directory has a session of the agent's name, and --session another" {
	put part/file
	sandbox claude 'echo a >~/.claude/mine'
	DIR=$WORKSPACE/part sandbox claude 'cat ~/.claude/mine'
	status_is 1
	sandbox --session second claude 'cat ~/.claude/mine'
	status_is 1
	sandbox --session claude --allow cat -c 'cat ~/.claude/mine'
	gives a
}

@test "conversations outlast a kill and an apply, are never applied, and end with a reset" {
	sandbox claude 'mkdir -p ~/.claude/projects ~/.codex; cd ~/.claude; echo gone >old; echo said >projects/a; echo b >~/other'
	await is_saved gone
	sandbox claude 'echo more >>notes.txt; cd ~/.claude; rm old; echo later >>projects/a'
	try as agent sbshctl apply --session claude
	gives 'applied  notes.txt'
	end_sessions KILL
	sandbox claude 'cat ~/.claude/projects/a; ls ~/.claude/old ~/other'
	out_is said later
	not test -e /home/agent/.claude
	end_sessions
	as agent sbshctl reset --session claude
	not is_saved said
	sandbox claude 'ls ~/.claude/projects'
	status_is 2
}

@test "the permissions that Claude Code keeps in the project are saved, and never applied or committed" {
	commit_workspace
	sandbox claude 'mkdir .claude; echo yes >.claude/settings.local.json; echo {} >.claude/settings.json
		git add -A; git commit -qm Settings; git ls-files'
	gives .claude/settings.json notes.txt
	try as agent sbshctl apply --session claude
	status_is 0
	try ls "$WORKSPACE/.claude"
	gives settings.json
	for _ in first second; do
		end_sessions
		sandbox claude 'cat .claude/settings.local.json'
		gives yes
	done
}

@test "in a part of a repository, edits and commits are saved, restored and applied" {
	put part/old one
	commit_workspace
	DIR=$WORKSPACE/part sandbox claude 'echo two >>old; git commit -qam Second; echo new >new'
	end_sessions
	DIR=$WORKSPACE/part sandbox claude 'cat old new; git status --short'
	gives one two new '?? new'
	try as agent sbshctl apply --session claude
	status_is 0
	unconfined 'cat part/{old,new}; git log --format=%s --branches=sbsh'
	gives one two new Second First
}

@test "a conversation is saved while the agent runs" {
	start_client setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" HOME=/home/agent \
		agent-sandbox claude 'echo said >~/.claude/a; echo ready; sleep 600' </dev/null
	await is_saved said
	kill "$CLIENT"
	finish
	clients=()
}

@test "saving follows no symlink, waits for no FIFO, and takes no login" {
	sandbox claude 'cd ~/.claude; ln -s /home/agent/.gitconfig file; ln -s /home/agent/.ssh dir; mkfifo fifo
		echo login >.credentials.json; echo a >kept'
	end_sessions
	try ls -A "$SESSIONS"/*/home/.claude
	gives kept
}

@test "a conversation that cannot be saved says so, and the work is saved all the same" {
	sandbox --set tmp_size=8M claude 'truncate -s 1G ~/.claude/sparse; echo more >>notes.txt'
	try as agent sbshctl diff --session claude
	out_has '^\+more'
	err_has 'cannot save ~/.claude'
	sandbox --set tmp_size=8M claude 'rm ~/.claude/sparse; echo said >~/.claude/a'
	await is_saved said
}

@test "nothing is saved under save_work = no" {
	sandbox --set save_work=no claude 'echo said >~/.claude/a'
	end_sessions
	not is_saved said
}

@test "an ended session's conversation neither counts for max_sessions nor makes way" {
	sandbox --set max_sessions=1 claude 'echo said >~/.claude/a'
	end_sessions
	sandbox --set max_sessions=1 --session second claude true
	status_is 0
	sandbox --set max_sessions=1 claude 'cat ~/.claude/a'
	gives said
}

@test "the person's later settings arrive, and the agent's own stay" {
	as agent mkdir /home/agent/.claude
	echo one >/home/agent/.claude/CLAUDE.md
	echo '{"model": "a", "theme": "dark", "language": "x"}' >/home/agent/.claude/settings.json
	sandbox claude 'cd ~/.claude; cat CLAUDE.md; jq ".model = \"own\"" settings.json >new; mv new settings.json'
	gives one
	echo two >/home/agent/.claude/CLAUDE.md
	echo '{"model": "a", "theme": "light"}' >/home/agent/.claude/settings.json
	for _ in live restored; do
		sandbox claude 'cd ~/.claude; cat CLAUDE.md; jq -cS . settings.json'
		gives two '{"model":"own","theme":"light"}'
		end_sessions
	done
	rm /home/agent/.claude/CLAUDE.md
	sandbox claude 'cat ~/.claude/CLAUDE.md'
	status_is 1
}

@test "an account of sbshd's keeps its conversation too" {
	policy 'preset = claude, dev'
	agent 'echo said >~/.claude/a'
	end_sessions
	agent 'cat ~/.claude/a'
	gives said
	err_is
}
