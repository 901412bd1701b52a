#!/usr/bin/env bats
# Input far past a stated limit is refused, by a process that may use little memory and CPU time.
# shellcheck disable=SC2016
load ../harness/assert

CONF=$SCRATCH/sbsh.conf

ctl() { try prlimit --cpu=10 --as=$((${MEGABYTES:-160} << 20)) "$BUILD/bin/sbshctl" "$@"; }

# policy_refused REGEX: for the [default] section on standard input.
policy_refused() {
	{ echo '[default]' && cat; } >"$CONF"
	ctl check --config "$CONF" --user root
	status_is 1 || status_is 125
	err_has "$1"
}

@test "lines that nest without end" {
	local opening
	printf '[default]\nallow = *\n' >"$CONF"
	for opening in '( ' '{ ' '$(' '"$(' '${a:-' '$((' '<(' 'if ' 'f() { ' 'case a in a) ' 'eval '; do
		ctl explain --config "$CONF" "$(repeat "$opening" $((120000 / ${#opening})))"
		status_is 125
		grep -q 'limit of' "$OUT" "$ERR" || fail "$opening names no limit"
	done
}

@test "a policy, and settings, of a terabyte" {
	truncate -s 1T "$SCRATCH/huge"
	ctl check --config "$SCRATCH/huge"
	err_has 'limit of 1 MiB'
	policy_refused 'limit of 1 MiB' <<<"claude_settings = $SCRATCH/huge"
}

@test "network rules, pairs of host and port, and secrets" {
	policy_refused 'more than 1000 network rules' <<<"network = $(seq -s, -f h%g.test 50000)"
	policy_refused 'more than 2000 pairs' <<<"network = $(seq -s, -f '*.test:%g' 400), $(seq -s, -f h%g.test 400)"
	policy_refused 'at most 32 secrets' < <(
		echo "network = a.test" && echo "secrets = $(seq -s, -f s%g 1000)"
		seq 1000 | sed 's,.*,[secret s&]\nfile = /s\nenv = S&\nhosts = a.test,'
	)
}

@test "a log whose one line unpacks to a gigabyte" {
	head -c 10M /dev/zero | zstd -q >"$SCRATCH/part"
	for _ in {1..100}; do cat "$SCRATCH/part"; done >"$SCRATCH/audit.log.zst"
	MEGABYTES=400 ctl verify "$SCRATCH/audit.log.zst"
	status_is 1
	grep -q 'line 1 is not a whole record' "$OUT" "$ERR"
}
