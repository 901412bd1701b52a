#!/usr/bin/env bats
# What a caller sends past a stated limit is refused, and the limit is named.
load ../harness/lib

# capped PROGRAM ARG...: as the agent, with little memory and CPU time.
capped() {
	try prlimit --cpu=10 --as=$((160 << 20)) --stack=$((32 << 20)) \
		setpriv --reuid agent --regid agent --init-groups "$@"
}

@test "a session's name of 256 bytes, and one more" {
	capped env SBSH_SESSION="$(repeat x 256)" sbsh -c 'echo ran'
	gives ran
	capped env SBSH_SESSION="$(repeat x 257)" sbsh -c 'echo ran'
	stopped 125 'limit of 256 bytes'
}

@test "an environment of more than 2 MiB" {
	# shellcheck disable=SC2016
	local line='for i in $(seq "$0"); do printf -v "V$i" %100000s; export "V$i"; done; exec sbsh -c "echo ran"'
	capped bash -c "$line" 20
	gives ran
	capped bash -c "$line" 21
	stopped 125 'limit of 2 MiB'
}

@test "an MCP message that is larger than the server's memory" {
	capped sbsh -c 'sbsh mcp' < <(head -c 200M /dev/zero && printf '\n{"jsonrpc":"2.0","id":1,"method":"ping"}')
	same "$(jq -c '.error.message // .result' "$OUT" | xargs)" 'the message is over the limit of 16 MiB {}'
}

@test "a 65th MCP call at once" {
	# They come in one read, so none has ended when the last is looked at.
	seq -f '{"jsonrpc":"2.0","id":%g,"method":"tools/call","params":{"name":"none"}}' 65 >"$SCRATCH/calls"
	capped sbsh -c 'sbsh mcp' <"$SCRATCH/calls"
	same "$(jq -c 'select(.error.code == -32603) | .id' "$OUT")" 65
	out_has 'limit is 64 calls'
	same "$(wc -l <"$OUT")" 65
}

@test "a command in a script that never ends" {
	capped sbsh < <(printf 'echo ' && head -c 200M /dev/zero | tr '\0' x)
	status_is 125
	err_has 'limit .*128 KiB'
}

@test "a 1,025th connection to sbshd, while other accounts are served" {
	add_account second -G sbsh -s "$(command -v sbsh)"
	# A supervisor gives up on its idle caller unless it is stopped first. The caller then tries again.
	# shellcheck disable=SC2016
	daemon prlimit --nofile=2048 setpriv --reuid agent --regid agent --init-groups perl -MIO::Socket::UNIX -MIO::Select \
		-e '$held = IO::Select->new;
			for (;; $held->remove($held->can_read)) {
				$held->add(IO::Socket::UNIX->new(Peer => "/run/sbsh/sbshd.sock") or die) while $held->count < 1024;
			}'
	holds_all() {
		pgrep -P "$(pid_of sbshd)" -x sbsh-supervisor | tee "$SCRATCH/pids" | xargs -r kill -STOP &&
			(($(wc -l <"$SCRATCH/pids") == 1024))
	}
	PATIENCE=$((4 * PATIENCE)) await holds_all
	capped sbsh -c 'echo ran'
	stopped 125 'limit of 1024 connections'
	try su second -c 'echo ran'
	gives ran
	xargs kill -CONT <"$SCRATCH/pids"
	stop prlimit
	await as agent sbsh -c true
}
