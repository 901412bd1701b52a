#!/usr/bin/env bats
# sbshctl log, on logs written here.
load ../harness/assert
load ../harness/records

squeezed() { tr -s ' ' <"$OUT" | sed 's/^ //; s/^2026-01-02 03:04:05 //'; }
shows() { status_is 0 && same "$(squeezed)" "$(printf '%s\n' "$@")"; }
last_words() { awk '{ print $NF }' "$OUT" | paste -sd ' '; }
teardown() { [[ -z ${follower-} ]] || kill "$follower"; }

@test "each command has a line, in the order of their starts" {
	record login aaaa '"service":"sshd","remote":"192.0.2.1","tty":null,"allowed":true'
	record start bbbb '"command":"make"'
	record start cccc '"command":"sleep 9"'
	WHO=bob ran dddd ls
	record exec bbbb '"pid":3,"argv":["rm"],"allowed":false'
	record refuse eeee '"command":"git push","status":126'
	record end bbbb '"status":124,"why":"timeout","duration_ms":61000'
	record login ffff '"service":"cron","allowed":false'
	record novel '' '"size":3'
	log
	shows 'aaaa ann login - service=sshd remote=192.0.2.1 allowed=true' \
		'bbbb ann 124 timeout, 1 refused 1m01s make' 'cccc ann unfinished - sleep 9' \
		'dddd bob 0 12ms ls' 'eeee ann 126 refused - git push' \
		'ffff ann login refused - service=cron allowed=false' '- ann novel - size=3'
	log --user bob
	shows 'dddd bob 0 12ms ls'
	log --refused
	same "$(last_words)" 'make push allowed=false'
	log --refused --json
	grep -E '"allowed":false|"refuse"' "$LOG" | cmp - "$OUT"
}

@test "one command in full has its output, calls and tree" {
	record start abcd01 '"command":"a\nb","cwd":"/w"'
	record exec abcd01 '"pid":3,"ppid":2,"path":"/make","argv":["make","x y"],"allowed":true'
	record exec abcd01 '"pid":4,"ppid":2,"path":"/cat","argv":["cat"],"allowed":true'
	record exec abcd01 '"pid":5,"ppid":3,"path":"/rm","argv":["rm"],"allowed":false,"rule":"unlisted"'
	record exit abcd01 '"pid":3,"status":2'
	record output abcd01 '"stream":"stdout","data":"one\ntw"'
	record output abcd01 '"stream":"stdout","data":"b/8K","data_encoding":"base64"'
	record http abcd01 '"method":"POST","url":"https://a.test/v1","allowed":true,"status":200,"request_body":"hi","response_body":"ho"'
	record connect abcd01 '"port":22,"allowed":false'
	record end abcd01 '"status":2'
	ran abcd02 ls
	log abcd01
	shows 'abcd01 ann' 'command | a' 'command | b' 'cwd /w' '' 'stdout | one' 'stdout | two\xff' \
		'http POST https://a.test/v1 status=200' 'request | hi' 'response | ho' \
		'connect refused: h:22' '' 'pid status program' "3 2 make 'x y' # /make" \
		'5 refused rm # /rm: unlisted' '4 - cat # /cat' '' 'status 2'
	out_has 'refused    rm'
	log abcd
	err_has 'other commands match'
	log 9999
	stopped 1 'no record has the id'
}

@test "escape sequences and look-alike lines are shown, not obeyed" {
	local text='\u001b[2J\r\u009b\u202e\n2026-01-02 03:04:05  ffff  root  0'
	record start aaaa "\"command\":\"$text\",\"session\":\"$text\""
	record exec aaaa "\"pid\":2,\"argv\":[\"$text\"],\"path\":\"$text\""
	record output aaaa "\"data\":\"$text\""
	record http aaaa "\"method\":\"GET\",\"url\":\"$text\",\"response_body\":\"$text\""
	WHO=$'\xc2\x9b\x7f' record novel aaaa "\"$text\":\"$text\""
	for form in --user=ann --id=aaaa --host=h --json; do
		log "$form"
		out_has '\\(x|u00)1[bB]'
		not env LC_ALL=C grep -a '[^ -~]' "$OUT"
		out_lacks '^2026-01-02 03:04:05  ffff'
	done
}

@test "times are local unless they say otherwise" {
	WHEN=2020-06-01T10:00:00 ran aaaa first
	WHEN=2020-06-01T12:00:00 ran bbbb second
	WHEN=$(date +%FT%T) ran cccc third
	picks() { log "${@:2}" && same "$(last_words)" "$1"; }
	picks 'second third' --since '2020-06-01 12:00'
	picks 'first' --until 2020-06-01T14:00:00+02:00
	TZ=EAST-2 picks 'second' --since '2020-06-01 13:00' --until 2020-06-02
	picks third --since 1h
	picks third --since '2 days ago'
	picks third --since yesterday
	log --since 2020
	stopped 125 'is no time'
}

@test "rotated and compressed files are read oldest first" {
	local number=11 packer
	for packer in gzip:.gz bzip2:.bz2 xz:.xz zstd:.zst cat:; do
		ran aaaa "${packer%:*}"
		"${packer%:*}" <"$LOG" >"$LOG.$number${packer#*:}"
		number=$((number - 1))
		rm "$LOG"
	done
	gzip </dev/null >"$LOG.1.gz"
	log
	same "$status $(last_words)" '0 gzip bzip2 xz zstd cat'
	ran aaaa now
	try ctl log "$LOG"*
	same "$(last_words)" 'gzip bzip2 xz zstd cat now'
	try ctl log - <"$LOG.9.xz"
	same "$(last_words)" xz
	truncate -s -20 "$LOG.11.gz"
	log
	stopped 125 '11.gz: cannot unpack'
}

@test "torn and foreign lines are named and passed over" {
	ran aaaa before
	printf '%s\n' '{"v":1,"seq":3,"ti' 'hello' >>"$LOG"
	ran bbbb after
	log
	same "$status $(last_words)" '0 before after'
	err_has 'audit.log:3: not a whole record'
	err_has 'in all: 2'
}

@test "following survives rotation, truncation and a line written in halves" {
	ran aaaa one
	"$BUILD/bin/sbshctl" log --log "$LOG" --follow >"$OUT" 2>"$ERR" 3>&- &
	follower=$!
	await out_has '12ms  one'
	printf '{"event":"refuse",' >>"$LOG"
	kill -STOP "$follower"
	echo '"command":"two"}' >>"$LOG"
	mv "$LOG" "$LOG.2"
	ran cccc three
	mv "$LOG" "$LOG.1"
	ran dddd four
	kill -CONT "$follower"
	await out_has four
	: >"$LOG"
	record start eeee '"command":"five"'
	await out_has 'unfinished.*five'
	record end eeee '"status":7'
	await out_has ' 7 .*five'
	same "$(last_words)" 'one two three four five five'
	err_is
}

@test "no command is lost among more unfinished ones than are kept" {
	seq 10000 | awk '{ print "{\"event\":\"start\",\"id\":\"" $1 "\",\"command\":\"c\"}" }' >"$LOG"
	echo '{"event":"end","id":"1","status":3}' >>"$LOG"
	log
	same "$(grep -c unfinished "$OUT")" 10000
	out_has ' 1 .* 3 .*started earlier'
}

@test "wrong arguments are named" {
	log --against x
	stopped 125 'against is not an option'
	log --user
	stopped 125 'needs a value'
	log
	stopped 125 'audit.log: cannot open'
	try ctl kill
	stopped 125 'needs an id or --user'
}
