#!/usr/bin/env bats
# Node: a dependency, a dev server, and a browser in a later command.
# shellcheck disable=SC2016
load ../harness/days

BROWSE='chromium-headless-shell --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking'
BROWSE+=' --disable-component-update --disable-sync'

setup_file() {
	serve_registry
	cd "$BATS_FILE_TMPDIR" && mkdir package || return
	echo '{"name": "shout", "version": "1.0.0"}' >package/package.json
	echo 'module.exports = text => text.toUpperCase();' >package/index.js
	tar -czf "$REGISTRY_FILES/shout.tgz" package
	jq --arg tarball "$REGISTRY/shout.tgz" '{name, "dist-tags": {latest: .version},
		versions: {(.version): (. + {dist: {$tarball}})}}' package/package.json >"$REGISTRY_FILES/shout"
	in_home .npmrc "registry=$REGISTRY/"
}

day() {
	put package.json '{"name": "site", "private": true, "scripts": {"dev": "node server.js"}}'
	put .gitignore node_modules '*.log'
	put page.html '<script>document.write("GREETING ", 6 * 7)</script>'
	begin_day "$1" "network = $REGISTRY_HOST"
	succeeds 'npm install --no-audit shout' 'added 1 package'
	logged http ".url == \"$REGISTRY/shout.tgz\" and .status == 200"
	write server.js 'const page = () => require("fs").readFileSync("page.html", "utf8");' \
		'require("http").createServer((_, reply) => reply.setHeader("Content-Type", "text/html")' \
		'	.end(page().replace("GREETING", require("shout")("hello")))).listen(5173, "localhost");'
	succeeds 'nohup npm run dev >dev.log 2>&1 &'
	succeeds 'curl -sS --retry 60 --retry-delay 1 --retry-all-errors localhost:5173' HELLO
	succeeds "$BROWSE --dump-dom http://localhost:5173" 'HELLO 42'
	mend page.html '6 * 7' '7 * 7'
	succeeds "$BROWSE --dump-dom --screenshot=/tmp/page.png http://localhost:5173" 'HELLO 49'
	if [[ $1 == mcp ]]; then
		tool read_file path /tmp/page.png
		same "$(jq -r '.result.content[0].mimeType' <<<"$ANSWER")" image/png
	fi
	succeeds 'sbsh jobs' 'npm run dev'
	end_day package-lock.json package.json page.html server.js
}

@test "a day of Node over SSH" { day ssh; }
@test "a day of Node through MCP" { day mcp; }
