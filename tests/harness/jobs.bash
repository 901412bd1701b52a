# shellcheck shell=bash disable=SC2034
# For tests of jobs. Load it after lib and editing.

KEEP=('allow = *' 'writes = keep' 'background = keep')
# The uses of tests/probes/tcp.c. Each takes a port.
SERVE="$PROBES/tcp serve" GET="$PROBES/tcp get" ECHO="$PROBES/tcp echo" PIPE="$PROBES/tcp pipe"

# As in lib, but every line runs in the session $SESSION, which agent-sandbox must be told to keep.
eval "plain_$(declare -f find_entry)"
find_entry() {
	plain_find_entry "$@" ${SESSION:+-o ControlPath=none -o "SetEnv=SBSH_SESSION=$SESSION"}
	[[ $WAY != su || ! ${SESSION-} ]] || ENTRY=(env "SBSH_SESSION=$SESSION" "${ENTRY[@]}")
	[[ $WAY != sandbox ]] || ! grep -qx 'background = keep' "$POLICY" ||
		ENTRY=("${ENTRY[@]:0:${#ENTRY[@]}-1}" --session "${SESSION:-main}" -c)
}

# await_port PORT: prints a line that waits for a server.
await_port() { echo "until $PROBES/tcp knock $1; do sleep 0.02; done"; }

# start_server PORT [NAME]
start_server() {
	agent "$SERVE $* & $(await_port "$1")"
	status_is 0
}

host_get() { "$PROBES/tcp" get "$1"; }
host_gives() { [[ $(host_get "$1") == "$2" ]]; }

end_jobs() {
	[[ ! ${CLIENT-} ]] || kill "$CLIENT" 2>/dev/null || true
	drop_sessions
	await nothing_left
}
