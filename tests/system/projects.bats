#!/usr/bin/env bats
# A scripted agent mends a person's project over SSH, under the preset dev, and root applies that.
load ../harness/lib
load ../harness/editing

setup() {
	restart_sbshd
	reset_host 'preset = dev'
}

needs() { [[ -x /usr/bin/$1 ]] || skip "$1 is not installed"; }

# mend FILE TEST_LINE: FILE subtracts where it should add.
mend() {
	local before
	commit_workspace -b main
	chown -R other: "$WORKSPACE"
	before=$(snapshot)
	agent "git status --short && grep -n 'a - b' $1"
	status_is 0
	agent "$2 2>&1"
	not status_is 0 2>/dev/null
	out_has '2 \+ 3 is not 5'
	agent "sed -i 's/a - b/a + b/' $1"
	gives
	agent "$2"
	status_is 0
	agent 'git commit -qam Mend && sbsh diff'
	status_is 0
	cp "$OUT" "$SCRATCH/patch"
	same "$(snapshot)" "$before"
	same "$(git apply --numstat "$SCRATCH/patch")" $'1\t1\t'"$1"
	as other git -C "$WORKSPACE" apply --check <"$SCRATCH/patch"
	try sbshctl apply --user agent
	out_has "^applied  $1\$"
	grep -q 'a + b' "$WORKSPACE/$1"
	try as other env -C "$WORKSPACE" bash -ec 'git diff --exit-code sbsh/main; git log --format=%s sbsh/main'
	gives Mend First
	try as other env -C "$WORKSPACE" PATH=/usr/bin:/bin bash -c "$2"
	status_is 0
	same "$(records refuse)$(records exec 'select(.allowed | not)')" ''
}

@test "Python" {
	needs pytest
	put calc.py 'def add(a, b):' '    return a - b'
	# Python's cache misses an edit that keeps a file's size and its second.
	touch -d yesterday "$WORKSPACE/calc.py"
	put test_calc.py 'from calc import add' 'def test_add():' '    assert add(2, 3) == 5, "2 + 3 is not 5"'
	mend calc.py 'python3 -m pytest -q'
}

@test "Node" {
	needs npm
	put package.json '{ "name": "calc", "scripts": { "test": "check" } }'
	put .gitignore node_modules
	put calc.js 'exports.add = (a, b) => a - b;'
	put node_modules/.bin/check '#!/usr/bin/env node' \
		'require("assert").equal(require("../../calc").add(2, 3), 5, "2 + 3 is not 5");'
	chmod +x "$WORKSPACE/node_modules/.bin/check"
	mend calc.js 'npm test'
}

@test "Go" {
	needs go
	put go.mod 'module calc' 'go 1.19'
	put calc.go 'package main' 'func add(a, b int) int { return a - b }' \
		'func main() { if add(2, 3) != 5 { panic("2 + 3 is not 5") } }'
	mend calc.go 'go run .'
}

@test "C" {
	put .gitignore check
	put Makefile 'check: check.c calc.c'
	put calc.c 'int add(int a, int b) { return a - b; }'
	put check.c '#include <err.h>' 'int add(int, int);' \
		'int main(void) { if (add(2, 3) != 5) errx(1, "2 + 3 is not 5"); }'
	mend calc.c 'make -s && ./check'
}

@test "toolchains under the home are found, and no more of it" {
	local version dir
	for version in v9.0.0 v22.1.0; do
		dir=/home/agent/.nvm/versions/node/$version
		as agent install -D -m 755 /dev/null "$dir/bin/node"
		printf '#!/bin/sh\necho %s\n' "$version" >"$dir/bin/node"
	done
	as agent mkdir -p /home/agent/go/pkg/mod
	as agent touch /home/agent/.nvm/private
	agent 'node; echo "$GOMODCACHE"; ls -A /home/agent /home/agent/.nvm'
	gives v22.1.0 /home/agent/go/pkg/mod /home/agent: .nvm go '' /home/agent/.nvm: versions
	try as agent env -C "$WORKSPACE" PATH="${dir%/*}/v9.0.0/bin:$PATH" agent-sandbox -c node
	rm -r /home/agent/{.nvm,go}
	gives v9.0.0
}
