# shellcheck shell=bash
# What the tests of approvals add to lib.bash.

# person ARG...: sbshctl approve, as whoever may approve for the agent in this way.
person() {
	if [[ $WAY == sandbox ]]; then as agent sbshctl approve "$@"; else sbshctl approve "$@"; fi
}

approve() { try person "$@"; }
approver_name() { if [[ $WAY == sandbox ]]; then echo agent; else echo root; fi; }

# Sets $ID to the id in the last refusal on standard error.
take_id() {
	ID=$(grep -aoE '(approve|id) [0-9a-f]{16}' "$ERR" | tail -n 1 | cut -d ' ' -f 2)
	[[ $ID ]] || fail 'the refusal has no id'
}

# refused_and_approved LINE OPTION...
refused_and_approved() {
	agent "$1"
	take_id
	approve "$ID" "${@:2}"
	status_is 0
}

# start_watch [COMMAND...]: someone watches, and reads what `answer` types.
start_watch() {
	mkfifo "$SCRATCH/answers"
	exec 8<>"$SCRATCH/answers"
	local who=("$@")
	(($#)) || [[ $WAY != sandbox ]] ||
		who=(setpriv --reuid agent --regid agent --init-groups env HOME=/home/agent)
	"${who[@]}" sbshctl approve --watch <&8 &>"$SCRATCH/watch" 3>&- 4>&- &
	WATCH=$!
	watch_shows Watching
}

watch_shows() { await grep -qE -- "$1" "$SCRATCH/watch" || fail "the watch: $(cat "$SCRATCH/watch")"; }
answer() { echo "$1" >&8; }

stop_watch() {
	[[ ${WATCH-} ]] || return 0
	kill "$WATCH"
	wait "$WATCH" || true
	WATCH=
}

waiting() { person --json | jq -r 'select(.state == "waiting").approval'; }
is_waiting() { [[ $(waiting | grep -c .) == "${1:-1}" ]]; }

# hold LINE: starts it, and sets $ID once it waits for a person.
hold() {
	spawn "echo ready; $1"
	await is_waiting
	ID=$(waiting)
}

revoke_all() {
	local id
	for id in $(person --grants --json | jq -r .approval); do person --revoke "$id"; done
}

teardown() {
	stop_watch
	end_clients
	revoke_all
}
