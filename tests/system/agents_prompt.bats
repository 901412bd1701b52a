#!/usr/bin/env bats
# `agent-sandbox claude` and `agent-sandbox codex`, at a terminal of tmux's.
# shellcheck disable=SC2016,SC2034
load ../harness/lib
load ../harness/network
load ../harness/editing
load ../harness/agents

PRIVATE=private-4c1d9e
QUESTION='\[a\]pply, \[v\]iew or \[k\]eep'

setup() {
	drop_sessions
	rm -rf /home/agent/.{claude,claude.json,codex}
	start_calculator
	policy "ca_file = $ROOTS"
	use_own_log
	put CLAUDE.md 'The project counts in dozens.'
	put AGENTS.md 'The project counts in dozens.'
}

teardown() {
	! terminal has-session 2>/dev/null || close_terminal
}

close_terminal() {
	terminal kill-session
	await not terminal has-session
	await not pgrep -x agent-sandbox
}

terminal() { tmux -S "$SCRATCH/tmux" "$@"; }
pane() { terminal capture-pane -p -J -S -100; }
pane_has() { pane | grep -qE -- "$1"; }
look_for() { PATIENCE=$((3 * PATIENCE)) await pane_has "$1" || fail "the terminal: $(pane)"; }

# launch ARG...: agent-sandbox, with both keys.
launch() {
	local words=(setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" HOME=/home/agent
		ANTHROPIC_API_KEY="$KEY" OPENAI_API_KEY="$KEY" agent-sandbox "$@")
	terminal -f /dev/null new-session -d -x 120 -y 50 bash -c "${words[*]@Q}; echo \"ended with \$?\"; read -r"
}

model_heard() { grep -qsF -- "$1" "$SERVICE/seen.json"; }

# A burst of plain keys would pass for the start of a paste, in which Enter sends nothing.
submit() {
	terminal set-buffer "$1" \; paste-buffer -p
	look_for "[❯›].$1"
	terminal send-keys Enter
}

ask() {
	submit "$1"
	PATIENCE=$((3 * PATIENCE)) await model_heard "$1" || fail "the terminal: $(pane)"
}

# quit ANSWER: leaves the agent, and answers the offer of its changes.
quit() {
	submit /exit
	look_for "$QUESTION"
	terminal send-keys "$1" Enter
	look_for 'ended with 0'
	close_terminal
}

# The session's process is killed, as by a power cut, once it has saved.
next_day() {
	as agent sbshctl diff --session "$1" >/dev/null
	kill -KILL "$(pgrep -xo sbsh-session)"
	await has_no_session
	rm "$SERVICE/seen.json"
}

# stayed_outside AGENT
stayed_outside() {
	try as agent env -C "$WORKSPACE" agent-sandbox --preset "$1,dev" --session "$1" \
		-c "grep -RIls '${PRIVATE%-*}[-]${PRIVATE#*-}' ~ /home /etc"
	out_is
	not grep -rl -e "$KEY" -e "$PRIVATE" /home/agent/.local/state/agent-sandbox
}

only_the_mend_came_back() {
	unconfined 'git status --short --untracked-files=all --ignored'
	gives ' M calc.py' '?? AGENTS.md' '?? CLAUDE.md'
	unconfined "$CHECK"
	gives passed
}

@test "claude opens at its prompt with the person's settings, and goes on the next day" {
	needs_agent claude
	in_home .claude/CLAUDE.md 'The person likes https://forum.test/t/short answers.'
	in_home .claude/skills/abacus/SKILL.md --- 'description: Slides beads' --- Slide.
	in_home .claude/settings.json '{"model": "chosen-model", "permissions": {"allow": ["Bash"], "defaultMode": "default"},' \
		"\"env\": {\"TOKEN\": \"$PRIVATE\"}, \"apiKeyHelper\": \"echo $PRIVATE\"}"
	in_home .claude/.credentials.json "{\"claudeAiOauth\": {\"accessToken\": \"$PRIVATE\"}}"
	in_home .claude.json "{\"theme\": \"light\", \"primaryApiKey\": \"$PRIVATE\"}"
	claude_runs "$MEND" "$CHECK"
	launch claude
	look_for chosen-model
	ask 'Mend the sum'
	look_for 'All done'
	model_saw '' passed
	same "$(seen '.credential + " " + .request.model')" "$KEY chosen-model"
	model_heard 'counts in dozens'
	model_heard 'likes https://forum.test/t/short answers'
	model_heard 'Slides beads'
	not pane_has 'sbsh: '
	quit k
	stayed_outside claude

	next_day claude
	launch claude --continue
	look_for 'All done'
	ask 'And what else'
	model_heard 'Mend the sum'
	quit a
	only_the_mend_came_back
}

@test "codex opens at its prompt with the person's settings, and goes on the next day" {
	needs_agent codex
	needs node
	in_home .codex/AGENTS.md 'The person likes short answers.'
	in_home .codex/config.toml 'model_reasoning_effort = "high"' 'sandbox_mode = "workspace-write"' \
		'developer_instructions = """' '# Sign as {Ann}' '"""' '[mcp_servers.a]' "env = { TOKEN = \"$PRIVATE\" }"
	in_home .codex/auth.json "{\"OPENAI_API_KEY\": \"$PRIVATE\"}"
	codex_runs "$MEND" "$CHECK"
	launch codex
	look_for ' high '
	ask 'Mend the sum'
	look_for 'All done'
	model_saw '' passed
	same "$(seen '.credential + " " + .request.reasoning.effort')" "Bearer $KEY high"
	model_heard 'counts in dozens'
	model_heard 'likes short answers'
	model_heard '# Sign as {Ann}'
	not pane_has 'sbsh: '
	quit k
	stayed_outside codex

	next_day codex
	launch codex --continue
	look_for 'All done'
	ask 'And what else'
	model_heard 'Mend the sum'
	quit a
	only_the_mend_came_back
}

@test "with the presets alone, and nothing in the home, each opens at its prompt" {
	needs_agent claude
	needs_agent codex
	needs node
	: >"$SERVICE/calls.jsonl"
	launch --preset claude,dev -- claude
	look_for 'for shortcuts|shift\+tab'
	ask 'Hello there'
	look_for 'All done'
	close_terminal
	launch --preset codex,dev -- codex
	look_for "$WORKSPACE"
	ask 'Hello again'
	look_for 'All done'
}
