#!/usr/bin/env bats
# The real Claude Code and Codex mend a project, told what to do by the scripted model of model.py.
# shellcheck disable=SC2016,SC2034
load ../harness/lib
load ../harness/network
load ../harness/editing
load ../harness/agents

setup() { start_calculator; }

# start VARIABLE=VALUE... PROGRAM ARG...: as the account, in the project.
start() {
	try runuser -u agent -- timeout $((6 * PATIENCE)) env -C "$WORKSPACE" "$@" </dev/null
	status_is 0
	out_has 'All done'
}

# claude_on_host VARIABLE=VALUE ARG...
claude_on_host() {
	start ANTHROPIC_BASE_URL=http://127.0.0.1:8080 ANTHROPIC_API_KEY=none \
		CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 "$1" "$CLAUDE" -p 'Mend it' "${@:2}"
}

patch_mends_project() {
	same "$(snapshot)" "$BEFORE"
	same "$(grep '^diff' "$PATCH")" 'diff --git a/calc.py b/calc.py'
	apply_to_copy "$PATCH"
	try env -C "$COPY" python3 test_calc.py
	gives passed
	logged exec '.argv == ["python3", "test_calc.py"] and .allowed'
}

@test "Claude Code on the host, through MCP, with its own tools off" {
	needs_agent claude
	use_own_log
	model_calls mcp__sbsh__read_file path calc.py
	model_calls mcp__sbsh__run command "$CHECK"
	model_calls mcp__sbsh__edit_file path calc.py old_string 'a - b' new_string 'a + b'
	model_calls mcp__sbsh__run command "$CHECK"
	model_calls Bash command 'touch on-the-host'
	claude_on_host LANG=C.UTF-8 --tools '' --strict-mcp-config --allowedTools mcp__sbsh --mcp-config \
		'{"mcpServers": {"sbsh": {"command": "agent-sandbox",
		  "args": ["--mcp", "--preset", "dev", "--patch", "/home/agent/work.patch"]}}}'
	model_saw 'return a - b' AssertionError . passed 'No such tool'
	same "$(seen '.tools - ["DeferredToolPlaceholder"] | sort | join(" ")')" "$(echo mcp__sbsh__{diff,edit_file,read_file,run,write_file})"
	await has_no_session
	patch_mends_project
}

@test "Claude Code inside the sandbox" {
	needs_agent claude
	use_own_log
	model_calls Read file_path "$WORKSPACE/calc.py"
	model_calls Bash command "$CHECK"
	model_calls Edit file_path "$WORKSPACE/calc.py" old_string 'a - b' new_string 'a + b'
	model_calls Bash command "$CHECK"
	start ANTHROPIC_API_KEY="$KEY" agent-sandbox --preset claude,dev --patch "$PATCH" \
		--set ca_file="$ROOTS" -- claude -p 'Mend it' --allowedTools Bash Edit Write
	model_saw 'return a - b' AssertionError updated passed
	same "$(seen .credential)" "$KEY"
	same "$(records exec 'select(.allowed | not).argv')" ''
	key_is_nowhere "$PATCH"
	patch_mends_project
}

@test "Codex inside the sandbox" {
	needs_agent codex
	needs node
	use_own_log
	codex_runs 'cat calc.py' "$CHECK" "apply_patch '*** Begin Patch
*** Update File: calc.py
@@
-    return a - b
+    return a + b
*** End Patch'" "$CHECK"
	start OPENAI_API_KEY="$KEY" agent-sandbox --preset codex,dev --patch "$PATCH" \
		--set ca_file="$ROOTS" -- codex exec --sandbox danger-full-access --disable plugins 'Mend it'
	model_saw 'return a - b' AssertionError '' passed
	same "$(seen .credential)" "Bearer $KEY"
	same "$(records exec 'select(.allowed | not).argv')" ''
	key_is_nowhere "$PATCH"
	patch_mends_project
}

@test "Claude Code on the host, with sbsh as its shell prefix" {
	needs_agent claude
	policy 'preset = dev'
	claude_runs 'cat calc.py' "$CHECK" "$MEND" "$CHECK"
	claude_on_host CLAUDE_CODE_SHELL_PREFIX=sbsh --tools Bash --allowedTools Bash
	model_saw 'return a - b' AssertionError '' passed
	same "$(records start .command)" "$(printf '%s\n' 'cat calc.py' "$CHECK" "$MEND" "$CHECK")"
	send 'sbsh diff' >"$PATCH"
	patch_mends_project
}

@test "with agent-sandbox as the prefix, cd carries over, the workspace stays, and hooks are confined" {
	needs_agent claude
	use_own_log
	policy 'allow = @default'
	claude_runs 'cd docs' 'pwd; cat ../calc.py' 'cd /usr' $'cat - guide.txt <<E\nit\'s\nE' \
		'touch new' 'echo >new'
	claude_on_host CLAUDE_CODE_SHELL_PREFIX=agent-sandbox --tools Bash --allowedTools Bash --settings \
		'{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "cat; echo >hooked"}]}]}}'
	model_saw '' "^$WORKSPACE/docs.*a - b" 'starts where this one did' "^it's.Add numbers" \
		'refused: touch new' 'Read-only'
	logged output '.data | contains("hook_event_name")'
	logged output '.data | contains("hooked: Read-only")'
	same "$(snapshot)" "$BEFORE"
}

@test "a hook in exec form goes round the prefix, unless hooks are off" {
	needs_agent claude
	use_own_log
	policy 'allow = @default'
	local hooks='"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "touch", "args": ["/tmp/hooked"]}]}]}'
	claude_runs pwd
	claude_on_host CLAUDE_CODE_SHELL_PREFIX=agent-sandbox --tools Bash --allowedTools Bash \
		--settings "{$hooks, \"disableAllHooks\": true}"
	status_is 0
	not test -e /tmp/hooked
	claude_on_host CLAUDE_CODE_SHELL_PREFIX=agent-sandbox --tools Bash --allowedTools Bash --settings "{$hooks}"
	rm /tmp/hooked
}
