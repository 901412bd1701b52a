#!/usr/bin/env bats
# What sbshctl apply refuses, what it leaves out, and how it fails.
load ../harness/lib
load ../harness/editing
load ../harness/handback

setup() { start_project; }

teardown() {
	end_clients
	! mountpoint -q "$WORKSPACE/docs" || umount -l "$WORKSPACE/docs"
	! mountpoint -q "$WORKSPACE" || umount -l "$WORKSPACE"
}

# refused STATUS REGEX...: apply says so, and changes nothing.
refused() {
	local before
	before=$(project_state)
	ctl apply
	stopped "$@"
	same "$(project_state)" "$before"
}

@test "it works while the agent runs, and when sbshd is stopped" {
	WAY=su spawn 'echo one >one; echo ready; read -r _ </dev/null; sleep 600'
	ctl apply
	gives 'applied  one'
	work 'echo two >two'
	stop sbshd
	ctl diff --stat
	out_has two
	ctl apply
	gives 'applied  two'
	logged apply '.paths == ["two"]'
	sbshctl verify
}

@test "it refuses a workspace of root's, and --user without root" {
	work 'echo x >x'
	try as other sbshctl apply --user agent --session "$SBSH_SESSION"
	stopped 125 'needs root'
	try as other sbshctl sessions --json
	gives
	try sbshctl apply --user agent --session unheard-of
	stopped 125 "no session 'unheard-of'"
	chown root "$WORKSPACE"
	ctl apply
	stopped 125 "is root's"
	not test -e "$WORKSPACE/x"
}

@test "a workspace that the policy does not give the account must be named" {
	work 'echo x >x'
	policy '[user agent]' 'workspace = /home/agent'
	refused 125 "not agent's workspace in the policy"
	chown agent "$WORKSPACE"
	ctl apply
	stopped 125 "not agent's workspace in the policy"
	chown other "$WORKSPACE"
	ctl apply --dir "$WORKSPACE"
	gives 'applied  x'
}

@test "it has only the owner's rights" {
	work 'echo x >a; echo x >docs/x'
	chown root "$WORKSPACE/docs"
	refused 125 'docs/x: Permission denied' 'nothing has changed'
}

@test "it follows no symlink of the person's or of the agent's" {
	install -d -o other /srv/outside
	work 'echo x >docs/new; echo x >>notes.txt'
	person 'rm -r docs notes.txt; ln -s /srv/outside docs; ln -s /srv/outside/notes notes.txt'
	refused 1 'conflict in docs$' 'conflict in notes.txt$'
	ctl apply --markers
	work 'ln -s /srv/outside door'
	ctl apply
	work 'rm door; mkdir door; echo x >door/x'
	ctl apply
	gives 'applied  door' 'applied  door/x'
	same "$(ls -A /srv/outside)" ''
}

@test "it runs and installs no hook, filter or setting" {
	person 'git config core.hooksPath hooks; git config filter.own.clean "touch /tmp/ran; cat"
		git config filter.own.smudge "touch /tmp/ran; cat"; git config merge.own.driver "touch /tmp/ran"'
	cp "$WORKSPACE/.git/config" "$SCRATCH/config"
	work 'echo 41 >>lines; git commit -qam Count
		mkdir -p hooks sub/.git/hooks other/.GIT; printf "#!/bin/sh\ntouch /tmp/ran\n" >hook; chmod +x hook
		for dir in hooks .git/hooks sub/.git/hooks other/.GIT; do cp hook $dir/reference-transaction; done
		git config core.fsmonitor ./hook; echo "* filter=own merge=own" >.gitattributes'
	person 'sed -i 1s/$/p/ lines'
	ctl apply
	status_is 0
	work 'sed -i 20s/$/a/ lines; git -c core.hooksPath=none branch more'
	ctl apply
	gives 'applied  lines' 'branch   sbsh/more'
	not test -e /tmp/ran
	cmp "$WORKSPACE/.git/config" "$SCRATCH/config"
	same "$(find "$WORKSPACE" -name reference-transaction)" "$WORKSPACE/hooks/reference-transaction"
	person 'git branch by-hand; rm /tmp/ran'
}

@test "hidden and denied paths stay out of the files and of the commits" {
	policy 'allow = *' 'writes = keep' 'max_sessions = 100' 'hide = *.pem' 'deny = Edit(docs/**)'
	work 'echo 41 >>lines; git commit -qam Clean; echo 42 >>lines; echo x >>docs/guide; echo x >a.pem
		git add -A; git commit -qm Mixed; git rev-parse HEAD^'
	local clean
	clean=$(<"$OUT")
	ctl apply
	gives 'applied  lines' 'branch   sbsh/main'
	err_has 'left out.*a\.pem'
	err_has 'left out.*docs/guide'
	person 'git status -s; git diff --name-only main sbsh/main; git log -1 --format="%s %an %P" sbsh/main'
	out_is ' M lines' lines "Mixed Agent $clean"
}

@test "a rule that is added after the agent's last command holds too" {
	work 'echo 41 >>lines; echo x >>docs/guide; echo x >docs/a.key; git add -A; git commit -qm Mixed'
	policy 'allow = *' 'hide = *.key' 'deny = Edit(docs/guide)'
	ctl diff
	out_lacks docs
	ctl apply
	gives 'applied  lines' 'branch   sbsh/main'
	person 'git diff --name-only main sbsh/main'
	out_is lines
}

@test "a commit with a .git in it is refused" {
	work 'tree=$(printf "100644 blob %s\tconfig\n" $(git rev-parse HEAD:lines) | git mktree)
		git branch bad $(git commit-tree -p HEAD -m Bad $(printf "040000 tree $tree\t.Git\n" | git mktree))'
	refused 125 'nothing has changed'
}

@test "in a part of a repository the edit lands, and a commit beyond that part is refused" {
	policy 'allow = *' 'writes = keep' 'max_sessions = 100' "mounts = $WORKSPACE" \
		'[user agent]' "workspace = $WORKSPACE/docs"
	work 'echo 131 >>guide; git commit -qam Inside'
	ctl apply
	gives 'applied  guide' 'branch   sbsh/main'
	work 'git rm -q --cached ../lines; git commit -qm Outside'
	refused 125 'touches lines, which is outside the workspace'
}

@test "a branch under sbsh/ only moves forward, and never under a checkout" {
	work 'git commit -q --allow-empty -m One'
	ctl apply
	work 'git commit -q --allow-empty -m Two'
	ctl apply
	gives 'branch   sbsh/main'
	work 'git commit -q --allow-empty --amend -m Amended'
	ctl apply
	gives 'branch   sbsh/main-2'
	person 'git checkout -q sbsh/main-2'
	work 'git commit -q --allow-empty -m Three; git checkout -q --detach; git commit -q --allow-empty -m Four'
	ctl apply
	person 'git for-each-ref --format="%(refname:short) %(subject)" refs/heads/sbsh'
	out_is 'sbsh/detached Four' 'sbsh/main Two' 'sbsh/main-2 Amended' 'sbsh/main-3 Three'
}

@test "an edit follows the other side's rename" {
	work 'sed -i 2s/$/a/ docs/guide; mv lines numbers'
	person 'git mv docs manual; sed -i 38s/$/p/ lines; git commit -qam Move'
	ctl apply
	gives 'applied  '{lines,manual/guide,numbers}
	person 'grep -h "[ap]" manual/guide numbers'
	out_is 101a 38p
}

@test "a new file in a directory that the other side has renamed is a conflict, as for git" {
	work 'echo new >docs/agents; mkdir fresh; echo new >fresh/file'
	ctl diff
	person 'git mv docs manual'
	work 'echo more >>docs/agents'
	refused 1 'docs/agents added in agent inside a directory that was renamed' 'conflict in manual/agents' 'nothing has changed'
	work 'mv docs/agents manual'
	ctl apply
	gives 'applied  fresh/file' 'applied  manual/agents'
	person 'echo "*.pyc" >.gitignore; touch manual/old.pyc; git add -A; git commit -qm Second'
	work 'git mv manual book'
	person 'echo new >manual/persons; touch manual/new.pyc'
	refused 1 'manual/persons added in host inside a directory that was renamed' 'conflict in book/persons' 'nothing has changed'
	person 'mv manual/persons .'
	ctl apply
	status_is 0
}

@test "--markers puts it in the renamed directory, as git does" {
	work 'echo new >docs/agents'
	person 'git mv docs manual; git commit -qm Move'
	ctl apply --markers
	status_is 1
	person 'git status -s'
	out_is '?? manual/agents'
}

@test "a new file in a directory that the other side has deleted, or has moved a part of, is merged" {
	person 'mkdir old part; seq 200 230 >old/a; seq 300 330 >part/a; seq 400 430 >part/b; git add -A; git commit -qm More'
	work 'echo new | tee docs/agents part/agents; rm -r old; echo other >other'
	person 'git rm -rq docs; mkdir piece; git mv part/a piece; git commit -qm Less; echo new | tee old/persons todo'
	ctl apply
	gives 'applied  '{docs/agents,old/a,other,part/agents}
	person 'git add -A; git commit -qm Taken'
	work 'mkdir whole; mv part/b whole; echo more >>piece/a'
	person 'echo new >part/persons; git mv piece bit'
	ctl apply
	gives 'applied  '{bit/a,part/b,whole/b}
}

@test "a directory that was split evenly, or that no commit has, is a conflict for a new file in it" {
	person 'seq 200 230 >docs/more; git add -A; git commit -qm More; mkdir draft; seq 300 330 >draft/a'
	work 'echo new >docs/agents'
	person 'mkdir one two; git mv docs/guide one; git mv docs/more two'
	refused 1 'where to rename docs to' 'conflict in docs$'
	ctl reset
	work 'echo new >draft/agents'
	person 'mv draft final'
	refused 1 'no commit tells' 'conflict in draft/agents'
}

@test "an edit follows its file to the name of one that the person had removed" {
	person 'echo old >spare; git add -A; git commit -qm Spare'
	work 'sed -i 2s/$/a/ lines'
	person 'git rm -q spare; git commit -qm Remove; git mv lines spare; git commit -qm Rename'
	ctl apply
	gives 'applied  spare'
	person 'grep a spare; test ! -e lines'
	gives 2a
}

@test "renames on which git's own merge aborts, or drops a file, lose nothing" {
	work 'sed -i 2s/$/a/ lines'
	person 'rm -r docs; mv lines docs; mkdir many; for n in {1..40}; do echo $n >many/$n; done'
	ctl apply
	gives 'applied  docs'
	person 'mkdir -p src/sub; seq 200 230 >src/sub/one; seq 300 330 >src/two; echo >src/three; git add -A; git commit -qm More'
	work 'mv src/two src/sub'
	person 'git mv src/sub/one src; rmdir src/sub; echo p >>src/two'
	ctl apply
	gives 'applied  src/sub/two' 'applied  src/two'
	person 'grep -h "[ap]" docs src/sub/two'
	out_is 2a p
	person 'mkdir tools; seq 400 430 >tools/a; seq 500 530 >top; git add -A; git commit -qm Tools'
	work 'mv top tools'
	person 'git rm -q top; git mv tools/a .'
	refused 1 'conflict in tools/top$'
}

@test "the commits of a repository that the host lacks are still work after apply" {
	work 'git init -qb main tool; cd tool; echo 1 >f; git add f; git commit -qm Tool'
	ctl apply
	out_is 'applied  tool/f'
	person 'git init -qb main tool'
	ctl apply
	gives 'branch   sbsh/main in tool'
}

@test "any name comes over, and is shown and recorded as text" {
	work 'for name in $'"'a\\nb' \$'\\e[2J' \$'\\xff'"' "\"q" -x host "*"; do echo x >"$name"; done; git add -A; git commit -qm Names'
	ctl apply
	gives 'applied  '{'\x1b[2J','"q','*',-x,'a\nb',host,'\xff'} 'branch   sbsh/main'
	person 'git add -A; git diff --cached --exit-code sbsh/main'
	logged apply '.files == 7'
}

@test "the person's attributes say how a file merges" {
	person 'printf "%s\n" "notes.txt merge=union" "lines -merge" >.gitattributes'
	work 'echo agent >>notes.txt'
	person 'echo person >>notes.txt'
	ctl apply
	person 'tail -n 2 notes.txt'
	out_is person agent
	work 'sed -i 2s/$/a/ lines'
	person 'sed -i 38s/$/p/ lines'
	refused 1 'conflict in lines$'
}

@test "a full disk changes nothing, on a mount within the workspace too" {
	mount -t tmpfs -o size=256k,uid=other,gid=other,mode=755 small "$WORKSPACE/docs"
	work 'echo x >a; echo x >docs/a; head -c 200000 /dev/urandom >docs/big; git add a; git commit -qm A'
	person 'head -c 200000 /dev/zero >docs/filler'
	refused 125 'No space left' 'nothing has changed'
	person 'rm docs/filler'
	ctl apply
	gives 'applied  '{a,docs/a,docs/big} 'branch   sbsh/main'
}

@test "what cannot be recorded is put back" {
	local before
	work 'echo x >a; rm lines; git add -A; git commit -qm A'
	before=$(project_state)
	ctl apply --log /dev/full
	stopped 125 'audit log' 'nothing has changed'
	same "$(project_state)" "$before"
}

# The log's logger is stopped, so that the apply waits with every file changed and no record.
start_stuck_apply() {
	work 'echo x >a; rm lines'
	BEFORE=$(project_state)
	LOGGER=$(pgrep -x sbsh-logger)
	sbshctl sessions >/dev/null
	kill -STOP "$LOGGER"
	find_ctl apply
	"${CTL[@]}" >"$SCRATCH/apply.out" 2>&1 3>&- 4>&- &
	CALLER=$!
	await test -e "$WORKSPACE/a"
	RECORDER=$(pgrep -P "$CALLER")
	WRITER=$(pgrep -P "$RECORDER")
}

# kill_apply PID...
kill_apply() {
	kill -STOP "$@"
	kill -KILL "$@"
	kill -CONT "$LOGGER"
	await is_gone "$RECORDER"
	await is_gone "$WRITER"
}

@test "if any one of its processes is killed, all is applied or nothing" {
	start_stuck_apply
	kill_apply "$RECORDER"
	same "$(project_state)" "$BEFORE"
	ctl reset
	for victim in WRITER CALLER; do
		start_stuck_apply
		kill_apply "${!victim}"
		person 'git status -s; find -name ".sbsh-*"'
		out_is ' D lines' '?? a'
		person 'git checkout lines; rm a'
		ctl diff
		gives
	done
}

@test "if all of them are killed, the next apply finishes, though the session has seen the files" {
	start_stuck_apply
	kill_apply "$CALLER" "$RECORDER" "$WRITER"
	work 'cat a'
	ctl apply
	status_is 0
	out_is 'applied  a' 'applied  lines'
	err_has 'an earlier apply was killed'
	person 'git status -s'
	out_is ' D lines' '?? a'
	same "$(find "$WORKSPACE" -name '.sbsh-*')" ''
}

@test "so does reset" {
	start_stuck_apply
	kill_apply "$CALLER" "$RECORDER" "$WRITER"
	ctl reset
	status_is 0
	out_is 'applied  a' 'applied  lines'
	logged apply '.paths == ["a", "lines"]'
	person 'git status -s; find -name ".sbsh-*"'
	out_is ' D lines' '?? a'
	work 'sbsh diff'
	gives
}

@test "a linked worktree, SHA-256, and no repository at all" {
	rm -rf /srv/main
	install -d -o other /srv/main
	person 'rm -rf .git ./*; git init -qb main --object-format=sha256 /srv/main; cd /srv/main; seq 9 >lines
		git add -A; git commit -qm First; git worktree add -qb side "$OLDPWD"'
	work 'echo 10 >>lines; git commit -qam Ten'
	ctl apply
	gives 'applied  lines' 'branch   sbsh/side'
	ctl reset
	person 'git -C /srv/main log -1 --format=%s sbsh/side; rm .git'
	out_is Ten
	work 'sed -i 1s/$/a/ lines'
	person 'sed -i 9s/$/p/ lines'
	ctl apply
	person 'grep "[ap]" lines'
	out_is 1a 9p
}

@test "a submodule's edit, commit and bump come back" {
	rm -rf /srv/library
	install -d -o other /srv/library
	person 'git init -qb main /srv/library; (cd /srv/library; echo 1 >lib.gen; git add -A; git commit -qm One)
		git -c protocol.file.allow=always submodule add -q /srv/library lib; echo "*.gen" >.gitignore
		git add -A; git commit -qm Library'
	work 'cd lib; echo 2 >>lib.gen; git commit -qam Two; cd ..; git commit -qam Bump'
	ctl apply
	gives 'applied  lib/lib.gen' 'branch   sbsh/main' 'branch   sbsh/main in lib'
	person 'git -C lib log -1 --format=%s "$(git rev-parse sbsh/main:lib)"; cat lib/lib.gen'
	out_is Two 1 2
}

@test "a file of Git LFS comes back whole, with the objects of its commits" {
	command -v git-lfs >/dev/null || skip "git-lfs is not installed"
	person 'git lfs install --local; git lfs track "*.bin"; chmod 644 .gitattributes; echo one >a.bin; git add -A; git commit -qm Large'
	work 'echo two >a.bin; git commit -qam Two; echo three >a.bin'
	ctl apply
	status_is 0
	person 'cat a.bin; git checkout -qf sbsh/main; cat a.bin'
	out_is three two
}

@test "a command that starts while apply may still put the files back loses no edit" {
	local staging=$WORKSPACE/.git/.sbsh-apply lock
	work 'echo x >a'
	exec {lock}<"$WORKSPACE"
	flock "$lock"
	person "mkdir -m 700 $staging; echo x >a"
	(sleep 2 && rm -r "$WORKSPACE/a" "$staging") 3>&- 4>&- &
	exec {lock}<&-
	work true
	wait $!
	work 'cat a'
	gives x
	ctl apply
	gives 'applied  a'
}
