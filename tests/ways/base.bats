#!/usr/bin/env bats
# What a session's commands see while the host changes, and the base of their own changes.
load ../harness/lib
load ../harness/editing

setup() {
	restart_sbshd; reset_host 'allow = *' 'writes = keep'
	put docs/guide.md guide
	put src/lines $(seq 40)
	put .gitignore node_modules __pycache__ '*.o'
	commit_workspace -b main
	on_host 'git config user.name Me && git config user.email me@example.org'
}

teardown() { end_clients; }

@test "a directory is renamed, also with ignored and hidden files in it" {
	put src/__pycache__/lines.pyc cache
	put src/.env.production A=secret
	agent 'git mv docs documentation && python3 -c "import os; os.rename(\"src\", \"lib\")" &&
		git add -A && git status --short && find lib -type f | sort'
	gives 'R  docs/guide.md -> documentation/guide.md' 'R  src/lines -> lib/lines' \
		lib/__pycache__/lines.pyc lib/lines
}
