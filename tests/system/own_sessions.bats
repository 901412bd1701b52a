#!/usr/bin/env bats
# agent-sandbox's sessions: --session, unnamed runs, and what --patch delivers.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/editing

OWN=/home/agent/.local/state/agent-sandbox/sessions
PATCH=/tmp/own.patch
COMMIT='git -c user.name=A -c user.email=a@b commit -q'

setup() {
	drop_sessions
	reset_host 'allow = *'
	rm -f "$PATCH"
}

own() { try as agent env -C "$WORKSPACE" "$@"; }
sandbox() { own agent-sandbox "$@"; }
count_sessions() { find "$OWN" -mindepth 1 -maxdepth 1 | wc -l; }
start_sandbox() {
	start_client setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" \
		HOME=/home/agent agent-sandbox "$@"
}

# Runs the command line that the last run has printed.
take_work() {
	local line
	line=$(grep -o 'sbshctl apply --session run-[0-9a-f]*' "$ERR")
	same "$(wc -l <<<"$line")" 1
	# shellcheck disable=SC2086
	own $line
	status_is 0
}

@test "the agent can commit in a repository of one of the account's other groups" {
	groupadd -f shared
	gpasswd -a agent shared
	own sh -c "git init -q -b main --shared && git add . && $COMMIT -m First && chgrp -R shared ."
	gives
	sandbox --preset dev -c 'git status --short'
	gives
	err_is
	sandbox --preset dev --session one -c "seq 600 | split -l 1 && git add . && $COMMIT -m Second"
	gives
	# shellcheck disable=SC2046
	kill -KILL $(pgrep -x sbsh-session)
	await has_no_session
	sandbox --preset dev --session one -c "echo more >>notes.txt && $COMMIT -am Third"
	gives
	own sbshctl apply --session one
	status_is 0
	own sh -c 'git fsck && git log --format=%s sbsh/main'
	gpasswd -d agent shared
	gives Third Second First
}

@test "--session resumes its files, by name and workspace, also in a new process" {
	sandbox --session one -c 'echo a >file; echo b >/tmp/f'
	gives
	err_is
	same "$(jq -r 'select(.event == "start").session' "${OWN%/*}/audit.log" | tail -n 1)" one
	sandbox --session one -c 'cat file /tmp/f'
	gives a b
	sandbox --session two -c ls
	gives notes.txt
	install -d -o agent -g agent /srv/second
	sandbox --session one --dir /srv/second -c ls
	gives
	local pids
	mapfile -t pids < <(pgrep -x sbsh-session)
	kill -KILL "${pids[@]}"
	sandbox --session one -c 'cat file'
	gives a
	sandbox --session '' -c true
	stopped 125 'takes a name'
}

@test "saved work is the caller's alone, and no container shows it" {
	sandbox --session one -c 'echo private-edit >file'
	await grep -rqa private-edit "$OWN"
	same "$(stat -c '%U %a' "$OWN")" 'agent 700'
	sandbox --set 'mounts=/home/agent' --set 'show=.local' -c "! grep -Rs private-edit /home/agent && ! ls $OWN"
	gives
	sandbox --dir /home/agent --set 'show=.local' --set writes=discard -c "! grep -Rs private-edit . && ! ls $OWN"
	gives
}

@test "an unnamed run starts clean, and one line says how to take its work" {
	sandbox --set writes=keep -c 'echo a >file'
	gives
	err_has "^sbsh: this run's changes are kept for 30 days"
	same "$(wc -l <"$ERR")" 1
	cp "$ERR" "$SCRATCH/line"
	await has_no_session
	sandbox --set writes=keep -c 'ls; echo >/tmp/scratch'
	gives notes.txt
	err_is
	same "$(count_sessions)" 1
	cp "$SCRATCH/line" "$ERR"
	take_work
	same "$(<"$WORKSPACE/file")" a
}

@test "an unnamed run is kept for 30 days, and a named session for good" {
	sandbox --session named --set keep_for=0.1s -c 'echo a >file'
	sandbox --set writes=keep -c 'echo b >file'
	await has_no_session
	touch -d '29 days ago' "$OWN"/*/work
	sandbox --set writes=keep -c true
	same "$(count_sessions)" 2
	touch -d '31 days ago' "$OWN"/*/work
	sandbox --set writes=keep -c true
	same "$(count_sessions)" 1
	sandbox --session named -c 'cat file'
	gives a
}

@test "unnamed runs are bounded on disk, with the remedy, and none is dropped" {
	local n limits=(--set writes=keep --set tmp_size=256K --set max_sessions=1)
	for n in 1 2 3; do
		sandbox "${limits[@]}" -c 'head -c 200K /dev/urandom >file'
		status_is 0
	done
	sandbox "${limits[@]}" -c 'echo ran'
	stopped 125 'limit is 512K' "sbshctl reset.*'run-"
	same "$(count_sessions)" "$n"
	own sbshctl apply --session "$(grep -o 'run-[0-9a-f]*' "$ERR" | head -n 1)"
	sandbox "${limits[@]}" -c 'echo ran'
	gives ran
}

@test "without a home, the work is kept beside the log" {
	install -d -o agent /tmp/homeless
	own HOME=/nonexistent agent-sandbox --log /tmp/homeless/audit.log --set writes=keep -c 'echo a >file'
	gives
	own HOME=/nonexistent sh -c "$(sed 's/.*with: //' "$ERR")"
	status_is 0
	same "$(<"$WORKSPACE/file")" a
}

@test "a killed run's work is kept" {
	start_sandbox --set writes=keep -c 'echo a >file; echo ready; sleep 99'
	kill -KILL "$CLIENT"
	await has_no_session
	own sbshctl diff --session "$(as agent sbshctl sessions | grep -o 'run-[0-9a-f]*')" --stat
	status_is 0
	out_has '^ file '
}

@test "what a patch has delivered is not kept, but commits that it lacks are" {
	commit_workspace
	sandbox --patch "$PATCH" -c 'echo a >file'
	err_is
	same "$(count_sessions)" 0
	rm "$PATCH"
	sandbox --patch "$PATCH" -c "git checkout -qb topic && echo a >file && git add file && $COMMIT -m Work && git checkout -q -"
	status_is 0
	[[ ! -s $PATCH ]]
	take_work
	same "$(as agent git -C "$WORKSPACE" log -1 --format=%s sbsh/topic)" Work
}

@test "a run that is refused or changes nothing leaves the last patch as it was" {
	sandbox --patch "$PATCH" -c 'echo a >file'
	cp "$PATCH" "$SCRATCH/first"
	sandbox --patch "$PATCH" --deny rm -c 'rm notes.txt'
	status_is 126
	sandbox --patch "$PATCH" --mcp </dev/null
	status_is 0
	err_has 'stays as it was'
	cmp "$PATCH" "$SCRATCH/first"
	sandbox --patch "$PATCH" -c 'echo b >other'
	same "$(grep -c '^diff' "$PATCH") $(grep -c other "$PATCH")" '1 2'
}

@test "--patch needs no share of the log, and works without saving" {
	sandbox --patch "$PATCH" --log /tmp/small.log --set log_share=1M -c 'echo a >file; seq 999999 >&2'
	grep -qx +a "$PATCH"
	sandbox --patch "$PATCH" --set save_work=no -c 'echo b >file'
	gives
	err_is
	grep -qx +b "$PATCH"
	same "$(count_sessions)" 0
}

@test "SIGTERM while a script waits for input still gives the patch" {
	local input=$SCRATCH/input fd
	mkfifo "$input"
	exec {fd}<>"$input"
	echo 'echo a >file; echo ready' >&"$fd"
	start_sandbox --patch "$PATCH" <"$input"
	await no_supervisors
	kill -TERM "$CLIENT"
	finish
	status_is 143
	grep -qx +a "$PATCH"
}

@test "with a session, the edits of Claude Code's shell prefix last from call to call" {
	local line
	for line in 'echo a >file' 'echo b >>file; cat file'; do
		rm -f /tmp/claude-1a2b-cwd
		own CLAUDE_CODE_SHELL_PREFIX='agent-sandbox --session claude' bash -c 'CLAUDE_PID=$$ "$@"; exit' claude \
			agent-sandbox --session claude --patch "$PATCH" \
			"source /none || true && eval ${line@Q} < /dev/null && pwd -P >| /tmp/claude-1a2b-cwd"
	done
	gives a b
	err_is
	grep -qx +b "$PATCH"
}
