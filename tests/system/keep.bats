#!/usr/bin/env bats
# writes = keep: files that last from one command of a session to the next.
load ../harness/lib
load ../harness/editing
load ../harness/parking

setup() {
	restart_sbshd
	reset_host 'allow = *' 'writes = keep'
}

@test "files last, /tmp and HOME included, but each command has a new container" {
	local before
	before=$(snapshot)
	agent 'echo one >new; echo two >/tmp/f; echo three >~/f; echo >/dev/shm/f; rm notes.txt; sleep 99 &'
	agent 'cat * /tmp/f ~/f; ls /dev/shm; ! pgrep sleep'
	gives one two three
	same "$(snapshot)" "$before"
	await nothing_left
}

@test "sessions and accounts are kept apart" {
	add_account second -s /usr/local/bin/sbsh -G sbsh
	in_session a agent 'echo a >file'
	try ssh -o ControlPath=none -o SetEnv=SBSH_SESSION=../b agent@localhost 'echo b >file'
	in_session a agent 'cat file'
	gives a
	in_session ../b agent 'cat file'
	gives b
	agent ls
	gives notes.txt
	SBSH_SESSION=a try su second -c ls
	gives notes.txt
}

@test "parallel commands see each other's files" {
	spawn 'echo a >first; echo ready; until [[ -e second ]]; do sleep 0.02; done; cat second'
	agent 'cat first; echo b >tmp; mv tmp second'
	gives a
	finish
	gives ready b
}

@test "commands that start at once share one new session" {
	local n pids=()
	for n in {1..12}; do
		in_session burst send "echo >file$n" &
		pids+=($!)
	done
	for n in "${pids[@]}"; do wait "$n"; done
	in_session burst agent 'ls file* | wc -l'
	gives 12
}

@test "an idle session sees what the host has changed" {
	put dir/gone text
	agent 'cat notes.txt dir/gone later; echo >dir/own'
	put notes.txt changed
	put later text
	rm "$WORKSPACE/dir/gone"
	agent 'cat notes.txt later; ls dir; sbsh diff --stat'
	gives changed text own ' dir/own | +1 -0 (new)' ' 1 file changed, 1 insertion(+), 0 deletions(-)'
	err_is
}

@test "each kind of change of the host's is seen, and below the top without new overlays" {
	local look='find . -mindepth 1 -printf "%p %y %m %l\n" | sort; grep -Rs . | sort; cat {.,*}/new'
	local mounted='stat -c %z /run/sbsh/changes' dir name before
	for dir in . dir own; do
		for name in edited replaced deleted closed retyped swapped/old shut/f; do
			put "$dir/$name" before
		done
		ln -s edited "$WORKSPACE/$dir/link"
	done
	agent "echo >own/f; rm own/f; $look; sbsh diff; $mounted"
	before=$(tail -n 1 "$OUT")
	for dir in dir own .; do
		unconfined "cd $dir && echo after >>edited && echo after | tee new >next && mv next replaced &&
			rm deleted retyped && mkdir made retyped && echo after >made/f && chmod 0 closed &&
			ln -sf replaced link && mv swapped moved && mkdir swapped && chmod 500 shut"
		gives
		like_bash "$look"
		out_has "replaced:after$"
		agent "$mounted"
		[[ $dir == . ]] || gives "$before"
	done
	echo last >>"$WORKSPACE/dir/replaced"
	agent 'echo agent >>dir/replaced; sbsh diff | tail -n 3'
	gives ' after' ' last' +agent
}

@test "a mount that the host makes within the workspace is not looked behind" {
	put dir/covered text
	mount --make-shared /srv
	agent 'ls dir'
	gives covered
	mount -t tmpfs cover "$WORKSPACE/dir"
	echo text >"$WORKSPACE/dir/mounted"
	agent 'ls dir'
	await umount "$WORKSPACE/dir"
	gives mounted
}

@test "a parked container sees the host's changes, and does not keep its session from ending" {
	local writes
	for writes in discard keep; do
		policy 'allow = *' "writes = $writes" 'max_sessions = 1'
		put dir/file before
		rm -f "$WORKSPACE/dir/new"
		park 'cat dir/file dir/new; true'
		put dir/file after
		put dir/new text
		agent 'cat dir/file dir/new'
		gives after text
		ran_parked
	done
	park
	in_session other agent ls
	gives dir notes.txt
}

@test "a replaced workspace and a new match of hide are noticed" {
	policy 'allow = *' 'writes = keep' 'hide = *.key'
	agent 'echo a >file'
	put new.key secret
	agent ls
	gives file notes.txt
	mv "$WORKSPACE" "$SCRATCH/old"
	install -d -o agent -g agent "$WORKSPACE" "$WORKSPACE/inner"
	agent ls
	gives file inner
}

@test "when both change a file the agent keeps its own, and the diff warns" {
	agent 'echo agent >>notes.txt'
	echo host >>"$WORKSPACE/notes.txt"
	agent 'tail -n 1 notes.txt; sbsh diff'
	out_has '^agent$'
	out_lacks host
	err_has '^sbsh: the host has changed these too.*: notes.txt$'
}

@test "the diff warns of an edited file that the host has deleted" {
	local name
	for name in appended dir/deep/replaced unchanged; do put "$name" text; done
	agent 'echo more >>appended; echo >fresh'
	agent 'sed -i s/t/T/ dir/deep/replaced; echo >dir/fresh'
	agent 'sbsh diff'
	err_is
	rm -r "${WORKSPACE:?}"/{appended,dir,unchanged}
	agent 'sbsh diff --stat'
	out_has '^ appended \| \+1 -0$'
	err_has '^sbsh: the host has changed these too.*: appended, dir/deep/replaced$'
}

@test "it warns of that for a file that the agent made and the host took over" {
	put dir/other text
	agent 'echo first >dir/new'
	put dir/new first
	agent 'echo second >>dir/new'
	rm "$WORKSPACE/dir/new"
	agent 'sbsh diff'
	err_has '^sbsh: the host has changed these too.*: dir/new$'
}

@test "it warns of that while the session stays busy too" {
	spawn 'echo more >>notes.txt; echo ready; sleep 99'
	rm "$WORKSPACE/notes.txt"
	agent 'sbsh diff'
	err_has '^sbsh: the host has changed these too.*: notes.txt$'
}

@test "once the patch is applied on the host, the diff is empty" {
	put old text
	agent 'echo more >>notes.txt; mv old new; sbsh diff'
	as agent git -C "$WORKSPACE" apply <"$OUT"
	agent 'sbsh diff'
	gives
	err_is
}

@test "sbsh reset drops the files, on record, and only its own session's" {
	in_session a agent 'echo a >file; echo >/tmp/f'
	in_session b agent 'echo b >file'
	in_session a agent 'sbsh reset'
	gives
	in_session a agent 'ls . /tmp'
	gives .: notes.txt '' /tmp:
	logged drop '.why == "reset" and .session == "a" and .user == "agent" and .files == 2'
	in_session b agent 'cat file'
	gives b
}

@test "sbsh reset rescues a session that has locked itself out" {
	agent 'rmdir ~; chmod 0 . /tmp'
	agent 'sbsh reset'
	gives
	agent ls
	gives notes.txt
}

@test "keep_for ends an idle session, on record, and never a busy one" {
	policy 'allow = *' 'writes = keep' 'keep_for = 0.2s'
	agent 'echo a >file; sleep 0.5'
	logged drop '.why == "keep_for" and .files == 1'
	same "$(new_lines | jq -r .event | grep -xE 'end|drop' | xargs)" 'end drop'
	agent ls
	gives file notes.txt
}

@test "a session outlives sbshd, stopped or killed" {
	agent 'echo a >file; echo b >/tmp/f'
	stop sbshd
	start_sbshd
	agent 'cat file /tmp/f'
	gives a b
	stop sbshd KILL
	start_sbshd
	agent 'cat file /tmp/f'
	gives a b
	same "$(records drop)" ''
}

@test "a reload drops nothing, whatever it changes" {
	install -d -o agent -g agent /srv/second
	agent 'echo a >file'
	WORKSPACE=/srv/second policy 'allow = *' 'writes = keep'
	agent ls
	gives
	policy 'allow = *'
	agent ls
	gives notes.txt
	try sbshctl diff --user agent --dir "$WORKSPACE" --stat
	out_has '^ file '
	policy 'allow = *' 'writes = keep' 'hide = notes.txt'
	agent ls
	gives file
	same "$(records drop)" ''
}

@test "a busy session takes no command under a policy with other mounts" {
	spawn 'echo ready; sleep 99'
	policy 'allow = *' 'writes = keep' 'mounts = /usr/local'
	agent 'cat notes.txt'
	stopped 125 'try again'
}

@test "a directory made ahead of the host's does not uncover what is hidden in that" {
	agent 'mkdir conf keys'
	put conf/key secret
	put conf/plain shown
	put keys/key secret
	policy 'allow = *' 'writes = keep' 'hide = conf/key, keys'
	agent 'cat conf/plain; ! grep -Rs secret . /run/sbsh/changes/{base,upper}'
	gives shown
}

@test "a directory that the host makes or closes later is closed, though the agent has its own" {
	local dir dirs=("$WORKSPACE" /srv/shown /opt/stacked) # The last is on an overlay.
	rm -rf "${dirs[@]:1}"
	install -d -o agent -g agent "${dirs[@]}" "${dirs[@]/%//closed}"
	policy 'allow = *' 'writes = keep' 'mounts = /srv/shown, /opt/stacked'
	agent "mkdir ${dirs[*]/%//made} && echo own | tee ${dirs[*]/%//closed/own} >/dev/null"
	gives
	for dir in "${dirs[@]/%//made}" "${dirs[@]/%//closed}"; do
		install -d -o root -g root -m 755 "$dir"
		echo secret >"$dir/file"
	done
	local read="cat ${dirs[*]/%//{made,closed\}/file} ${dirs[*]/%//{made,closed\}/f?le}"
	unconfined "$read | wc -l"
	gives 12
	agent "$read | wc -l"
	gives 12
	chmod 700 "${dirs[@]/%//made}" "${dirs[@]/%//closed}"
	unconfined "$read | wc -l"
	gives 0
	agent "$read; ls ${dirs[*]/%//made}; ln closed/file link; mv made/file .
		grep -Rs secret . /run/sbsh/changes/{base,upper}; sbsh diff; cat ${dirs[*]/%//closed/own} | wc -l"
	out_lacks 'secret|^file$'
	out_has '^3$'
}

@test "in another's workspace, a running command loses a directory that root closes" {
	chown -R other: "$WORKSPACE"
	install -d -m 777 "$WORKSPACE/dir"
	echo secret >"$WORKSPACE/dir/file"
	spawn 'echo >dir/own && cat dir/file >/dev/null && echo ready
		until [[ -e /tmp/go ]]; do sleep 0.02; done; cat dir/later'
	chmod 700 "$WORKSPACE/dir"
	echo secret >"$WORKSPACE/dir/later"
	agent 'echo >/tmp/go'
	finish
	out_is ready
	err_has 'later: Permission denied'
	chmod 755 "$WORKSPACE/dir"
	agent 'cat dir/later'
	gives secret
}

@test "a session follows the account's groups, and a third party's files take the writes they allow" {
	groupadd -f readers
	install -d -g readers -m 750 "$WORKSPACE/shared"
	install -g readers -m 660 "$WORKSPACE/notes.txt" "$WORKSPACE/shared/file"
	WAY=su agent 'cat shared/file'
	status_is 1
	gpasswd -a agent readers
	WAY=su agent 'echo more >>shared/file && tail -n 1 shared/file'
	gpasswd -d agent readers
	gives more
}

@test "a workspace on an overlay takes writes, and keeps them under new overlays" {
	local WORKSPACE=/opt/project
	install -d -o agent -g agent "$WORKSPACE"
	put dir/old text
	put .env secret
	policy 'allow = *' 'writes = keep'
	agent 'echo more >>dir/old; echo >new'
	put later text
	agent 'rm later; cat dir/old; ls -A'
	gives text more dir new
}

@test "sessions are bounded, and an empty one makes way" {
	policy 'allow = *' 'writes = keep' 'max_sessions = 2'
	in_session a agent 'echo >file'
	in_session idle agent ls
	in_session b agent 'echo >file'
	gives
	in_session c agent ls
	stopped 125 'max_sessions = 2' "'a'" "'b'"
	in_session a agent 'sbsh reset'
	in_session c agent ls
	gives notes.txt
}

@test "a full session can still be reviewed and cleared" {
	policy 'allow = *' 'writes = keep' 'tmp_size = 256K'
	agent 'yes >big; touch f{1..999}'
	err_has '^sbsh: .*sbsh reset'
	agent 'sbsh diff --stat'
	out_has '^ big '
	agent 'rm big f* && echo ok >new && cat new'
	gives ok
}

@test "kept files count against the memory of later commands" {
	has_controller memory || skip "no memory cgroup"
	local line='dd if=/dev/zero of=/dev/null bs=44M count=1 status=none'
	policy 'allow = *' 'writes = keep' 'memory = 64M'
	agent "$line"
	gives
	agent 'head -c 99M /dev/zero >big'
	err_has '^sbsh: .*32M .*memory'
	agent "$line"
	status_is 137
}

@test "all of an account's sessions count against its memory, and share half of it" {
	has_controller memory || skip "no memory cgroup"
	local session line='dd if=/dev/zero of=/dev/null bs=44M count=1 status=none'
	useradd -s /usr/local/bin/sbsh -G sbsh apart
	policy 'allow = *' 'writes = keep' 'memory = 64M'
	in_session a agent 'head -c 12M /dev/zero >big'
	in_session b agent 'head -c 12M /dev/zero >/tmp/big'
	for session in a b; do in_session "$session" agent true; done # By now each has been counted.
	in_session c agent "$line"
	status_is 137
	try su apart -c "$line"
	gives
	in_session c agent 'head -c 12M /dev/zero >big || ! stat -c %s big'
	out_is $((8 << 20))
	err_has '^sbsh: .*sessions also share half of .memory'
	in_session a agent 'sbsh reset'
	in_session c await send 'head -c 20M /dev/zero >big'
}

@test "a workspace under /tmp stays in its place" {
	install -d -o agent -g agent /tmp/deep/project
	WORKSPACE=/tmp/deep/project policy 'allow = *' 'writes = keep'
	agent 'echo a >file'
	agent 'cat file; ! mv /tmp/deep /tmp/moved && ! touch /tmp/deep/new'
	gives a
}

@test "sbshctl diff gives the same patch" {
	in_session a agent 'printf "\033[2J\n" >>notes.txt; sbsh diff'
	cp "$OUT" "$SCRATCH/own"
	try sbshctl diff --user agent --session a
	cmp "$OUT" "$SCRATCH/own"
	try script -qec 'sbshctl diff --user agent --session a' /dev/null
	out_has '^\+\\x1b'
	try sbshctl diff --user agent --session b
	stopped 125 "no session 'b'"
	try as other sbshctl diff --user agent
	stopped 125 'needs root'
}
