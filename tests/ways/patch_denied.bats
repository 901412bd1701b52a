#!/usr/bin/env bats
# What the policy keeps out of patches.
load ../harness/lib
load ../harness/editing

setup() { reset_host 'allow = *' 'writes = discard'; }

# patches LINE PATH...: after the line, the patch applies, and has just these paths.
patches() {
	agent "$1; sbsh diff"
	status_is 0
	apply_to_copy "$OUT"
	same "$(git -C "$COPY" apply --allow-empty --numstat "$OUT" | cut -f3 | xargs)" "${*:2}"
}

@test "paths that Claude Code's settings deny editing are left out, with a line that says so" {
	local edit='for f in ci/run a/yarn.lock a/new.sql etc/hosts notes.txt; do echo x >>$f; done; rm -r old'
	for path in ci/run a/yarn.lock etc/hosts old/file; do put "$path" text; done
	patches "$edit" a/new.sql a/yarn.lock ci/run etc/hosts notes.txt old/file
	cat >/etc/sbsh/claude.json <<-END
		{"permissions": {"deny": ["Edit(./ci/**)", "Write(*.sql)"], "ask": ["MultiEdit(yarn.lock)"]},
		 "sandbox": {"filesystem": {"denyWrite": ["$WORKSPACE/etc"]}}}
	END
	policy 'allow = *' 'writes = discard' 'claude_settings = /etc/sbsh/claude.json' 'deny = Edit(/old/)'
	patches "$edit" notes.txt
	err_is 'sbsh: left out of the patch, as the policy denies editing them: a/new.sql, a/yarn.lock, ci/run, etc/hosts, old/file'
	agent 'cat ci/run; sbsh help'
	out_has '^text$'
	out_has 'ci/\*\*'
}

@test "a move, a symlink or a file in a directory's place is no way round" {
	put conf/locked text
	put conf/free other
	ln -s notes.txt "$WORKSPACE/LINK.md"
	policy 'allow = *' 'writes = discard' 'deny = Edit(conf/locked), Edit(LINK.md)'
	patches 'mv conf/locked moved' moved
	patches 'mv -f conf/free conf/locked' conf/free
	patches 'rm -r conf; ln -s /tmp conf' conf/free
	patches 'echo x >>LINK.md'
	err_has 'denies editing them: notes.txt$'
}

@test "nor is a symlink on the way to a denied path, made or removed" {
	put real/locked text
	ln -s real "$WORKSPACE/conf"
	policy 'allow = *' 'writes = discard' \
		'deny = Edit(.claude/settings.json), Edit(**/ci/**), Edit(conf/locked), Edit(*.lock)'
	patches 'mkdir own; echo x >own/settings.json; for l in .claude ci free real/ci; do ln -s own $l; done' \
		free own/settings.json
	err_has 'denies editing them: .claude, ci, real/ci$'
	patches 'rm conf; mkdir conf; echo x >conf/other'
	err_has 'denies editing them: conf$'
}

@test "a deny of every edit, or of what holds the workspace, leaves an empty patch" {
	local rule
	for rule in Edit 'Write(//srv/**)' "Edit(/$WORKSPACE)"; do
		policy 'allow = *' 'writes = discard' "deny = $rule"
		patches 'echo x >>notes.txt'
		err_has 'denies editing them: notes.txt$'
	done
}

@test "sbshctl diff and --patch leave them out too" {
	policy 'allow = *' 'writes = keep' 'deny = Edit(notes.txt)'
	if [[ $WAY == sandbox ]]; then
		unconfined "agent-sandbox --patch /home/agent/fix.patch -c 'echo x | tee new >notes.txt' &&
			cat /home/agent/fix.patch"
	else
		agent 'echo x | tee new >notes.txt'
		try sbshctl diff --user agent
	fi
	status_is 0
	out_has '^\+\+\+ b/new'
	out_lacks notes
	err_has 'denies editing them: notes.txt$'
	agent 'sbsh reset'
}

@test "no patch overwrites or deletes a file that the default hides" {
	put apps/api/.env.production KEY=secret
	put apps/api/main.c code
	put certs/server.pem "$(openssl genpkey -algorithm ed25519)"
	patches 'echo own | tee apps/api/.env.production certs/server.pem >.env.example' .env.example
	err_has 'hidden by the policy: apps/api/.env.production, certs/server.pem$'
	patches 'rm -r apps certs' apps/api/main.c
}
