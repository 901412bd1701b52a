#!/usr/bin/env bats
# What a patch holds, and agent-sandbox --patch.
load ../harness/lib
load ../harness/editing

PATCH=/tmp/out.patch
TREE=/usr/local/lib/tree.py

setup() {
	reset_host 'allow = *'
	rm -f "$PATCH"
}

sandbox() { try as agent env -C "$WORKSPACE" agent-sandbox --patch "$PATCH" "$@"; }
patched() { sed -n 's|^diff --git a/.* b/||p' "$PATCH" | xargs; }
tree() { /usr/bin/python3 -IS "$TREE" "$@"; }

@test "after random edits, the patch turns a copy into the tree that the agent saw" {
	local seed line
	install -m 644 "$SOURCE/tests/harness/tree.py" "$TREE"
	for seed in $(seq "${SEEDS:-12}"); do
		reset_workspace
		(cd "$WORKSPACE" && tree edit "base$seed" 60)
		chown -hR agent: "$WORKSPACE"
		((seed % 3)) || commit_workspace
		line="python3 -IS $TREE edit $seed 40 && python3 -IS $TREE list"
		if ((seed % 2)); then
			sandbox -c "$line"
		else
			chown -hR root: "$WORKSPACE"
			try agent-sandbox --dir "$WORKSPACE" --patch "$PATCH" -c "$line"
		fi
		status_is 0
		apply_to_copy "$PATCH" || fail "seed $seed"
		(cd "$COPY" && tree list) | diff - "$OUT" || fail "seed $seed"
		rm "$PATCH"
	done
}

@test "it has what the agent committed, and leaves out .git and what is ignored" {
	put .gitignore '*.log' build/
	put build/tracked old
	put build/cache old
	put old.log old
	commit_workspace
	unconfined 'git add -f build/tracked && git update-index --index-version 4 && git commit -qm Add'
	sandbox -c 'echo new | tee -a notes.txt build/* old.log new.log forced.log >new &&
		git add -Af forced.log new notes.txt && git -c user.name=A -c user.email=a@b commit -qm Work'
	status_is 0
	same "$(patched)" 'build/tracked forced.log new notes.txt'
	err_has "as git's own: .git$"
	err_has 'as ignored: build/cache, new.log, old.log$'
}

@test "it ignores the same files as git" {
	put .gitignore '#c' '\#d' '*.o' '!keep.o' /top 'only/' 'a/**/z' 'in/**' '!in/x' '**/m/n' 'sp\ ' 'tr  ' '[p-q]?'
	put a/.gitignore '!b.o' /here
	commit_workspace
	echo excluded >>"$WORKSPACE/.git/info/exclude"
	sandbox -c 'for d in . a a/b in m only a/m; do mkdir -p $d; for f in \#c \#d b.o keep.o top z x n \
		here "sp " tr p1 excluded; do echo >"$d/$f"; done; done; echo >m/only; git ls-files -o --exclude-standard'
	git apply --numstat "$PATCH" | cut -f 3 | sort | diff - <(sort "$OUT")
}

@test "nothing that the agent has configured runs or counts" {
	commit_workspace
	sandbox -c 'git config diff.external "touch ran"; git config core.fsmonitor "touch ran"
		echo new >.git/info/exclude; echo "* -diff" >.gitattributes; echo "touch ran" >~/.bashrc
		echo text >new'
	same "$(patched)" '.gitattributes new'
	grep -qx +text "$PATCH"
}

@test "a repository that .git only points to is left out too" {
	local pointer
	commit_workspace
	mv "$WORKSPACE/.git" "$WORKSPACE/store"
	for pointer in 'echo gitdir: ./store/ >' "echo gitdir: $WORKSPACE/store >" 'ln -s store'; do
		unconfined "rm -f .git && $pointer .git"
		sandbox -c 'git config core.fsmonitor "touch ran" && rm .git && echo >new'
		status_is 0
		same "$(patched)" new
		err_has "as git's own: .git, store$"
	done
}

@test "what git would refuse is left out, so that the rest applies" {
	sandbox -c 'mkdir -p .GIT sub/.git empty; echo | tee .GIT/a sub/.git/b "git~1" ".git ." >new
		mkfifo fifo; ln -s x .gitmodules'
	same "$(patched)" new
	err_has 'git does not take: .gitmodules, fifo$'
	apply_to_copy "$PATCH"
}

@test "a binary patch applies in a SHA-256 repository, and in reverse" {
	printf '\0old' | as agent tee "$WORKSPACE/data" >/dev/null
	commit_workspace --object-format=sha256
	sandbox -c 'printf new >>data'
	apply_to_copy "$PATCH"
	cmp "$COPY/data" <(printf '\0oldnew')
	git -C "$COPY" apply -R "$PATCH"
	cmp "$COPY/data" "$WORKSPACE/data"
}

@test "a file that cannot be read makes the diff fail, with the rest in it" {
	sandbox -c 'echo | tee closed >open; chmod 0 closed'
	stopped 125 'cannot be read.*: closed$' 'not whole'
	same "$(patched)" open
}

@test "holes and hard links cannot make a diff take long" {
	as agent truncate -s 1T "$WORKSPACE/disk"
	sandbox -c 'rm disk; truncate -s 1T huge; truncate -s 1M small; echo >text'
	stopped 125 'sparse files or hard links: disk, huge$' 'not whole'
	same "$(patched | xargs)" 'small text'
	rm "$WORKSPACE/disk"
	policy 'allow = *' 'writes = discard'
	agent 'truncate -s 100M a b c; sbsh diff --stat'
	status_is 125
	err_has 'hard links: c$'
	agent 'head -c 17M /dev/zero >f10; for n in {11..40}; do ln f10 f$n; done; sbsh diff --stat'
	out_has '^ 15 files changed'
	err_has 'hard links: f25, '
}

@test "--patch saves the changes however the command ends" {
	sandbox -c 'echo >failed; exit 3'
	status_is 3
	same "$(patched)" failed
	sandbox --set timeout=2s -c 'echo >slow; sleep 99'
	status_is 124
	same "$(patched)" slow
	start_client setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" \
		HOME=/home/agent agent-sandbox --patch "$PATCH" -c 'echo >stopped; echo ready; sleep 99'
	kill -TERM "$CLIENT"
	finish
	status_is 143
	same "$(patched)" stopped
	await has_no_session
}

@test "a patch that is saved in the workspace is no part of it" {
	commit_workspace
	PATCH=fix.patch sandbox -c 'git clean -f && echo more >>notes.txt && ls'
	gives notes.txt
	mv "$WORKSPACE/fix.patch" "$PATCH"
	same "$(patched)" notes.txt
	apply_to_copy "$PATCH"
}

@test "--patch fails before the command if the file cannot be written" {
	PATCH=/no/such sandbox -c 'echo ran'
	stopped 125 /no/such
}

@test "an MCP server saves its patch, though its client signals it and kills it at once" {
	local input=$SCRATCH/input fd
	mkfifo "$input"
	exec {fd}<>"$input"
	echo '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
		"params": {"name": "run", "arguments": {"command": "echo >made; echo ready"}}}' | jq -c >&"$fd"
	start_client setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" \
		HOME=/home/agent agent-sandbox --patch "$PATCH" --mcp <"$input"
	kill -INT "$CLIENT"
	kill -TERM "$CLIENT" || true
	kill -KILL "$CLIENT" || true
	await nothing_left
	same "$(patched)" made
}

@test "a killed agent-sandbox leaves no session, mount or file" {
	local before mounts
	before=$(snapshot) mounts=$(</proc/self/mountinfo)
	WAY=sandbox policy 'allow = *' 'writes = keep'
	WAY=sandbox spawn 'echo >new; echo ready; sleep 99'
	kill -KILL "$CLIENT"
	await nothing_left
	same "$(snapshot)" "$before"
	same "$(</proc/self/mountinfo)" "$mounts"
	not compgen -G '/home/agent/.local/state/agent-sandbox/*/kept.*'
}

@test "a diff looks at no directory that was not written to" {
	put untouched/file text
	chmod 0 "$WORKSPACE/untouched"
	sandbox -c 'echo >new'
	gives
	err_is
	same "$(patched)" new
}

@test "in a linked worktree the files and the index take writes" {
	install -d -o agent -g agent /srv/main
	unconfined "rm notes.txt && cd /srv/main && git init -q && echo a >file && git add file &&
		git commit -qm First && git worktree add -q $WORKSPACE"
	sandbox -c 'echo b >>file; git add file; git status --short'
	gives 'M  file'
	same "$(patched)" file
}
