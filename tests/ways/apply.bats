#!/usr/bin/env bats
# The hand-back, for an account's session and for one's own.
load ../harness/lib
load ../harness/editing
load ../harness/handback

setup() {
	only su sandbox "ssh reaches the same session as su"
	start_project
}

@test "the agent's edit and the person's are both there after apply, which advances the base" {
	work 'sed -i 2s/$/a/ lines; rm notes.txt; mkdir new; echo x >"new/a b"; chmod +x docs/guide; ln -s lines link'
	person 'sed -i 38s/$/p/ lines'
	ctl diff
	out_has '^\+2a$'
	out_lacks 38
	ctl apply
	gives 'applied  '{docs/guide,lines,link,'new/a b',notes.txt}
	person 'grep "[ap]" link; cat "new/a b"; test -x docs/guide; test ! -e notes.txt'
	out_is 2a 38p x
	same "$(find "$WORKSPACE" ! -user "$PERSON")" ''
	logged apply ".user == \"agent\" and .session == \"$SBSH_SESSION\" and .files == 5 and
		.owner == \"$PERSON\" and .workspace == \"$WORKSPACE\" and .status == 0 and (.by | length > 0)"
	ctl diff
	gives
	person 'sed -i 2s/a/undone/ lines'
	ctl apply
	gives 'nothing to apply'
	work 'sed -i 20s/$/a/ lines'
	ctl apply
	person 'grep "[a-z]" lines'
	out_is 2undone 20a 38p
}

@test "commits come back under sbsh/, with their messages and authors" {
	work 'git checkout -qb fix && echo 41 >>lines && git commit -qam "Count on" --author "Ann <a@b>" &&
		git checkout -q main && git mv docs documentation && git commit -qm "Rename"'
	person 'echo new >new; git add new; git commit -qm New'
	ctl apply
	status_is 0
	person 'git fsck --no-dangling; git log --format="%an %s" -1 sbsh/fix; git log --format=%s sbsh/main
		git log --format=%s; ls; git branch --format="%(refname:short)"'
	out_is 'Ann Count on' Rename First New First documentation lines new notes.txt main sbsh/{fix,main}
}

@test "a conflict names the files and changes nothing, unless --markers is given" {
	local before
	person 'printf "\0" >binary'
	work 'sed -i 2s/$/a/ lines; echo a >>binary; echo x >fine; git add fine; git commit -qm Fine'
	person 'sed -i 2s/$/p/ lines; echo p >>binary'
	before=$(project_state)
	ctl apply
	stopped 1 'conflict in binary$' 'conflict in lines$' 'nothing has changed'
	same "$(project_state)" "$before"
	logged apply '.status == 1 and .files == 0 and .conflicts == ["binary", "lines"]'
	ctl apply --markers
	status_is 1
	person 'sed -n 2,6p lines; cat fine; cat binary binary~agent | tr -d "\0"; git log -1 --format=%s sbsh/main'
	out_is '<<<<<<< host' 2p ======= 2a '>>>>>>> agent' x p a Fine
	ctl apply
	gives 'nothing to apply'
}

@test "sessions lists the work, and reset drops it" {
	local list=(sbshctl sessions)
	[[ $WAY != sandbox ]] || list=(as agent "${list[@]}")
	work 'echo x >one; git add one; git commit -qm One; echo y >two'
	try "${list[@]}"
	out_has "$SBSH_SESSION +[0-9a-z.]+ +2 +1 +0  $WORKSPACE\$"
	same "$("${list[@]}" --json | jq -c "select(.session == \"$SBSH_SESSION\") | [.workspace, .files, .commits, .jobs]")" \
		"[\"$WORKSPACE\",2,1,0]"
	ctl reset
	gives
	logged drop '.why == "reset"'
	work 'ls; git log --format=%s'
	out_is docs lines notes.txt First
}

@test "a file of the person's where the agent has a directory is a conflict, for sync too" {
	work 'mkdir new; echo x >new/file; git add -A'
	person 'echo p >new; rm -r docs; echo p >docs'
	work 'sbsh sync 2>&1 || echo "status $?"; cat docs'
	out_has 'which stay, in: new$'
	out_has '^status 1$'
	out_has '^p$'
	ctl apply
	stopped 1 'conflict in new$'
}
