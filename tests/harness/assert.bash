# shellcheck shell=bash
# Running a program and judging what it did. Needs no throwaway host.

SCRATCH=${BATS_TEST_TMPDIR:-${TMPDIR:-/tmp}}
OUT=$SCRATCH/stdout
ERR=$SCRATCH/stderr
# Seconds. Only a failing test ever waits this long.
PATIENCE=${PATIENCE:-30}

# try PROGRAM ARG...: never fails. Sets $status, and leaves the two streams in $OUT and $ERR.
try() {
	tried=$*
	status=0
	rm -f "$OUT" "$ERR"
	("$@") >"$OUT" 2>"$ERR" 3>&- 4>&- || status=$?
}

# fail MESSAGE: fails, and shows what was tried last.
fail() {
	echo "$1"
	if [[ ${tried-} ]]; then
		echo "last run, with status ${status-}: ${tried:0:300}"
		head -c 1500 "$OUT" | head -n 40 | cat -v | awk '{ print "stdout: " $0 }'
		head -c 1500 "$ERR" | cat -v | awk '{ print "stderr: " $0 }'
	fi
	return 1
} >&2

status_is() { [[ $status == "$1" ]] || fail "expected status $1"; }

# These take the stream's lines, one in each argument. None means no output at all.
out_is() { has_lines "$OUT" "$@" || fail "expected on stdout: ${*:-nothing}"; }
err_is() { has_lines "$ERR" "$@" || fail "expected on stderr: ${*:-nothing}"; }
has_lines() { { (($# == 1)) || printf '%s\n' "${@:2}"; } | cmp -s - "$1"; }

# These take an extended regular expression.
out_has() { grep -aqE -- "$1" "$OUT" || fail "expected on stdout: /$1/"; }
err_has() { grep -aqE -- "$1" "$ERR" || fail "expected on stderr: /$1/"; }
out_lacks() { ! grep -aqE -- "$1" "$OUT" || fail "unexpected on stdout: /$1/"; }
err_lacks() { ! grep -aqE -- "$1" "$ERR" || fail "unexpected on stderr: /$1/"; }

# gives LINE...: status 0, and just these lines of output.
gives() { status_is 0 && out_is "$@"; }

# stopped STATUS REGEX...: no output, and a message from sbsh that matches each REGEX.
stopped() {
	local regex
	status_is "$1" && out_is && err_has '^sbsh: ' || return
	for regex in "${@:2}"; do err_has "$regex" || return; done
}

# same ACTUAL EXPECTED
same() { [[ $1 == "$2" ]] || fail "expected '${2:0:500}', got '${1:0:500}'"; }

# not PROGRAM ARG...: unlike `!`, this fails a test.
not() { ! "$@" || fail "should have failed: $*"; }

# await PROGRAM ARG...: tries until it succeeds.
await() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@" &>/dev/null; do
		((SECONDS < deadline)) || { "$@" || fail "waited in vain for: $*"; return; }
		sleep 0.02
	done
}

# repeat TEXT COUNT
repeat() { awk -v text="$1" -v count="$2" 'BEGIN { while (count-- > 0) printf "%s", text }'; }
