#!/usr/bin/env bats
# One account cannot fill the log, and the record says what was left out.
load ../harness/lib
load ../harness/network

export WAY=su
MIB=$((1 << 20))
SHARES=${LOG%/*}/.audit.log.state/shares
# Each is a record of 100 KB.
PADDING=$(repeat x 100000)

setup_file() {
	add_account second -s /usr/local/bin/sbsh -G sbsh
	start_service
}

setup() {
	rm -rf "$SHARES"
	reset_host 'allow = *' 'log_share = 1M' 'capture = 10M'
}

logged_at_most() { (($(new_lines | wc -c) <= $1)) || fail "logged $(new_lines | wc -c) bytes"; }
use_up() { for _ in {1..12}; do agent "if then $PADDING"; done; }

second_is_recorded_whole() {
	try su second -c 'cat notes.txt | head -n 1'
	gives alpha
	logged output '.user == "second" and .data == "alpha\n"'
	logged exec '.user == "second" and .argv[0] == "head"'
	logged end '.user == "second" and (has("over_share") | not)'
	sbshctl verify
}

# set_back SECONDS: as if the agent's share had been charged that much earlier.
set_back() {
	perl -e 'open F, "+<", $ARGV[0]; read F, $_, 40; @usage = unpack "Q5"; $_ -= $ARGV[1] for @usage[2, 3];
		seek F, 0, 0; print F pack "Q5", @usage' -- "$SHARES/agent" "$1"
}

@test "a flood of output reaches the caller, and the log counts what it lacks" {
	agent 'yes abcdefg | head -c 3000000'
	same "$status $(wc -c <"$OUT")" '0 3000000'
	logged_at_most $((MIB * 7 / 8))
	logged end ".over_share and .not_captured == 3000000 - $(new_lines | jq -j '.data // ""' | wc -c)"
	mark_log
	agent 'printf "\377\376\375\374"; ls >/dev/null'
	logged exec '.argv == ["ls"]'
	logged end '.over_share and .not_captured == 4'
	second_is_recorded_whole
}

@test "each command of a kept container counts only what its own record lacks" {
	try su - agent <<<$'exec 3<notes.txt\nyes abcdefg | head -c 3000000\nprintf four\n:'
	status_is 0
	same "$(records end '[.not_captured // 0, .over_share // false]' | tail -n 2 | xargs)" '[4,true] [0,false]'
}

@test "an account's commands have one share between them" {
	local pids=()
	for _ in {1..4}; do
		send 'yes abcdefg | head -c 700000' >/dev/null &
		pids+=($!)
	done
	wait "${pids[@]}"
	logged_at_most $((2 * MIB))
	logged end .over_share
}

@test "a flood of programs is counted" {
	agent 'x=$(printf %020000d 0); for i in {1..100}; do /bin/true $x; done'
	status_is 0
	logged_at_most "$MIB"
	logged end ".over_share and .execs_not_recorded == 100 - $(records exec | grep -c /bin/true)"
	second_is_recorded_whole
}

@test "with its share used up, an account's commands do not run, and are counted" {
	use_up
	agent 'echo ran'
	stopped 125 'agent has used up its share' 'log_share = 1M'
	logged_at_most $((MIB + 110000))
	logged refuse '.over_share and (.command | length) == 200'
	second_is_recorded_whole
	policy 'allow = *'
	agent 'echo ran'
	gives ran
	same "$(new_lines | jq -s 'map(select(.user == "agent") |
		(select(.event == "refuse") | 1), .commands_not_recorded) | add')" 13
}

@test "a command that is under way when the share runs out gets its end" {
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; read -r; exit 3' <>"$SCRATCH/input"
	use_up
	echo >"$SCRATCH/input"
	finish
	logged end '.status == 3'
}

@test "the share comes back with time, and not with a restart or a clock that is set back" {
	use_up
	stop sbshd
	start_sbshd
	set_back -1000000
	agent 'echo ran'
	stopped 125 log_share
	set_back 43200
	agent 'echo ran'
	gives ran
	logged output '.data == "ran\n"'
}

@test "bodies give way before requests do, and then the traffic is stopped" {
	network api.test 'log_share = 1M'
	head -c 300000 /dev/zero | tr '\0' x >"$SERVICE/files/big"
	agent 'curl -s "https://api.test/files/big?[1-6]" | wc -c >&2'
	err_is 1800000
	same "$(records http '[.response_size, (.response_body | length), .over_share]' | uniq | xargs)" \
		'[300000,300000,null] [300000,0,true]'
	agent "curl -s 'https://api.test/hello?$(repeat x 4000)[1-2000]' >/dev/null"
	stopped 125 log_share
	logged end '.why == "failed"'
	logged_at_most $((MIB + 110000))
}

@test "on a small disk, a flood leaves room for others whatever the share" {
	stop sbshd
	mount -t tmpfs -o size=6m,mode=700 small "${LOG%/*}"
	reset_host 'allow = *' 'capture = 10M'
	agent 'yes abcdefg | head -c 8000000'
	status_is 0
	use_up
	agent 'echo ran'
	stopped 125 'disk is nearly full'
	second_is_recorded_whole
	policy 'allow = *' 'capture = 10M' 'log_share = none'
	agent 'yes abcdefg | head -c 8000000'
	err_has 'No space left'
	stop sbshd
	umount --lazy "${LOG%/*}"
}
