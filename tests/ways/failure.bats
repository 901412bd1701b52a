#!/usr/bin/env bats
# When sbsh cannot do its job nothing runs: 125, the cause and the remedy.
load ../harness/lib

# Without a last good policy to fall back on.
restart() {
	[[ $WAY != sandbox ]] || return 0
	[[ ! -f /run/test/sbshd.pid ]] || stop sbshd
	start_sbshd
}

teardown() {
	umount "${LOG%/*}" 2>/dev/null || true
	write_policy
	restart
}

@test "sbshd is down" {
	only ssh su "needs no sbshd"
	local signal
	for signal in TERM KILL; do
		stop sbshd "$signal"
		agent 'echo ran'
		start_sbshd
		stopped 125 'sbshd' 'start'
	done
	agent 'echo ran'
	gives ran
}

@test "the log's disk is full" {
	agent true
	mount -t tmpfs -o "size=64k,mode=700,uid=$(stat -c %u "${LOG%/*}")" small "${LOG%/*}"
	restart
	not cp /dev/zero "${LOG%/*}/filler"
	agent "echo ran # $(repeat x 8192)"
	stopped 125 'log' 'No space left'
	rm "${LOG%/*}/filler"
	agent 'echo ran'
	gives ran
	sbshctl verify "$LOG"
	[[ $WAY == sandbox ]] || stop sbshd
	await umount "${LOG%/*}"
	[[ $WAY == sandbox ]] || start_sbshd
}

is_at_rest() { pgrep -P "$(pgrep -d, -x sbsh-init)" && ! pgrep -u agent -r R,D; }

@test "a command waits until its start is on record" {
	[[ $WAY == su && $BACKEND != docker ]] || skip "not for this way: it makes no difference"
	# The gate would hold the command too.
	policy 'allow = *' 'mode = untraced' 'parked = 0'
	await nothing_left
	local head=${LOG%/*}/.audit.log.state/head
	daemon flock --no-fork "$head" tail -f /dev/null
	await grep -q "FLOCK .* $(pid_of flock) " /proc/locks
	send 'exec sleep 600' &>/dev/null 3>&- &
	await grep -q -- "-> FLOCK .*:$(stat -c %i "$head") " /proc/locks
	await is_at_rest
	local early
	early=$(pgrep -x sleep -u agent) || true
	stop flock
	await pgrep -x sleep -u agent
	kill "$(pgrep -x sleep -u agent)"
	logged end
	same "$early" ''
}

@test "the log is read-only" {
	agent true
	# A bind starts writable, and stays so if a supervisor opens the log through it at that moment.
	mount --mkdir --bind -o ro "${LOG%/*}" "$SCRATCH/read-only"
	mount --bind "$SCRATCH/read-only" "${LOG%/*}"
	umount "$SCRATCH/read-only"
	restart
	agent 'echo ran'
	umount --lazy "${LOG%/*}"
	stopped 125 "${LOG%/*}" 'Read-only'
}

@test "the policy has a mistake" {
	write_policy 'allow = @default' 'alow = rm'
	restart
	agent 'echo ran'
	stopped 125 "sbsh\.conf:$(wc -l <"$POLICY")" alow
	policy 'allow = @default'
	agent 'echo ran'
	gives ran
}

@test "the policy can be changed by others" {
	only ssh su "a user may give agent-sandbox any policy"
	chmod 666 "$POLICY"
	restart
	agent 'echo ran'
	stopped 125 'sbsh\.conf' root
}

@test "the policy is over 1 MiB" {
	repeat $'# A comment that only takes up room.\n' 30000 >>"$POLICY"
	restart
	agent 'echo ran'
	stopped 125 '1 MiB'
}

@test "the workspace is missing" {
	only ssh su "the workspace is the current directory"
	rm -r "$WORKSPACE"
	agent 'echo ran'
	stopped 125 "$WORKSPACE"
}

@test "the container's first program is missing" {
	mv /usr/local/libexec/sbsh{,.away}
	if [[ $WAY == sandbox ]]; then agent 'echo ran'; else stop sbshd && try timeout 10 sbshd; fi
	mv /usr/local/libexec/sbsh{.away,}
	stopped 125 sbsh-init
}
