# shellcheck shell=bash disable=SC2034
# Timing by turns, and the rows of a table of ratios.

declare -A median p99

# measure INTERLEAVE_ARG...: as the agent in $WORKSPACE, or with $AS_ROOT as each row's USER. Fills
# $median and $p99, by name.
measure() {
	local times name middle tail
	local user=(setpriv --reuid agent --regid agent --groups "agent,sbsh${MORE_GROUPS:+,$MORE_GROUPS}")
	[[ -z ${AS_ROOT-} ]] || user=()
	install "$BUILD/bench/interleave" /usr/local/bin
	# The variables that a container has too. Without SHELL, bash would look the account up.
	times=$("${user[@]}" env -C "$WORKSPACE" HOME=/home/agent SHELL=/bin/bash USER=agent \
		LOGNAME=agent PWD="$WORKSPACE" interleave -t "$@")
	while IFS=$'\t' read -r name middle tail; do
		median[$name]=$middle p99[$name]=$tail
	done <<<"$times"
}

heading() {
	echo '| Work | ms | Beside | ms | Ratio |'
	echo '|---|--:|---|--:|--:|'
}

# row WORK MS PEER PEER_MS [rate]: the ratio is our time over the peer's, or with `rate` the reverse.
row() {
	awk -v work="$1" -v ours="$2" -v peer="$3" -v theirs="$4" -v kind="${5-}" '
		function ms(time) { return sprintf(time < 10 ? "%.2f" : time < 100 ? "%.1f" : "%.0f", time) }
		BEGIN {
			printf "| %s | %s | %s | %s | %.2f |\n", work, ms(ours), peer, ms(theirs),
				kind == "rate" ? theirs / ours : ours / theirs
		}'
}

# memory_of FIELDS PID...: the sum in kB of the fields of smaps_rollup that match an expression.
memory_of() {
	local pid
	for pid in "${@:2}"; do cat "/proc/$pid/smaps_rollup"; done |
		awk -v fields="^($1):" '$1 ~ fields { sum += $2 } END { print sum + 0 }'
}

# The ticks that a hypervisor has given to others, and all ticks.
ticks() { awk 'NR == 1 { for (i = 2; i <= 9; i++) all += $i; print $9, all }' /proc/stat; }
first_ticks=$(ticks)

# A virtual machine can be starved although its own load is low.
say_stolen() {
	awk '{ printf "Stolen from the machine during the run: %.0f%% of its time.\n",
		100 * ($3 - $1) / ($4 - $2) }' <<<"$first_ticks $(ticks)" >&2
}
