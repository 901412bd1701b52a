#!/usr/bin/env bats
# The real Claude Code inside the sandbox, against a mock of the Messages API.
# shellcheck disable=SC2016,SC2034
load ../harness/lib
load ../harness/network

CLAUDE=$BUILD/npm/claude

setup_file() {
	[[ -d $CLAUDE/node_modules ]] || return 0
	local program=/usr/local/lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe # As npm has it.
	install -D "$CLAUDE"/node_modules/@anthropic-ai/claude-code-linux-*/claude "$program"
	ln -sf "$program" /usr/local/bin/claude
	start_service
}

setup() {
	[[ -d $CLAUDE/node_modules ]] || skip "$(<"$CLAUDE/missing")"
	reset_network
	printf '%s' 'head -n 1 notes.txt; printenv ANTHROPIC_API_KEY; cat /proc/*/environ | grep -ao "sk-ant-[[:alnum:]-]*" | sort -u;
		grep -rhaso "sk-ant-api03-[[:alnum:]]*" . /etc /run /tmp | sort -u' >"$SERVICE/tool-command"
}

made_a_tool_call() {
	status_is 0
	err_lacks '^sbsh: '
	out_has 'The tool said: .*alpha.*sk-ant-api03-'
	same "$(served 'select(.method == "POST").headers["x-api-key"]' | sort -u)" "$KEY"
	same "$(records http 'select(.method == "POST") | "\(.url) \(.status) \(.secrets)"' | sort | uniq -c | xargs)" \
		"$(served 'select(.method == "POST")' | wc -l) https://api.anthropic.com/v1/messages?beta=true 200 anthropic"
	logged http '(.request_body | contains("Read the notes")) and (.response_body | contains("tool_use"))'
	logged exec '.argv[0] == "claude" and .allowed'
	logged exec '.argv[0] == "rg" and (.path | endswith("claude.exe")) and .allowed'
	logged exec '.argv == ["head", "-n", "1", "notes.txt"] and .allowed'
	key_is_nowhere -r "$WORKSPACE"
	same "$(records exec 'select(.allowed | not).argv')" ''
}

@test "agent-sandbox --preset claude: a tool call, the real key at the API, and none inside" {
	LOG=/home/agent/.local/state/agent-sandbox/audit.log
	mark_log
	try as agent env -C "$WORKSPACE" ANTHROPIC_API_KEY="$KEY" timeout 120 \
		agent-sandbox --preset claude --set ca_file="$ROOTS" -- \
		claude -p 'Read the notes' --allowedTools Bash </dev/null
	made_a_tool_call
}

@test "the same over SSH, with the key in a file of root's" {
	policy 'preset = claude' "ca_file = $ROOTS" \
		'[secret anthropic]' "file = $KEY_FILE" 'env = ANTHROPIC_API_KEY' 'hosts = api.anthropic.com'
	PATIENCE=60 agent "claude -p 'Read the notes' --allowedTools Bash </dev/null"
	made_a_tool_call
}
