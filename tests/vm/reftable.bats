#!/usr/bin/env bats
# Repositories that keep their refs in a reftable, as git can from 2.45.
load ../harness/lib
load ../harness/editing
load ../harness/handback

# Prints whatever inflates, from any offset of any table.
INFLATE='python3 -c "import glob, zlib
for table in (open(name, \"rb\").read() for name in glob.glob(\".git/reftable/*.ref\")):
	for at in range(len(table)):
		try: print(zlib.decompressobj().decompress(table[at:]) or \"\", end=\"\")
		except zlib.error: pass"'

setup() {
	start_project
	person 'rm -rf .git; git init -qb main --ref-format=reftable; git add -A; git commit -qm First'
}

teardown() { end_clients; }

@test "commits come back as a branch, also from a restored session" {
	local pids
	work 'git tag old; echo 41 >>lines; git commit -qam One'
	mapfile -t pids < <(pgrep -x sbsh-session)
	kill "${pids[@]}"
	await has_no_session
	person 'echo 131 >>docs/guide; git commit -qam Host; git pack-refs --all'
	work 'echo 42 >>lines; git commit -qam Two'
	ctl apply
	status_is 0
	out_has '^branch   sbsh/main$'
	person 'git log --format=%s sbsh/main'
	out_is Two One First
}

@test "so do those on a detached HEAD of a linked worktree with SHA-256" {
	rm -rf /srv/main
	install -d -o other /srv/main
	person 'rm -rf .git ./*; git init -qb main --ref-format=reftable --object-format=sha256 /srv/main
		cd /srv/main; seq 9 >lines; git add -A; git commit -qm First; git worktree add -qb side "$OLDPWD"'
	work 'echo 10 >>lines; git commit -qam Ten; git checkout -q --detach; echo 11 >>lines; git commit -qam Eleven'
	ctl apply
	gives 'applied  lines' 'branch   sbsh/detached' 'branch   sbsh/side'
	person 'git log -1 --format=%s sbsh/side; git log -1 --format=%s sbsh/detached'
	out_is Ten Eleven
}

@test "the agent's commits keep their ancestors when the host prunes those, in a linked worktree too" {
	local layout
	for layout in plain linked; do
		rm -rf /srv/main
		install -d -o other /srv/main
		[[ $layout == plain ]] || person 'rm -rf .git ./*; git init -qb main --ref-format=reftable /srv/main
			cd /srv/main; seq 9 >lines; git add -A; git commit -qm First; git worktree add -qb side "$OLDPWD"'
		person 'git checkout -qB side; echo >second; git add -A; git commit -qm Second'
		work 'echo agent >>lines; git commit -qam Agent'
		work 'sbsh diff'
		person 'git rm -q second; git commit -q --amend --allow-empty -m Amended
			git reflog expire --expire=now --all; git gc -q --prune=now'
		ctl apply
		status_is 0
		person 'git fsck --no-dangling; git log --format=%s sbsh/side'
		out_is Agent Second First
		ctl reset
	done
}

@test "sbsh sync fails, and leaves the agent's commits as they are" {
	work 'echo 41 >>lines; git commit -qam One'
	person 'echo 131 >>docs/guide; git commit -qam Host'
	WAY=su agent 'sbsh sync'
	stopped 125 'keeps its refs in a reftable'
	work 'git log --format=%s; git status --short'
	out_is One First
}

@test "a reflog is shown whole, unless its table has a credential" {
	local format writes
	for format in sha1 sha256; do
		for writes in none keep; do
			policy 'allow = *' "writes = $writes" 'max_sessions = 100'
			export SBSH_SESSION=logs-$format
			person "rm -rf .git; git init -qb main --ref-format=reftable --object-format=$format
				git add -A; git commit -qm First"
			work 'git reflog --format=%gs'
			out_is 'commit (initial): First'
			person 'git update-ref -m "pull https://me:TOKEN@git.test/a: Merge" refs/heads/other HEAD'
			person "$INFLATE"
			out_has TOKEN
			work "git log --format=%s other; git reflog --all; $INFLATE"
			out_has '^First$'
			out_lacks TOKEN
		done
	done
}
