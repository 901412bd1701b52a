#!/usr/bin/env bats
# What a session's commands see while the host changes, and the base of their own changes.
load ../harness/lib
load ../harness/editing

setup() {
	restart_sbshd
	reset_host 'allow = *' 'writes = keep'
	put docs/guide.md guide
	put lines {1..40}
	put .gitignore node_modules __pycache__ '*.o'
	commit_workspace -b main
	on_host 'git config user.name Me && git config user.email me@example.org'
}

teardown() { end_clients; }

lasting() { only su ssh 'a session of agent-sandbox ends with its command'; }

# pause LINE: runs it, and then waits for the host to make the file node_modules/go.
pause() {
	large_tree node_modules
	spawn "echo ready; until ls node_modules | grep -qx go; do sleep 0.02; done; $1"
}

resume() {
	touch "$WORKSPACE/node_modules/go"
	finish
}

# large_tree DIR: too many files to be copied, if git ignores them.
large_tree() { on_host "mkdir -p $1 && touch $1/{1..300}"; }

@test "a directory is renamed, also with ignored and hidden files in it" {
	put src/main.py text
	put src/__pycache__/main.pyc cache
	put src/.env.production A=secret
	agent 'git mv docs documentation && git add src && git mv src lib &&
		git status --short && find lib -type f | sort'
	gives 'R  docs/guide.md -> documentation/guide.md' 'A  lib/main.py' lib/__pycache__/main.pyc lib/main.py
}

@test "one with a large ignored tree is moved whole by mv, though git mv fails" {
	large_tree docs/node_modules
	agent 'git mv docs web; mv docs web; ls web/node_modules | wc -l; sbsh diff --stat'
	out_is 300 ' docs/guide.md => web/guide.md | +0 -0' ' 1 file changed, 0 insertions(+), 0 deletions(-)'
	err_has 'cross-device'
}

@test "a running command sees no change of the host's, and its edits have the base that it saw" {
	pause 'ls . docs; git log --format=%s; sed -i 2s/.*/agent/ lines; echo agent >>new; sbsh diff'
	on_host 'sed -i 38s/.*/person/ lines; rm docs/guide.md; mkdir made; echo person | tee new made/f docs/new
		git add -A; git commit -qm Second'
	resume
	same "$(head -n 10 "$OUT" | xargs)" 'ready .: docs lines node_modules notes.txt docs: guide.md First'
	same "$(grep '^[-+]' "$OUT" | xargs)" '--- a/lines +++ b/lines -2 +agent --- /dev/null +++ b/new +agent'
}

@test "git takes each copy for unchanged, and a large ignored tree is not copied" {
	large_tree docs/node_modules
	agent 'git diff-files --quiet && ls docs/node_modules | wc -l && (($(df --output=iused . | tail -n 1) < 200))'
	gives 300
}

@test "a workspace past the limit is refused at once, with the remedy" {
	mkdir "$WORKSPACE/inner"
	mount -t tmpfs inner "$WORKSPACE/inner" # With a mount within, even a sparse file is copied.
	truncate -s 3G "$WORKSPACE/big"
	agent true
	await umount "$WORKSPACE/inner"
	stopped 125 'too large.* 2 GiB.*\.gitignore'
}

@test "a repository of over 250,000 files is refused, unless enough of them are hidden" {
	only su 'the count is the same in each way'
	[[ $BACKEND != docker ]] || skip 'not for this way: the count is the same on each backend'
	# A symlink gives the thousand files of one directory each of their many names.
	on_host 'mkdir many real && touch real/{1..1000} && for n in {1..251}; do ln -s ../real many/$n; done
		printf "100644 $(git hash-object -w /dev/null)\t%s\n" many/{1..251}/{1..1000} | git update-index --index-info'
	agent true
	stopped 125 'too large.* 250000 files.*`hide`'
	policy 'allow = *' 'writes = keep' 'hide = many'
	agent 'ls real | wc -l'
	gives 1000
}

@test "the copy takes nothing of tmp_size" {
	head -c 3M /dev/urandom >"$WORKSPACE/big"
	policy 'allow = *' 'writes = keep' 'tmp_size = 1M'
	agent 'head -c 900K big >a && wc -c <big && head -c 200K big >b'
	out_is 3145728
	err_has 'No space left'
}

@test "untouched files follow the host, in a busy session too" {
	lasting
	local look='find . -mindepth 1 -name .git -prune -o -printf "%p %y %m %l\n" | sort; grep -Rs . * | sort
		git status --short; git log --format=%s' round
	agent 'git status --short'
	for round in idle busy; do
		on_host "echo $round >>lines; mkdir -p $round/deep; echo $round >$round/deep/f; ln -s lines $round/link
			git add -A; git commit -qm $round; chmod +x lines; echo $round >docs/guide.md"
		like_bash "$look"
		on_host "mv $round/deep $round/moved; rm $round/link; mkdir $round/link; touch $round/link/f"
		large_tree "$round/node_modules"
		like_bash "$look"
		on_host "rm -r $round/node_modules $round/moved; echo file >$round/moved"
		like_bash "$look"
		spawn 'exec 7<lines 8<.git/HEAD; cd docs; echo ready; sleep 99'
	done
	agent 'sbsh diff'
	gives
}

@test "a file that a running command has open for writing is not replaced under it" {
	lasting
	spawn 'exec 7>>lines; echo ready; until [[ -e /tmp/go ]]; do sleep 0.02; done; echo agent >&7'
	on_host 'sed -i 1s/.*/person/ lines'
	agent 'touch /tmp/go'
	finish
	agent 'tail -n 1 lines; sbsh sync; head -n 1 lines'
	gives agent person
}

@test "changes that no watch reports are followed: by another hard link, and past its queue" {
	lasting
	ln "$WORKSPACE/lines" /srv/other-name
	agent true
	echo linked >>/srv/other-name
	rm /srv/other-name
	agent 'tail -n 1 lines'
	gives linked
	on_host 'cd docs; for round in {1..9000}; do : >a >b; done; echo last >guide.md'
	agent 'cat docs/guide.md'
	gives last
}

@test "without any watch the answers are the same" {
	lasting
	[[ $BACKEND != docker ]] || skip 'not for this way: watches are the same on each backend'
	agent true
	# The limit is that of the session's own user namespace.
	python3 - "$(pgrep -xo -u agent sbsh-session)" <<-'END'
		import ctypes, os, sys
		assert ctypes.CDLL(None).setns(os.open(f"/proc/{sys.argv[1]}/ns/user", os.O_RDONLY), 0) == 0
		with open("/proc/sys/user/max_inotify_watches", "w") as limit:
		    limit.write("0")
	END
	put made/file new
	agent 'cat made/file; echo agent >>made/file; echo >>docs/guide.md'
	gives new
	on_host 'echo person >>lines; echo person >made/other'
	agent 'tail -qn 1 lines made/other; sbsh diff | grep ^diff'
	gives person person 'diff --git a/docs/guide.md b/docs/guide.md' 'diff --git a/made/file b/made/file'
}

@test "a tree that ceases to be ignored gets a base" {
	lasting
	large_tree node_modules
	put node_modules/1 old
	agent true
	put .gitignore '*.o'
	agent 'echo new >node_modules/1; sbsh diff | grep "^[-+]"'
	gives '--- a/node_modules/1' '+++ b/node_modules/1' -old +new
}

@test "a change that the host has taken leaves the patch, though the host has more" {
	lasting
	agent 'sed -i 2s/.*/agent/ lines; git mv docs manual; sbsh diff'
	as agent git -C "$WORKSPACE" apply <"$OUT"
	on_host 'sed -i 38s/.*/person/ lines; git add -A'
	agent 'sbsh diff; sbsh sync; grep "[a-z]" lines'
	out_is agent person
}

@test "a rename stays one when the host deletes the file, which follows the host if it comes back" {
	lasting
	agent 'mv lines moved'
	on_host 'rm lines'
	agent true
	try sbshctl apply --user agent
	status_is 1
	err_has 'lines|moved'
	put lines again
	agent 'cat lines; sbsh diff | grep ^diff'
	gives again 'diff --git a/moved b/moved'
}

@test "git status does not freeze the repository, and the agent's commit undoes none of the host's" {
	lasting
	agent 'sed -i 2s/.*/agent/ lines; touch docs/guide.md; git status --short'
	on_host 'echo >new; sed -i 38s/.*/person/ lines; git add -A; git commit -qm Second'
	agent 'echo >b; git add b; git commit -qam Third; git log --format=%s; git show --format= --numstat'
	gives Third Second First $'1\t0\tb' $'1\t1\tlines'
}

@test "once the agent has committed, tracked files stay, one line says so, and sbsh sync merges" {
	lasting
	agent 'sed -i 2s/.*/agent/ lines; git commit -qam Agent; echo >staged; git add staged; echo more >>lines'
	on_host 'git status --short; echo >untracked'
	agent 'ls untracked'
	gives untracked
	on_host 'sed -i 30s/.*/person/ lines; git mv docs manual; echo >new; git add new; git commit -qam Person'
	agent 'ls; git log --format=%s'
	out_is docs lines notes.txt staged untracked Agent First
	err_is 'sbsh: the host has moved on since you staged or committed; `sbsh sync` merges its changes'
	agent 'sbsh sync && ls && git log --format=%s | sort && git status --short && git fsck --no-dangling'
	gives lines manual new notes.txt staged untracked Agent First "Merge the host's changes" Person \
		' M lines' 'A  staged' '?? untracked'
	agent 'sbsh diff 2>/dev/null | grep "^[-+][^-+]"'
	gives -2 +agent +more
}

@test "sbsh sync carries staged changes over to the host's branch, and an agent's branch stays its own" {
	lasting
	agent 'echo >staged; git add staged'
	on_host 'git checkout -qb other; echo >new; git add new; git commit -qm Second; git pack-refs --all'
	agent 'sbsh sync; git status --short --branch; git checkout -qb mine; git commit -qm Mine'
	out_is '## other' 'A  staged'
	on_host 'git rm -q new; git commit -qm Third'
	agent 'sbsh sync; git status --short --branch; git log -1 --format=%s other; git ls-files new staged'
	out_is '## mine' Third staged
}

@test "sbsh sync carries each side's edit over to the file that the other has renamed" {
	lasting
	put second {101..140}
	on_host 'git add -A; git commit -qm Second'
	agent 'git mv lines moved; sed -i 2s/.*/agent/ second; git commit -qam Agent'
	on_host 'git mv second renamed; sed -i 30s/.*/person/ lines; git commit -qam Person'
	agent 'sbsh sync && git status --short && grep "[a-z]" moved renamed lines second -s; sbsh diff >/tmp/patch'
	out_is moved:person renamed:agent
	agent 'cat /tmp/patch'
	apply_to_copy "$OUT"
	same "$(cd "$COPY" && grep -s '[a-z]' moved renamed lines second | xargs)" 'moved:person renamed:agent'
}

@test "so it does without a commit of the agent's, and marks a conflict under the new name" {
	lasting
	put second {101..140}
	put third {201..240}
	on_host 'git add -A; git commit -qm Second'
	agent 'mv lines moved; sed -i 2s/.*/agent/ second third'
	on_host 'git mv second renamed; git mv third other; sed -i 30s/.*/person/ lines; sed -i 2s/.*/person/ other'
	agent 'sbsh sync || grep "^[ap]" moved renamed other lines second third -s'
	out_is moved:person renamed:agent other:person other:agent
	err_is 'sbsh: resolve the conflicts that are marked in: other'
	agent 'sbsh sync && sbsh diff | grep ^diff'
	gives 'diff --git a/lines b/moved' 'diff --git a/other b/other' 'diff --git a/renamed b/renamed'
}

@test "sbsh sync moves a new file into a directory that the other side has renamed, as git does" {
	lasting
	put lib/a {101..140}
	put old/a {201..240}
	on_host 'git add -A; git commit -qm Second'
	agent 'echo agent | tee docs/agents old/agents >>docs/guide.md; git mv lib src'
	on_host 'git mv docs manual; git rm -rq old; echo person >lib/persons'
	agent 'sbsh sync || find docs lib manual old src -type f 2>/dev/null | sort; tail -n 1 manual/guide.md'
	out_is manual/agents manual/guide.md old/agents src/a src/persons agent
	err_has 'where git has put them: manual/agents, src/persons$'
	agent 'sbsh sync'
	gives
	try sbshctl apply --user agent
	status_is 0
	same "$(cat "$WORKSPACE"/{manual/agents,src/persons} | xargs)" 'agent person'
}

@test "sbsh sync keeps a file that git's directory renames would drop" {
	lasting
	put src/sub/one {101..140}
	put src/two {201..240}
	put src/three stays
	on_host 'git add -A; git commit -qm Second'
	agent 'git mv src/two src/sub; git commit -qm Agent'
	on_host 'git mv src/sub/one src; echo person >>src/two; git commit -qam Person'
	agent 'sbsh sync && git status --short && git ls-files src && tail -n 1 src/sub/two'
	if ((status == 1)); then # A newer git takes it for a conflict.
		err_has 'nothing has changed.*conflict in: src/two'
		agent 'git status --short; git ls-files src'
		out_is src/sub/one src/sub/two src/three
	else
		out_is src/one src/sub/two src/three person
	fi
}

@test "sbsh sync marks a conflict in a file, and keeps a binary one" {
	lasting
	printf '\0base' | as agent tee "$WORKSPACE/binary" >/dev/null
	agent 'sed -i 2s/.*/agent/ lines; printf "\0agent" >binary'
	on_host 'sed -i 2s/.*/person/ lines; printf "\0person" >binary'
	agent 'sbsh sync || sed -n 2,6p lines; tail -c 5 binary; echo'
	out_is '<<<<<<< host' person ======= agent '>>>>>>> agent' agent
	err_has 'marked in: lines$'
	err_has 'which stay, in: binary$'
}

@test "a conflict between commits changes nothing, and the agent can resolve it" {
	lasting
	agent 'sed -i 2s/.*/agent/ lines; git commit -qam Agent'
	on_host 'sed -i 2s/.*/person/ lines; echo >new; git add -A; git commit -qm Person; echo more >>lines'
	agent 'sbsh sync || { git status --short; ls; }'
	out_is docs lines notes.txt
	err_has 'conflict in: lines$'
	agent "$(grep -o 'git merge [0-9a-f]*' "$ERR") >/dev/null; sbsh sync"
	stopped 125 'finish or abort'
	agent 'seq 40 | sed 2s/.*/both/ >lines; git commit -qam Merge; sbsh sync && git status --short
		sbsh diff 2>/dev/null | grep "^[-+][^-+]"'
	gives ' M lines' -person +both
}

@test "a held repository comes back as it was, whatever the host has done meanwhile" {
	lasting
	on_host 'git pack-refs --all; echo uncommitted >>notes.txt'
	local look='git status --short --branch; git log --format=%s; grep -r . * | sort' before
	agent "echo >staged; git add staged; $look"
	before=$(<"$OUT")
	agent 'sbsh diff'
	kill -KILL "$(pgrep -xo sbsh-session)"
	on_host 'git rm -rq docs; echo >new; echo 41 >>lines; echo again >>notes.txt; git add -A; git commit -qm Second'
	agent "$look"
	same "$(<"$OUT")" "$before"
	err_has 'the host has moved on'
	agent 'sbsh sync; git status --short; git log --format=%s'
	gives 'A  staged' Second First
}

@test "so it does where the host has swapped files and directories" {
	lasting
	local look='git status --short; grep -r . * | sort' before
	agent "echo >staged; git add staged; $look"
	before=$(<"$OUT")
	agent 'sbsh diff'
	kill -KILL "$(pgrep -xo sbsh-session)"
	on_host 'rm -r docs lines; echo new >docs; mkdir -p lines/deep; echo new >lines/deep/a; git add -A; git commit -qm Second'
	agent "$look"
	same "$(<"$OUT")" "$before"
	agent 'sbsh sync; git status --short; cat docs lines/deep/a'
	gives 'A  staged' new new
}

@test "so it does where what the host has put in the way is untracked or ignored" {
	lasting
	local look='git status --short; grep -r . * | sort' before
	agent "echo >staged; git add staged; $look"
	before=$(<"$OUT")
	agent 'sbsh diff'
	cp "$OUT" "$SCRATCH/before"
	kill -KILL "$(pgrep -xo sbsh-session)"
	on_host 'git rm -rq docs lines notes.txt; git commit -qm Second; echo new >docs; mkdir lines; echo new >lines/a.o'
	large_tree notes.txt/node_modules
	agent "$look"
	same "$(<"$OUT")" "$before"
	agent 'sbsh diff'
	cmp "$OUT" "$SCRATCH/before"
	agent 'sbsh sync; git status --short; cat docs lines/a.o'
	gives 'A  staged' '?? docs' new new
}

@test "the agent's commits keep their ancestors when the host rewrites and prunes those" {
	lasting
	on_host 'echo >second; git add -A; git commit -qm Second'
	agent 'sed -i 2s/.*/agent/ lines; git commit -qam Agent'
	agent 'sbsh diff'
	on_host 'git rm -q second; sed -i 38s/.*/person/ lines; git commit -qa --amend -m Amended
		git reflog expire --expire=now --all; git gc -q --prune=now'
	kill -KILL "$(pgrep -xo sbsh-session)"
	agent 'git fsck --no-dangling --no-reflogs 2>&1; git log --format=%s; git show HEAD~:second | wc -c'
	out_is Agent Second First 1
	try sbshctl apply --user agent
	status_is 0
	unconfined 'git fsck --no-dangling && git log --format=%s sbsh/main && grep "[a-z]" lines'
	gives Agent Second First agent person
}

@test "a write by a hard link is handed back from a large workspace too" {
	lasting
	on_host 'mkdir many && touch many/{1..1100}'
	large_tree node_modules
	agent 'ln lines node_modules/link && echo linked >>node_modules/link && rm node_modules/link'
	try sbshctl diff --user agent
	out_has '^\+linked$'
}

@test "writes = discard copies no large tree, and its patch is whole" {
	on_host 'mkdir -p src/{a,b,c} && for n in {1..100}; do echo $n | tee src/{a,b,c}/$n; done; git add -A'
	large_tree src/node_modules
	policy 'allow = *' 'writes = discard'
	local edit='echo more >>src/a/1; rm src/a/2; mv src/a/3 src/moved; chmod +x src/a/4; touch src/a/5
		rm -r src/b src/c src/node_modules; mkdir src/b; echo 7 >src/b/7; echo file >src/c; git mv docs manual'
	local look='find . -name .git -prune -o -name node_modules -prune -o -type f -printf "%p %m " -exec cat {} \; | sort'
	agent "((\$(df --output=iused . | tail -n 1) < 200)) && sbsh diff && $edit && sbsh diff"
	status_is 0
	apply_to_copy "$OUT"
	on_host "$edit; $look"
	same "$(cd "$COPY" && bash -c "$look")" "$(<"$OUT")"
}

@test "under writes = discard, a patch undoes no edit of the host's to a file that was not copied" {
	large_tree src
	put src/lines {1..40}
	policy 'allow = *' 'writes = discard'
	spawn 'sed -i 2s/.*/agent/ src/lines; echo ready
		until ls src | grep -qx go; do sleep 0.02; done; sbsh diff'
	on_host 'sed -i 38s/.*/person/ src/lines; touch src/go'
	finish
	err_has 'no base for files that the host changed.*: src/lines$'
	cp "$OUT" /srv/patch
	unconfined 'git apply /srv/patch'
	status_is 1
	err_has 'src/lines: already exists'
}

@test "random changes of the host's are followed, and those beside the agent's leave its patch as it is" {
	lasting
	[[ $BACKEND != docker ]] || skip 'not for this way: the image has no python3'
	install "$SOURCE/tests/harness/tree.py" /usr/local/bin/tree.py
	local seed tree='python3 /usr/local/bin/tree.py'
	for seed in {1..8}; do
		on_host "$tree edit $seed 25"
		like_bash "$tree list"
		((seed != 4)) || spawn 'echo ready; sleep 99'
	done
	agent "$tree edit 100 15; sbsh diff 2>/dev/null | tee /tmp/patch | wc -l"
	(($(<"$OUT") > 0))
	for seed in {11..14}; do
		on_host "$tree edit $seed 10"
		agent 'sbsh diff 2>/dev/null | grep -a "^index " | grep -avxFf /tmp/patch'
		out_is
	done
}
