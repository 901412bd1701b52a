#!/usr/bin/env bats
# Apart from system/http, which CI runs only on the sanitised build.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

setup_file() { start_service; }

@test "a download to a slow reader arrives whole, and waits outside the proxy's memory" {
	skip_if_sanitised "ASan keeps freed memory"
	reset_network
	network api.test
	head -c 100000000 /dev/urandom >"$SERVICE/files/big"
	mkfifo "$SCRATCH/go"
	exec 8<>"$SCRATCH/go"
	spawn 'exec 3<&0; curl -sS https://api.test/files/big | { dd bs=1 count=1 status=none; echo ready >&4; read -r <&3; sleep 1; cat; } 4>&2 | sha256sum; echo ready; read -r' <&8 &
	await grep -q ready "$ERR"
	echo >&8
	await grep -q ready "$OUT"
	(($(awk '/VmHWM/ { print $2 }' "/proc/$(pgrep -x sbsh-proxy)/status") < 30000))
	echo >&8
	wait $!
	out_has "^$(sha256sum <"$SERVICE/files/big")"
}
