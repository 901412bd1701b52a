#!/usr/bin/env bats
# Saved work: what outlasts a session's process, and who can reach it.
# shellcheck disable=SC2016,SC2029
load ../harness/lib
load ../harness/editing

SESSIONS=/var/lib/sbsh/sessions

setup() {
	restart_sbshd
	reset_host 'allow = *' 'writes = keep'
}

teardown() {
	end_clients
	! mountpoint -q "$SESSIONS" || { drop_sessions 2>/dev/null || true; umount -l "$SESSIONS"; }
}

saved() { grep -rqsa "$1" "$SESSIONS"; }
work_dir() { echo "$SESSIONS"/agent.*/*/work; }

# kill_all NAME...: this throwaway host's processes of these names.
kill_all() {
	local name pids=()
	for name; do mapfile -t -O "${#pids[@]}" pids < <(pgrep -x "$name"); done
	((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null || true
}

no_saver() { ! pgrep -x sbsh-save >/dev/null; }

# What a crash leaves: only the disk.
crash() {
	kill_all sbsh-session sbsh-overlays
	await has_no_session # Or it would start another saver.
	kill_all sbsh-save
	await no_saver
}

@test "a session gets no other user's ids from a directory that was moved into its place" {
	agent 'echo edit >file'
	await saved edit
	crash
	chown other: "$SESSIONS"/agent.*/*
	chmod 777 "$SESSIONS"/agent.*/*
	agent true
	stopped 125 "cannot open the session's saved work: Operation not permitted"
	chown agent: "$SESSIONS"/agent.*/*
	agent 'cat file'
	gives edit
}

@test "the session has the account's ids and a filter, and the agent cannot reach it or its work" {
	policy 'allow = *' 'writes = keep' 'mounts = /var/lib/sbsh'
	agent 'echo private-edit >file'
	await saved private-edit
	local pid
	pid=$(pgrep -xo sbsh-session)
	same "$(awk '/^(Uid|Seccomp|NoNewPrivs):/ { print $2 }' "/proc/$pid/status" | xargs)" "$(id -u agent) 1 2"
	agent "! kill -0 $pid && ! pgrep sbsh-session && ! ls $SESSIONS && ! grep -Rs private-edit /var/lib /run"
	status_is 0
	out_is
	unconfined "kill -0 $pid && ! ls /proc/$pid/fd /proc/$pid/root/ && ! head -c1 /proc/$pid/environ && ! ls $SESSIONS"
	status_is 0
	out_lacks '^[0-9]+$'
}

@test "the work comes back after SIGKILL of any process, right after the command" {
	local name n=0
	commit_workspace
	for name in sbsh-session sbsh-overlays sbsh-save sbsh-logger sbsh-root 'sbsh-session sbsh-overlays'; do
		WAY=su agent "echo $((++n)) >>count"
		# shellcheck disable=SC2086
		kill_all $name
		[[ $name != sbsh-root ]] || { await is_gone "$(pid_of sbshd)" && start_sbshd; }
		WAY=su await send true
		WAY=su agent 'tail -n 1 count; sbsh diff | grep -c "^+[0-9]"'
		gives "$n" "$n"
		err_is
	done
}

@test "edits, deletions, modes, links, the index and commits all come back" {
	local look='git status --short --branch; git log --format="%H %s"; git stash list; cat new; ls -l link run | cut -c -10'
	put gone text
	commit_workspace
	agent 'git checkout -qb topic && echo a >new && git add new && git -c user.name=A -c user.email=a@b commit -qm Work &&
		echo b >>new && git add new && echo c >>new && rm gone && ln -s new link && install -m 755 /dev/null run'
	gives
	agent "$look"
	cp "$OUT" "$SCRATCH/before"
	await no_saver
	crash
	agent "$look"
	cmp "$OUT" "$SCRATCH/before"
	err_is
	logged drop '.why == "lost" and .user == "agent"'
}

@test "a long command's work is saved every few seconds, and it is told if its session dies" {
	spawn 'echo during-command >file; echo ready; sleep 99'
	await saved during-command
	await no_saver
	crash
	finish
	status_is 125
	err_has "^sbsh: the session's process has died"
	agent 'sbsh diff'
	status_is 0
	out_has '^\+during-command$'
	err_has 'its last changes may be lost'
}

@test "no caller waits for a save" {
	local fd
	agent true
	exec {fd}<"$(work_dir)"
	flock "$fd"
	agent 'echo first-edit >file'
	gives
	agent 'cat file; echo second-edit >>file'
	gives first-edit
	not saved first-edit
	flock -u "$fd"
	await saved second-edit
}

@test "a script's kept container saves after each of its commands" {
	local input=$SCRATCH/input fd
	mkfifo "$input"
	exec {fd}<>"$input"
	printf '%s\n' 'exec 7>/tmp/open' 'echo from-script >file' 'echo ready' >&"$fd"
	start_client su agent <"$input"
	await saved from-script
}

@test "after keep_for the work is back, and one line says that the scratch has gone" {
	put .gitignore /cache
	policy 'allow = *' 'writes = keep' 'keep_for = 0.1s'
	local path
	for path in /tmp/f cache; do
		agent "echo a >>file; echo b >$path"
		await has_no_session
		agent 'ls . /tmp'
		gives .: file notes.txt '' /tmp:
		err_is 'sbsh: this session has been restarted, and its /tmp and ignored files, such as installed dependencies, have gone'
	done
	await has_no_session
	agent 'cat file'
	gives a a
	err_is
}

@test "a session that holds nothing leaves nothing on disk" {
	policy 'allow = *' 'writes = keep' 'keep_for = 0.1s'
	agent 'cat notes.txt'
	await has_no_session
	same "$(find "$SESSIONS" -mindepth 2)" ''
}

@test "the work lasts through an upgrade that replaces every program" {
	local program
	agent 'echo a >file; echo b >/tmp/f'
	for program in /usr/local/libexec/sbsh/* /usr/local/sbin/sbshd; do
		cp -p "$program" "$program.new" && mv "$program.new" "$program"
	done
	stop sbshd
	start_sbshd
	agent 'cat file /tmp/f; sbsh diff --stat | head -n 1'
	gives a b ' file | +1 -0 (new)'
}

@test "new groups get a new process, with the same work" {
	groupadd -f latecomers
	WAY=su agent 'echo a >file'
	local before
	before=$(pgrep -xo sbsh-session)
	gpasswd -a agent latecomers
	WAY=su agent 'cat file'
	gpasswd -d agent latecomers
	gives a
	await is_gone "$before"
}

@test "saving needs no rule, no free place among max_commands and no share of the log" {
	policy 'allow = sleep' 'deny = git' 'writes = keep' 'max_commands = 1' 'log_share = 1M'
	spawn 'for i in {1..40000}; do echo "$i, and some more text to spend the share of the log"; done >&2
		echo unaided >file; echo ready; sleep 99'
	agent true
	stopped 125 max_commands
	await saved unaided
	try sbshctl diff --user agent
	out_has '^\+unaided$'
	rm -f /var/log/agent-sandbox/.audit.log.state/shares/agent
}

@test "torn or foreign work is set aside, and no empty patch passes for none" {
	local damage aside
	for damage in 'truncate -s 40 state' 'echo foreign >state' 'rm data.*' 'rm state' 'sed -i s/precious/poisoned/ data.*'; do
		agent 'echo precious >file'
		await no_saver
		crash
		(cd "$(work_dir)" && eval "$damage")
		agent 'sbsh diff'
		stopped 125 "set aside in $SESSIONS/agent"
		aside=$(grep -om 1 "$SESSIONS/[^; ]*" "$ERR")
		try sbshctl diff --user agent
		stopped 125 'set aside'
		agent 'echo new >other; sbsh diff'
		status_is 0
		err_has 'set aside'
		agent 'sbsh reset'
		agent 'sbsh diff'
		gives
		err_is
		compgen -G "$aside/*"
	done
}

@test "a crash before the first save makes an empty patch fail" {
	local fd
	agent true
	exec {fd}<"$(work_dir)"
	flock "$fd"
	agent 'echo a >file'
	crash
	flock -u "$fd"
	try sbshctl diff --user agent
	stopped 125 'may be lost'
	agent 'sbsh diff'
	stopped 125 'may be lost'
}

@test "save_work = no writes none of the work to disk, and tells of its loss" {
	policy 'allow = *' 'writes = keep' 'save_work = no'
	agent 'echo memory-only >file; sbsh diff'
	out_has '^\+memory-only$'
	err_is
	try sbshctl diff --user agent
	out_has '^\+memory-only$'
	not saved memory-only
	kill "$(pgrep -xo sbsh-session)"
	await has_no_session
	not saved memory-only
	agent 'sbsh diff'
	stopped 125 'only in memory'
}

@test "a session with a secret's value is not saved, says so once, and stays so" {
	agent 'echo earlier >old'
	install -m 600 <(echo real-value-of-the-key) /etc/sbsh/key
	policy 'allow = *' 'writes = keep' 'secrets = key' '[secret key]' 'file = /etc/sbsh/key' 'env = KEY' 'pass = env'
	agent 'echo "$KEY" >file; cat old'
	gives earlier
	err_has '^sbsh: .*pass = env.*not saved'
	policy 'allow = *' 'writes = keep'
	agent 'cp file copy; sbsh diff --stat | tail -n 1'
	out_has '^ 3 files changed'
	err_is
	kill "$(pgrep -xo sbsh-session)"
	await has_no_session
	not saved real-value
	saved earlier
}

@test "at the bound on disk new work is refused with the remedy, and none is dropped" {
	head -c 3M /dev/urandom | as agent tee "$WORKSPACE/large" >/dev/null
	policy 'allow = *' 'writes = keep' 'tmp_size = 1M'
	agent 'echo small >file'
	agent 'rm large; sbsh diff --stat'
	out_has '^ 2 files changed'
	err_has '^sbsh: .*only in memory.*sbshctl apply --user agent.*tmp_size'
	(($(du -sk "$SESSIONS" | cut -f 1) < 2048))
	agent 'cat file; echo more >other'
	status_is 1
	out_is small
	err_has 'No space left'
	try sbshctl apply --user agent
	[[ ! -e $WORKSPACE/large && -e $WORKSPACE/file ]]
	agent 'echo more >other'
	gives
	err_is
}

@test "on a full disk the work stays in memory past keep_for, and is saved once there is room" {
	mkdir -p "$SESSIONS"
	mount -t tmpfs -o size=256K,mode=700 small "$SESSIONS"
	policy 'allow = *' 'writes = keep' 'keep_for = 0.1s'
	agent '{ echo large-edit; seq 99999; } >file; sbsh diff --stat'
	out_has '^ file '
	err_has '^sbsh: .*No space left.*free some space'
	mount -o remount,size=8M "$SESSIONS"
	agent 'head -n 1 file'
	gives large-edit
	await saved large-edit
}

@test "saved sessions count towards max_sessions, and one that is applied makes way" {
	policy 'allow = *' 'writes = keep' 'max_sessions = 1' 'keep_for = 0.1s'
	in_session a agent 'echo a >file'
	await has_no_session
	in_session b agent true
	stopped 125 'max_sessions = 1' "'a'"
	sbshctl apply --user agent --session a
	in_session b agent 'cat file'
	gives a
}

@test "a new account with an old name, an old uid or both inherits nothing" {
	local next
	for next in 'former 2700' 'former 2701' 'later 2700'; do
		useradd -u 2700 -s /usr/local/bin/sbsh -G sbsh former
		chmod 777 "$WORKSPACE"
		try su former -c 'echo inherited >file'
		gives
		await no_supervisors
		await userdel former
		useradd -u "${next#* }" -s /usr/local/bin/sbsh -G sbsh "${next% *}"
		try su "${next% *}" -c 'ls; sbsh diff'
		gives notes.txt
		await no_supervisors
		await userdel "${next% *}"
		await has_no_session
	done
	saved inherited
}

@test "sessions stay apart under ControlMaster, as the manual names them" {
	local name master=(-o ControlMaster=auto -o ControlPersist=20 -o "ControlPath=$SCRATCH/master" -o SendEnv=SBSH_SESSION)
	for name in a b; do SBSH_SESSION=$name ssh "${master[@]}" agent@localhost "echo $name >>file"; done
	for name in a b; do
		try ssh "${master[@]}" -S none -o "SetEnv=SBSH_SESSION=$name" agent@localhost 'cat file'
		gives "$name"
	done
	ssh "${master[@]}" -O exit agent@localhost
}
