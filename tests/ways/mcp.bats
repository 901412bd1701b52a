#!/usr/bin/env bats
# The MCP server, spoken to by hand.
# shellcheck disable=SC2016
load ../harness/lib

connect() {
	rm -f "$SCRATCH/requests"
	mkfifo "$SCRATCH/requests"
	ANSWERS=$SCRATCH/answers
	: >"$ANSWERS"
	send 'sbsh mcp' <"$SCRATCH/requests" >"$ANSWERS" 3>&- 4>&- &
	SERVER=$!
	exec 7>"$SCRATCH/requests"
	id=0
}

disconnect() {
	exec 7>&-
	wait "$SERVER"
}

# ask METHOD PARAMS: sends a request, whose id is $id.
ask() { printf '{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}\n' $((++id)) "$1" "$2" >&7; }
start_tool() { ask tools/call "{\"name\":\"$1\",\"arguments\":$2}"; }

# answer ID [JQ_FILTER]: waits for it, and prints it.
answer() {
	await jq -es "any(.id == $1)" "$ANSWERS"
	jq -cj "select(.id == $1) | ${2:-.}" "$ANSWERS" 2>/dev/null
}

# tool NAME ARGUMENTS: leaves the text in $OUT, and 1 in $status for an error.
tool() {
	start_tool "$@"
	try answer "$id" '.result.content[0].text'
	status=$(answer "$id" 'if .result.isError == false then 0 else 1 end')
}

@test "the server agrees on a version, and its tools carry sbsh help" {
	policy 'allow = @default, frobnicate'
	connect
	ask initialize '{"protocolVersion":"2025-06-18","capabilities":{}}'
	ask initialize '{"protocolVersion":"1999-01-01"}'
	ask tools/list '{}'
	disconnect
	same "$(answer 1 .result.protocolVersion) $(answer 2 .result.protocolVersion)" '2025-06-18 2025-11-25'
	same "$(answer 3 '[.result.tools[].name]')" '["run","read_file","write_file","edit_file","diff"]'
	same "$(answer 3 '.result.tools[0].description | contains("frobnicate")')" true
}

@test "each call is a confined, recorded command under the policy" {
	put .env TOKEN=1
	connect
	tool run '{"command":"head -n 1 notes.txt; echo oops >&2; exit 3"}'
	status_is 1
	same "$(<"$OUT")" $'alpha\n[standard error]\noops\n[exit status 3]'
	logged exec '.argv == ["head", "-n", "1", "notes.txt"]'
	tool run '{"command":"rm notes.txt"}'
	out_has 'refused: rm'
	logged refuse '.command == "rm notes.txt"'
	tool read_file '{"path":".env"}'
	out_has 'No such file'
	tool write_file '{"path":"new.txt","content":"x"}'
	status_is 1
	out_has 'writes'
	disconnect
	not test -e "$WORKSPACE/new.txt"
}

@test "files are read, written and edited in memory, and come back as a patch" {
	policy 'allow = @default, mkdir' 'writes = keep'
	connect
	tool read_file '{"path":"notes.txt","offset":2,"limit":1}'
	gives beta '[sbsh: the file goes on; read it with offset 3]'
	tool read_file '{"path":"notes.txt","offset":3.0}'
	gives gamma
	tool read_file '{"path":"notes.txt","offset":1.5}'
	out_has 'whole number'
	tool write_file '{"path":"-new dir/$(id) é","content":"one\n"}'
	status_is 0
	logged output '.data == "one\n"'
	tool edit_file '{"path":"notes.txt","old_string":"a\n","new_string":"x"}'
	out_has 'more than once'
	for word in alpha beta gamma; do
		start_tool edit_file "{\"path\":\"notes.txt\",\"old_string\":\"$word\",\"new_string\":\"${word^^}\"}"
	done
	same "$(for each in 0 1 2; do answer $((id - each)) .result.isError; done)" falsefalsefalse
	tool diff '{}'
	cp "$OUT" "$SCRATCH/patch"
	tool run '{"command":"sbsh reset"}'
	disconnect
	same "$(xargs <"$WORKSPACE/notes.txt")" 'alpha beta gamma'
	env -C "$WORKSPACE" git apply "$SCRATCH/patch"
	same "$(cat "$WORKSPACE/notes.txt" "$WORKSPACE/-new dir/\$(id) é" | xargs)" 'ALPHA BETA GAMMA one'
}

@test "a write that fails leaves the old file whole, and one that works keeps modes and symlinks" {
	local large
	large=$(head -c 100000 /dev/zero | tr '\0' x)
	policy 'allow = *' 'deny = tee /srv/*/locked' 'writes = keep' 'tmp_size = 256K'
	connect
	tool run '{"command":"chmod 750 notes.txt; ln -s notes.txt link; yes >/tmp/full; truncate -s -20K /tmp/full"}'
	tool write_file "{\"path\":\"notes.txt\",\"content\":\"$large\"}"
	out_has 'No space left'
	tool edit_file "{\"path\":\"$WORKSPACE/link\",\"old_string\":\"beta\",\"new_string\":\"$large\"}"
	out_has 'No space left'
	tool run '{"command":"printf half | sbsh write 8 tee notes.txt >/dev/null 2>&1; cat notes.txt; ls -A"}'
	gives alpha beta gamma link notes.txt
	tool write_file "{\"path\":\"$WORKSPACE/locked\",\"content\":\"x\"}"
	out_has refused
	tool write_file "{\"path\":\"$WORKSPACE/link\",\"content\":\"new\\n\"}"
	tool run '{"command":"cat notes.txt; stat -c %A link notes.txt; ls -A; sbsh reset"}'
	gives new lrwxrwxrwx -rwxr-x--- link notes.txt
	disconnect
}

@test "writing needs a rule for tee, with the gate and without" {
	local mode
	for mode in enforce untraced; do
		policy 'allow = cat' 'writes = discard' "mode = $mode"
		connect
		tool write_file '{"path":"notes.txt","content":"x"}'
		out_has 'refused: .*tee'
		disconnect
	done
}

@test "long output is cut with a note, and bytes that are not text are replaced" {
	connect
	tool run '{"command":"seq 1000000; printf \"\\377\\0\""}'
	status_is 0
	out_has '^1$'
	out_has '^\[sbsh: 6858898 bytes cut here'
	out_has '^1000000$'
	out_has $'\xef\xbf\xbd'
	tool read_file '{"path":"/dev/zero"}'
	out_has '8 MiB'
	disconnect
}

@test "a call can time out or be cancelled, while others go on" {
	connect
	start_tool run '{"command":"sleep 601"}'
	logged exec '.argv == ["sleep", "601"]'
	tool run '{"command":"trap \"\" TERM; sleep 602","timeout":0.2}'
	out_has 'exit status 124'
	echo '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}' >&7
	disconnect
	await nothing_left
	same "$(jq .id "$ANSWERS")" 2
	same "$(records end .id | wc -l)" "$(records start .id | wc -l)"
}

@test "a file that the host makes while one call runs is hidden from the next" {
	put dir/plain text
	policy 'allow = *' 'writes = keep' 'hide = *.pem, dir/*.pem'
	connect
	start_tool run '{"command":"cd dir; sleep 601"}'
	logged exec '.argv == ["sleep", "601"]'
	put new.pem secret
	put dir/new.pem secret
	tool run '{"command":"echo $(ls . dir; cat {.,dir}/new.pem 2>/dev/null; sbsh diff 2>/dev/null)"}'
	out_has '^\.: dir notes.txt dir: plain$'
	echo '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}' >&7
	disconnect
}

@test "bad messages get errors, and the server goes on" {
	connect
	printf '%s\r\n' '{"jsonrpc":' '[]' '' '{"jsonrpc":"2.0","id":"x"}' '{"jsonrpc":"2.0","method":"nothing"}' >&7
	{ head -c 17000000 /dev/zero && echo; } >&7
	ask nothing '{}'
	ask tools/call '{"name":"nothing"}'
	tool run '{"command":"ls\u0000"}'
	out_has 'without NUL'
	tool run '{"command":"ls","timout":1}'
	out_has 'takes only: `command` `timeout`'
	ask ping null
	disconnect
	same "$(jq -sc 'map(.error.code // empty)' "$ANSWERS")" '[-32700,-32600,-32600,-32600,-32601,-32602]'
	same "$(answer "$id" .result)" '{}'
	same "$(records start)" ''
}

@test "killing the server ends its commands" {
	find_entry -o ControlPath=none
	start_client sh -c 'echo ready; exec "$@"' sh "${ENTRY[@]}" 'sbsh mcp' <<<'
		{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"command":"sleep 600"}}}'
	logged exec '.argv == ["sleep", "600"]'
	kill -KILL "$(if [[ $WAY == su ]]; then pgrep -P "$CLIENT"; else echo "$CLIENT"; fi)"
	logged end '.why == "hang-up"'
	await nothing_left
}

@test "a signal ends the server while nobody reads its answers" {
	only sandbox "the ways share the server"
	mkfifo "$SCRATCH/unread"
	jq -cn '{jsonrpc: "2.0", id: ("x" * 2000000), method: "ping"}' >"$SCRATCH/ping"
	find_entry
	"${ENTRY[@]}" 'sbsh mcp' <"$SCRATCH/ping" 1<>"$SCRATCH/unread" 3>&- 4>&- &
	clients+=($!)
	read -r -n 1 -t "$PATIENCE" <>"$SCRATCH/unread"
	kill $!
	await is_gone $!
}

@test "the server works with few descriptors" {
	only sandbox "the ways share the server"
	find_entry
	try timeout -s KILL "$PATIENCE" prlimit --nofile=64 "${ENTRY[@]}" 'sbsh mcp' <<<'
		{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run","arguments":{"command":"ls"}}}'
	status_is 0
	out_has notes.txt
}

@test "read_file returns an image as an image, by its bytes and not its name" {
	local -A starts=([png]='\x89PNG\r\n\x1a\n' [jpeg]='\xff\xd8\xff\xe0' [gif]=GIF89a [webp]='RIFF\x10\0\0\0WEBP')
	for type in "${!starts[@]}"; do
		{ printf '%b\0' "${starts[$type]}" && head -c 100000 /dev/urandom; } >"$WORKSPACE/$type.txt"
	done
	put words.gif 'GIF89a is a format'
	printf 'RIFF\x10\0\0\0WAVE' >"$WORKSPACE/sound.webp"
	cp "$WORKSPACE/png.txt" "$WORKSPACE/large.png"
	truncate -s $((7 * 1024 * 1024 + 1)) "$WORKSPACE/large.png"
	connect
	for type in "${!starts[@]}"; do
		start_tool read_file "{\"path\":\"$type.txt\"}"
		same "$(answer "$id" '.result | del(.content[0].data)')" \
			"{\"content\":[{\"type\":\"image\",\"mimeType\":\"image/$type\"}],\"isError\":false}"
		answer "$id" '.result.content[0].data' | base64 -d | cmp - "$WORKSPACE/$type.txt"
	done
	tool read_file '{"path":"words.gif"}'
	gives 'GIF89a is a format'
	tool read_file '{"path":"sound.webp"}'
	out_has 'the file is binary'
	tool read_file '{"path":"large.png"}'
	status_is 1
	out_has 'limit of 7 MiB'
	disconnect
}

# meta VERSION: the member of params that makes a request stateless.
meta() {
	printf '"_meta":{"io.modelcontextprotocol/protocolVersion":%s,"io.modelcontextprotocol/clientCapabilities":{}}' "$1"
}

@test "the revision 2026-07-28 needs no handshake, and older results stay as they were" {
	local call='"name":"run","arguments":{"command":"echo hi"}' now
	local content='"content":[{"type":"text","text":"hi\n"}],"isError":false'
	now=$(meta '"2026-07-28"')
	connect
	ask tools/call "{$call,$now}"
	ask server/discover "{$now}"
	ask tools/list "{$now}"
	ask initialize '{"protocolVersion":"2026-07-28"}'
	ask tools/call "{$call,\"_meta\":{\"progressToken\":1}}"
	ask tools/list '{}'
	disconnect
	same "$(answer 1 '.result | del(._meta)')" "{$content,\"resultType\":\"complete\"}"
	same "$(answer 2 '.result | [.supportedVersions, .capabilities]')" \
		'[["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"],{"tools":{}}]'
	for each in 2 3; do
		same "$(answer $each '.result | [.resultType, .ttlMs, .cacheScope]')" '["complete",0,"private"]'
	done
	for each in 1 2 3; do
		same "$(answer $each '.result._meta["io.modelcontextprotocol/serverInfo"].name')" sbsh
	done
	same "$(answer 4 '.result | [.protocolVersion, keys]')" \
		'["2025-11-25",["capabilities","protocolVersion","serverInfo"]]'
	same "$(answer 5 .result)" "{$content}"
	same "$(answer 6 '.result | keys')" '["tools"]'
}

@test "a stateless request with an unknown version or an incomplete _meta runs nothing" {
	local call='"name":"run","arguments":{"command":"echo hi"}'
	connect
	ask tools/call "{$call,$(meta '"2031-01-01"')}"
	ask tools/call "{$call,$(meta 7)}"
	ask tools/call "{$call,\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"2026-07-28\"}}"
	ask tools/call "{$call,\"_meta\":{\"io.modelcontextprotocol/clientCapabilities\":{}}}"
	ask server/discover '{}'
	ask ping "{$(meta '"2026-07-28"')}"
	disconnect
	same "$(jq -cs 'map(.error.code)' "$ANSWERS")" '[-32022,-32602,-32602,-32602,-32602,-32601]'
	same "$(answer 1 '.error.data | [.requested, .supported[0]]')" '["2031-01-01","2026-07-28"]'
	same "$(records start)" ''
}
