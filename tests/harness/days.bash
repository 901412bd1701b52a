# shellcheck shell=bash disable=SC2034,SC2154
# A scripted agent works on someone else's project, a command at a time. $TRANSPORT is ssh or mcp.

load ../harness/lib
load ../harness/editing
load ../harness/handback

REGISTRY_FILES=/run/test/registry
REGISTRY_HOST=registry.test:4873
REGISTRY=http://$REGISTRY_HOST
PATIENCE=$((4 * PATIENCE)) # Compilers are slow on a busy machine.

serve_registry() {
	mkdir -p "$REGISTRY_FILES"
	echo '127.0.0.1 registry.test' >>/etc/hosts
	daemon /usr/bin/python3 -m http.server --bind 127.0.0.1 --directory "$REGISTRY_FILES" 4873
	await is_listening -t src 127.0.0.1:4873
}

setup() {
	reset_workspace
	mark_log
}

teardown() {
	[[ ! ${MCP_PID-} ]] || kill "$MCP_PID"
	sbshctl reset --user agent || true
	await has_no_session
}

# begin_day TRANSPORT POLICY_LINE...: commits what `put` has made, as the person's project.
begin_day() {
	TRANSPORT=$1
	policy 'preset = dev' "${@:2}"
	chown -R "$PERSON": "$WORKSPACE"
	person 'git init -qb main; git add -A; git commit -qm First'
	BEFORE=$(project_state)
	[[ $TRANSPORT == ssh ]] || open_mcp
}

open_mcp() {
	coproc MCP { exec ssh -o ControlPath=none agent@localhost sbsh mcp 3>&- 4>&-; }
	request initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "day", "version": "1"}}'
	echo '{"jsonrpc": "2.0", "method": "notifications/initialized"}' >&"${MCP[1]}"
}

# request METHOD PARAMS: leaves the answer in $ANSWER.
request() {
	jq -nc --arg method "$1" --argjson params "$2" --argjson id $((++request_id)) \
		'{jsonrpc: "2.0", $id, $method, $params}' >"$SCRATCH/request"
	printf '%s\n' "$(<"$SCRATCH/request")" >&"${MCP[1]}"
	read -r -t $((2 * PATIENCE)) -u "${MCP[0]}" ANSWER
}

text_of_answer() { jq -j '.result.content[].text // empty' <<<"$ANSWER" && jq -e '.result | . and (.isError | not)' <<<"$ANSWER" >/dev/null; }

# tool NAME KEY VALUE...: tries the call.
tool() {
	request tools/call "$(jq -nc --arg name "$1" '{$name, arguments: ($ARGS.positional |
		[range(0; length; 2) as $i | {(.[$i]): .[$i + 1]}] | add)}' --args -- "${@:2}")"
	try text_of_answer
	tried="MCP: $*"
}

# Leaves both streams in $OUT, as MCP does.
run_line() {
	if [[ $TRANSPORT == mcp ]]; then tool run command "$1"; else agent "$1" && cat "$ERR" >>"$OUT"; fi
}

prints() {
	local regex
	for regex; do out_has "$regex" || return; done
}

# succeeds LINE REGEX..., fails LINE REGEX...
succeeds() { run_line "$1" && status_is 0 && prints "${@:2}"; }
fails() { run_line "$1" && not test "$status" = 0 && prints "${@:2}"; }

# write PATH LINE...
write() {
	local content
	printf -v content '%s\n' "${@:2}"
	if [[ $TRANSPORT == mcp ]]; then tool write_file path "$1" content "$content"; else agent "cat >$1" <<<"${content%?}"; fi
	status_is 0
}

# mend PATH OLD NEW
mend() {
	if [[ $TRANSPORT == mcp ]]; then
		tool edit_file path "$1" old_string "$2" new_string "$3"
	else
		agent "text=\$(<$1) && echo \"\${text/${2@Q}/${3@Q}}\" >$1"
	fi
	status_is 0
}

# end_day PATH...: the agent commits just these files, and `sbshctl apply` brings them back.
end_day() {
	succeeds 'git add -A && git commit -qm "The work of a day" && git status --short'
	same "$(records refuse)$(records exec 'select(.allowed | not)')" ''
	same "$(project_state)" "$BEFORE"
	try sbshctl apply --user agent
	status_is 0
	person 'git log --format=%s sbsh/main; git diff --name-only main sbsh/main'
	gives 'The work of a day' First "$@"
	person 'git add -A --force; git diff --cached --quiet sbsh/main'
}
