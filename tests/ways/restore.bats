#!/usr/bin/env bats
# What saved work holds, and what comes back from it once the session's memory has gone.
load ../harness/lib
load ../harness/editing

TREE=/usr/local/lib/tree.py
SAVED=/var/lib/sbsh/sessions
GIT='git -c user.name=A -c user.email=a@b'
STATE='git status --short --branch; git for-each-ref; git stash list; git ls-files -s; git diff; git fsck --no-dangling'

setup() {
	only su "sbshd's sessions are the same through ssh"
	reset_host 'allow = *' 'writes = keep'
	restart_sbshd
}

forget() {
	local pids
	mapfile -t pids < <(pgrep -x sbsh-session)
	kill "${pids[@]}"
	await has_no_session
}

# survives LINE: it prints the same after the session has been restored.
survives() {
	agent "set -e; $1"
	status_is 0
	cp "$OUT" "$SCRATCH/before"
	forget
	agent "set -e; $1"
	status_is 0
	diff "$SCRATCH/before" "$OUT"
}

@test "random edits come back, time after time, with the same patch" {
	local seed
	[[ $BACKEND != docker ]] || skip "not for this way: the image has no Python"
	install -m 644 "$SOURCE/tests/harness/tree.py" "$TREE"
	(cd "$WORKSPACE" && /usr/bin/python3 -IS "$TREE" edit base 60)
	chown -hR agent: "$WORKSPACE"
	commit_workspace
	for seed in $(seq "${SEEDS:-4}"); do
		agent "python3 -IS $TREE edit $seed 30"
		status_is 0
		survives "python3 -IS $TREE list; sbsh diff"
	done
}

@test "commits, branches, tags, the stash, HEAD, the index and a merge under way come back" {
	put other old
	commit_workspace
	agent "set -e; git checkout -qb one; echo 1 >notes.txt; $GIT commit -qam One; git tag v1
		git checkout -qb two HEAD~; echo stashed >other; $GIT stash -q; git gc -q
		echo 2 >notes.txt; $GIT commit -qam Two; ! $GIT merge one
		echo staged >other; git add other; echo unstaged >>other"
	status_is 0
	survives "$STATE; cat .git/MERGE_HEAD; git show stash:other"
	out_has '^UU notes.txt'
}

@test "they come back as they were though the host has committed and repacked meanwhile" {
	put other old
	commit_workspace
	agent "echo agent >notes.txt; $GIT commit -qam Agent; $STATE; cat other; ls"
	cp "$OUT" "$SCRATCH/before"
	forget
	on_host 'echo host | tee other >new; git add -A; git commit -qm Host; git gc -q'
	agent "$STATE; cat other; ls"
	diff "$SCRATCH/before" "$OUT"
	agent 'sbsh diff --stat'
	gives ' notes.txt | +1 -3' ' 1 file changed, 1 insertion(+), 3 deletions(-)'
}

@test "so do those of a submodule, a nested repository and one that the agent has made" {
	rm -rf /srv/library
	install -d -o agent -g agent /srv/library
	commit_workspace
	on_host '(cd /srv/library && git init -q && echo old >file && git add -A && git commit -qm First) &&
		git -c protocol.file.allow=always submodule -q add /srv/library lib && git commit -qm Lib &&
		git clone -q /srv/library nested'
	agent "set -e; git init -q made; git init -q empty
		for dir in lib nested made; do echo new >\$dir/file; git -C \$dir add file; $GIT -C \$dir commit -qm New; done
		git -C made gc -q; git add lib"
	status_is 0
	survives "for dir in . lib nested made empty; do (cd \$dir; git rev-parse --show-toplevel; $STATE); done"
	same "$(sbshctl sessions --user agent --json | jq -s 'flatten | .[0].commits')" 3
}

@test "so do those of a linked worktree" {
	rm -rf /srv/main
	install -d -o agent -g agent /srv/main
	on_host "rm notes.txt && cd /srv/main && git init -q && echo a >file && git add file &&
		git commit -qm First && git worktree add -q $WORKSPACE"
	agent "echo b >>file; $GIT commit -qam Second; echo c >>file; git add file"
	status_is 0
	survives "$STATE; git log --format=%s"
	out_has '^Second$'
}

@test "what the host has put in the way meanwhile is no deletion of the agent's" {
	put gone/old text
	agent 'mkdir dir; echo own | tee dir/file >name; rm -r gone; sbsh diff'
	cp "$OUT" "$SCRATCH/before"
	forget
	put dir host
	put name/inner host
	put gone/new host
	agent 'cat dir/file name; sbsh diff'
	printf 'own\nown\n' | cat - "$SCRATCH/before" | diff - "$OUT"
}

@test "a path that may not be edited comes back, and stays out of the patch" {
	policy 'allow = *' 'writes = keep' 'deny = Edit(notes.txt)'
	agent 'echo own >notes.txt'
	survives 'cat notes.txt; sbsh diff'
	gives own
}

@test "no hidden, ignored or scratch file reaches the disk, and one that becomes hidden leaves it" {
	put .gitignore build
	put .env KEY=marker-host
	put later marker-later
	agent 'mkdir build; echo marker-own | tee .env build/a /tmp/a; echo marker-work | tee -a later >new; sbsh diff'
	same "$(grep -rhao 'marker-[a-z]*' "$SAVED" | sort -u | xargs)" 'marker-later marker-work'
	policy 'allow = *' 'writes = keep' 'hide = .env, later'
	agent 'sbsh diff'
	same "$(grep -rhao 'marker-[a-z]*' "$SAVED" | sort -u | xargs)" marker-work
}

@test "nor does a token in git's settings, or what the owner's own rules ignore" {
	commit_workspace
	on_host 'git remote add origin https://user:marker-token@git.test/x && mkdir -p ~/.config/git &&
		echo "*.swp" >~/.config/git/ignore'
	agent "git config own.key marker-work; echo marker-own >a.swp; echo >>notes.txt; $GIT commit -qam More; sbsh diff"
	rm -r /home/agent/.config/git
	same "$(grep -rhao 'marker-[a-z]*' "$SAVED" | sort -u | xargs)" marker-work
}

@test "a policy that hides less puts nothing back on the disk while the session is busy" {
	put later marker-later
	agent 'echo marker-work | tee -a later >new'
	policy 'allow = *' 'writes = keep' 'hide = later'
	pause_in 'sbsh diff'
	policy 'allow = *' 'writes = keep'
	agent true
	go_on
	out_has marker-work
	out_lacks marker-later
	same "$(grep -rhao 'marker-[a-z]*' "$SAVED" | sort -u | xargs)" marker-work
	agent 'echo more >>later; sbsh diff'
	out_has marker-later
}

@test "a save writes what has changed, and nothing else" {
	local data size
	agent 'head -c 2M /dev/urandom >large; sbsh diff --stat'
	data=$(find "$SAVED" -name 'data.*')
	size=$(stat -c %s "$data")
	agent 'touch large; echo 123 >small; sbsh diff --stat'
	same "$(stat -c %s "$data")" $((size + 4))
}

@test "work that is saved beside a loop of commits has every object that it names" {
	commit_workspace
	spawn "echo ready; for n in {1..9999}; do echo \$n >notes.txt; $GIT commit -qam \$n; done"
	agent 'sbsh diff; sbsh diff'
	# shellcheck disable=SC2046
	kill -KILL $(pgrep -x sbsh-session)
	end_clients
	await has_no_session
	agent 'git fsck --no-dangling --no-reflogs && git log --oneline | tail -n 2 | cut -d " " -f 2'
	out_is 1 First
}
