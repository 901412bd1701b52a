#!/usr/bin/env bats
# Every command is on record, in the file and in syslog.
load ../harness/lib

# The lines that rsyslog received, with numbered parts put together again.
from_syslog() {
	jq -Rj '. as $line | fromjson |
		if has("parts") then .text + (if .part == .parts then "\n" else "" end) else $line + "\n" end' \
		"$SYSLOG"
}

syslog_has_the_same() {
	from_syslog | tail -n "$(new_lines | wc -l)" | cmp - <(new_lines)
}

# captured STREAM
captured() {
	local encoding data
	records output "select(.stream == \"$1\") | [.data_encoding // \"text\",
		if .data_encoding then .data else .data | @base64 end] | join(\" \")" |
		while read -r encoding data; do
			[[ $encoding == text || $encoding == base64 ]] && base64 -d <<<"$data"
		done
}

@test "a command's line, programs, output and status are recorded" {
	agent 'grep -c "a b" notes.txt | cat; echo oops >&2; exit 3'
	logged end '.status == 3 and .why == "exit" and .duration_ms >= 0 and .cpu_ms >= 0'
	same "$(records start '[.command, .cwd]')" \
		'["grep -c \"a b\" notes.txt | cat; echo oops >&2; exit 3","/srv/project"]'
	same "$(records start '.backend + " " + .image')" "$BACKEND $IMAGE"
	logged start '(.policy | test("^[0-9a-f]{64}$")) and .protections and .origin'
	logged exec '.argv == ["grep", "-c", "a b", "notes.txt"] and .path == "/usr/bin/grep" and .allowed and .rule'
	logged exec '.argv == ["cat"]'
	logged exit ".pid == $(records exec 'select(.argv[0] == "grep").pid') and .status == 1"
	same "$(captured stdout)" 0
	same "$(captured stderr)" oops
	await syslog_has_the_same
}

@test "a command's records share an id, from start to end" {
	agent 'ls'
	agent 'ls'
	same "$(records end | wc -l)" 2
	new_lines | jq -se 'group_by(.id) | length == 2 and
		all(first.event == "start" and last.event == "end")'
	new_lines | jq -se 'all(.v == 1 and .user == "agent" and .host == "testhost" and
		(.time | test("^[0-9-]{10}T[0-9:.]+Z$")))'
}

@test "the start is on record while the command runs" {
	spawn 'echo ready; sleep 600'
	same "$(records start .command)$(records end)" 'echo ready; sleep 600'
}

@test "each record holds the digest of the one before" {
	local line digest='' seq=''
	agent ls
	logged end
	while IFS= read -r line; do
		[[ -z $digest ]] || same "$(jq -r '"\(.prev) \(.seq - 1)"' <<<"$line")" "$digest $seq"
		digest=$(printf %s "$line" | sha256sum | cut -c 1-64)
		seq=$(jq .seq <<<"$line")
	done < <(new_lines)
	[[ $digest ]]
}

@test "verify names the place of a changed byte, and of a lost line" {
	local line
	agent 'echo marker'
	logged end
	try sbshctl verify "$LOG"
	status_is 0
	line=$(grep -n -m 1 'echo marker' "$LOG" | cut -d: -f1)
	sed "${line}s/marker/market/" "$LOG" >"$SCRATCH/changed"
	sed "$((line + 1))d" "$LOG" >"$SCRATCH/shortened"
	for copy in changed shortened; do
		try sbshctl verify "$SCRATCH/$copy"
		status_is 1
		cat "$OUT" "$ERR" | grep -E "(line |:)($line|$((line + 1)))\\b"
	done
}

@test "bytes that are not UTF-8 are kept" {
	agent $'printf "a\\0\\377\\376b"; ls \xff'
	logged end
	captured stdout | cmp - <(printf 'a\0\377\376b')
	same "$(records start .command_encoding)" base64
	records start .command | base64 -d | grep -qa $'ls \xff'
	iconv -f UTF-8 -t UTF-8 "$LOG" >/dev/null
	await syslog_has_the_same
}

@test "output that looks like a record stays text" {
	agent 'printf "\"}\n{\"event\":\"end\",\"status\":99}\n\033[2J"'
	logged end
	same "$(records end .status)" 0
	captured stdout | cmp - "$OUT"
	not grep -q $'\e' "$LOG"
}

@test "a long record reaches syslog in parts" {
	agent "echo '$(repeat 'é\"x' 10000)'"
	logged end
	captured stdout | cmp - "$OUT"
	await syslog_has_the_same
	jq -se 'any(.parts > 1)' "$SYSLOG"
}

@test "capture bounds the log but not the output, and the rest is counted" {
	policy 'allow = *' 'capture = 1K'
	agent 'head -c 100000 /dev/zero | tr "\0" x'
	same "$(wc -c <"$OUT")" 100000
	logged end '.not_captured == 100000 - 1024'
	same "$(captured stdout | wc -c)" 1024
}

@test "the log is closed to others" {
	agent true
	same "$(stat -c %a "$LOG")" 600
	agent true
	not as other cat "$LOG"
	[[ $WAY != sandbox ]] || return 0
	not as agent cat "$LOG"
	not as agent truncate -s 0 "$LOG"
}

@test "the chain goes on across rotation" {
	agent 'echo before'
	logged end
	mv "$LOG" "$LOG.1"
	reload
	mark_log
	agent 'echo after'
	logged end
	same "$(head -n 1 "$LOG" | jq -r .prev)" "$(tail -n 1 "$LOG.1" | tr -d '\n' | sha256sum | cut -c 1-64)"
	cat "$LOG.1" "$LOG" >"$SCRATCH/whole"
	sbshctl verify "$SCRATCH/whole"
	sbshctl verify "$LOG"
}

@test "commands run, and are recorded, while syslog is down" {
	stop rsyslogd
	agent 'echo hello'
	start_rsyslogd
	gives hello
	logged end
	mark_log
	agent 'echo again'
	logged end
	await syslog_has_the_same
}

@test "a log that was moved away or deleted is begun again" {
	agent true
	logged end
	rm "$LOG"
	mark_log
	agent 'echo recorded'
	gives recorded
	logged start '.command == "echo recorded"'
}

@test "a line cut short by a crash does not spoil the next record" {
	agent true
	logged end
	printf '{"v":1,"seq":' >>"$LOG"
	agent 'echo recorded'
	gives recorded
	tail -n 1 "$LOG" | jq -e '.event == "end"'
	grep 'echo recorded' "$LOG" | tail -n 1 | jq -e '.event == "start"'
	rm "$LOG"
}

@test "every one of many programs is recorded" {
	agent 'seq 300 | xargs -n 1 -P 4 basename >/dev/null'
	logged end
	records exec 'select(.argv[0] == "basename").argv[1]' | sort -n | cmp - <(seq 300)
}

@test "a long stream arrives whole, within the capture and beyond it" {
	policy 'allow = *' 'capture = 2M'
	same "$(send 'seq 1500000' | sha256sum)" "$(seq 1500000 | sha256sum)"
	logged end ".not_captured == $(($(seq 1500000 | wc -c) - 2 * 1024 * 1024))"
}

@test "many programs are recorded while their command goes on" {
	spawn 'for n in {1..40}; do cat /dev/null; done; echo ready; sleep 1000'
	logged exec '.argv[0] == "sleep"'
	same "$(records exec '.argv[0]' | grep -cx cat)" 40
}
