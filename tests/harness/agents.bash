# shellcheck shell=bash disable=SC2016,SC2034
# The real Claude Code and Codex, a project to mend, and the scripted model of model.py. Both agents
# are installed under the account's home, as their installers leave them. Load it after lib, network
# and editing.

PATCH=/home/agent/work.patch
OWN_LOG=/home/agent/.local/state/agent-sandbox/audit.log
CLAUDE=/home/agent/.local/bin/claude
CHECK='python3 test_calc.py'
MEND="sed -i 's/a - b/a + b/' calc.py"

# install_claude ACCOUNT: a mount, since a copy would take memory.
install_claude() {
	local version=/home/$1/.local/share/claude/versions/1
	as "$1" install -D /dev/null "$version"
	mount --bind "$BUILD"/npm/claude/node_modules/@anthropic-ai/claude-code-linux-*/claude "$version"
	as "$1" mkdir -p "/home/$1/.local/bin"
	ln -s "$version" "/home/$1/.local/bin/claude"
}

install_codex() {
	local top=/home/agent/.npm-global
	as agent mkdir -p "$top"/{bin,lib/node_modules}
	cp -r "$BUILD/npm/codex/node_modules/@openai" "$top/lib/node_modules"
	ln -s ../lib/node_modules/@openai/codex/bin/codex.js "$top/bin/codex"
}

setup_file() {
	NAMES=(api.openai.com "${NAMES[@]}")
	prepare_network
	daemon "$SOURCE/tests/harness/model.py" "$SERVICE"
	[[ ! -d $BUILD/npm/claude/node_modules ]] || install_claude agent
	[[ ! -d $BUILD/npm/codex/node_modules ]] || install_codex
	await is_listening -t src 127.0.0.1:8080
}

start_calculator() {
	reset_host
	rm -f "$PATCH" "$SERVICE"/{calls.jsonl,seen.json}
	put calc.py 'def add(a, b):' '    return a - b'
	# Python's cache misses an edit that keeps a file's size and its second.
	touch -d yesterday "$WORKSPACE/calc.py"
	put test_calc.py 'from calc import add' 'assert add(2, 2) == 4' 'print("passed")'
	put .gitignore __pycache__
	put docs/guide.txt 'Add numbers.'
	commit_workspace
	BEFORE=$(snapshot)
}

needs_agent() {
	[[ -d $BUILD/npm/$1/node_modules ]] || skip "$(<"$BUILD/npm/$1/missing")"
}

use_own_log() {
	LOG=$OWN_LOG
	mark_log
}

# model_calls TOOL KEY VALUE...: the model's next call.
model_calls() {
	jq -nc --arg name "$1" '{$name, input: ($ARGS.positional | [range(0; length; 2) as $i |
		{(.[$i]): .[$i + 1]}] | add)}' --args "${@:2}" >>"$SERVICE/calls.jsonl"
}

claude_runs() {
	local line
	for line; do model_calls Bash command "$line"; done
}

# Past yield_time_ms, Codex would answer before the command has ended.
codex_runs() {
	jq -nc '$ARGS.positional[] | {name: "exec_command", input: {cmd: ., yield_time_ms: 30000}}' \
		--args "$@" >>"$SERVICE/calls.jsonl"
}

seen() { jq -r "$1" "$SERVICE/seen.json"; }

# model_saw REGEX...: the result of each call, in order.
model_saw() {
	local number=0 regex
	for regex; do
		[[ $(seen ".results[$number]") =~ $regex ]] ||
			fail "result $number lacks $regex: $(seen .results)" || return
		number=$((number + 1))
	done
}
