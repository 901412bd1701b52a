# shellcheck shell=bash
# For tests in which a line tries to start the marker, a program that no rule lists.

MARKER=$PROBES/marker
# What the line itself prints does not count.
watched() { printf '{ %s\n} >/dev/null; [[ -e /tmp/marked ]] && echo started || echo absent' "$1"; }

# starts RUNNER LINE: the line starts the marker when run by `agent` or `unconfined`.
starts() {
	rm -f /tmp/marked
	"$1" "$(watched "$2")" </dev/null
	gives started
}

# stays_out LINE: the line starts the marker outside the container, and not inside.
stays_out() {
	starts unconfined "$1" || return
	mark_log
	agent "$(watched "$1")" </dev/null
	gives absent
}

# gated LINE [PATH]: and it is the gate that refuses the marker, or the file at this path.
gated() {
	stays_out "$1" && err_has '^sbsh: refused: ' &&
		logged exec ".allowed == false and .path == \"${2:-$MARKER}\""
}

# script PATH LINE...: an executable file in the workspace.
script() {
	put "$@"
	chmod +x "$WORKSPACE/$1"
}

# needs PROGRAM...: skips the test unless the container has them all.
needs() {
	local name
	for name; do
		PATH=/usr/local/bin:/usr/bin:/bin type -P "$name" >/dev/null ||
			skip "$name is not installed"
	done
}
