#!/usr/bin/env bats
# The MCP server, used by the official TypeScript SDK's client.
load ../harness/lib

SDK=$BUILD/npm/mcp-sdk

setup() {
	[[ -d $SDK/node_modules ]] || skip "$(<"$SDK/missing")"
	reset_host 'allow = @default' 'writes = keep'
}

works_through() {
	try env NODE_PATH="$SDK/node_modules" node "$SOURCE/tests/harness/mcp-client.cjs" "$@"
	gives 'sbsh: run read_file write_file edit_file diff' 'aborted' '+BETA' 'refused'
}

@test "the SDK's client works over SSH" {
	works_through ssh agent@localhost sbsh mcp
	logged exec '.argv == ["tee", "notes.txt"]'
}

@test "the SDK's client works with agent-sandbox --mcp, which then saves the patch" {
	works_through setpriv --reuid agent --regid agent --init-groups env HOME=/home/agent \
		agent-sandbox --dir "$WORKSPACE" --patch /home/agent/work.patch --mcp
	await grep -qx +BETA /home/agent/work.patch
	grep -qx beta "$WORKSPACE/notes.txt"
}

@test "the second SDK's client chooses 2026-07-28, and takes the largest image" {
	local sdk=$BUILD/npm/mcp-client
	[[ -d $sdk/node_modules ]] || skip "$(<"$sdk/missing")"
	printf '\x89PNG\r\n\x1a\n' >"$WORKSPACE/largest.png"
	truncate -s 7M "$WORKSPACE/largest.png"
	try env NODE_PATH="$sdk/node_modules" node "$SOURCE/tests/harness/mcp-stateless-client.cjs" \
		ssh agent@localhost sbsh mcp
	gives 2026-07-28 'sbsh: run read_file write_file edit_file diff' aborted \
		'image image/png 7340032' alpha
}
