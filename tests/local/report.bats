#!/usr/bin/env bats
# sbshctl report, replay and metrics, and the filters that they share with log, on logs written here.
load ../harness/assert
load ../harness/records

HOSTILE='</pre></span></details><script>document.title=1</script><img src=x onerror=document.title=2><b id=injected>&amp;'

setup() { printf '%s\n' '[default]' 'allow = ls, git status' 'deny = dd' 'network = api.test' >"$SCRATCH/policy"; }
report() { try ctl report --log "$LOG" --config "$SCRATCH/policy" "$@"; }
replay() { try ctl replay --log "$LOG" "$@"; }
ids() { awk '{ print $3 }' "$OUT" | uniq | paste -sd ' '; }
as_fleet() { sed "s/^/2026-01-02T03:04:05+00:00 $1 sbsh: /" "$LOG"; }

a_day() {
	record start aaaa '"command":"make","key":"SHA256:one","session":"fix"'
	record start bbbb '"command":"deploy","key":"ci@example","session":null'
	record exec aaaa '"pid":3,"ppid":2,"path":"/usr/bin/rm","argv":["rm","x"],"allowed":false,"rule":"rm is not on the allowlist"'
	record output aaaa '"stream":"stdout","data":"built\n"'
	record http bbbb '"method":"GET","url":"https://api.test:8443/v1?a","allowed":true,"status":200,"secrets":"token, other","request_body":"","response_body":"pong"'
	record http aaaa '"method":"POST","url":"https://pay.test/v2","allowed":false,"status":403'
	record approve aaaa '"decision":"once","by":"kim"'
	record detach bbbb '"job":1,"status":0'
	record end aaaa '"status":2,"why":"exit","duration_ms":1500,"not_captured":70,"files":3,"paths":["a.c","b.c"]'
	record end bbbb '"status":0,"why":"exit","duration_ms":12,"files":1,"paths":["b.c"]'
	record refuse cccc '"command":"ls; rm -f y","key":"SHA256:one","reason":"rm is not on the allowlist","status":126'
	record refuse dddd '"command":"git push origin","reason":"git is not allowed with these arguments","status":126'
	WHEN=2026-01-03T00:00:00 WHO=bob record refuse eeee '"command":"dd","reason":"dd is denied by the rule: dd","status":126'
}

@test "log picks commands by key, by session and by the host that they called" {
	a_day
	log --key SHA256:one
	same "$(ids)" 'aaaa cccc'
	log --key ci@example
	same "$(ids)" bbbb
	log --key one --session fix --json
	grep '"id":"aaaa"' "$LOG" | cmp - "$OUT"
	log --session ''
	same "$(ids)" 'bbbb cccc dddd eeee'
	log --called API.test
	same "$(ids)" bbbb
	log --called pay.test --json
	grep pay.test "$LOG" | cmp - "$OUT"
	record connect ffff '"machine":"h","port":22,"allowed":true'
	record connect 9999 '"machine":"h","port":80,"allowed":true,"inbound":true'
	record sign 8888 '"secret":"deploy","destination":"git@h","allowed":true'
	log --called h
	same "$(ids)" 'ffff 8888'
	log --called test
	gives
	log --host api.test
	err_has 'no record was written on api.test.*--called'
}

@test "a filter that names an unknown account says so" {
	a_day
	for command in log report metrics; do
		try ctl "$command" --log "$LOG" --user nobody-here
		status_is 1
		out_is
		err_has "unknown account 'nobody-here'"
	done
	log --user root
	gives
	log --user bob --since 2027-01-01
	gives
}

@test "the report has each part of a day" {
	a_day
	report
	status_is 0
	same "$(tr -s ' ' <"$OUT")" "$(
		cat <<-'END'
			Period 2026-01-02 03:04:05 to 2026-01-03 00:00:00
			Accounts ann (4), bob (1)
			Commands 2 ran, 1 failed, 3 refused, 1 left jobs running
			Failures 1 command
			 1 status 2: make
			Refused 5 refusals, by the rule that would allow them
			 2 allow = rm
			 1 allow = git push *
			 1 network = POST pay.test/v2
			 1 no rule: deny = dd
			Hosts called 1 call
			 1 api.test
			Files changed 4 changes, 1 of them not named
			 2 b.c
			 1 a.c
			Secrets used 2 uses
			 1 other, for api.test
			 1 token, for api.test
			People 1 action
			 1 approve (once) by kim
			Unrecorded bytes of input and output: 70
		END
	)"
	cp "$OUT" "$SCRATCH/own"
	as_fleet web1 | ctl report --config "$SCRATCH/policy" - | cmp - "$SCRATCH/own"
	jq -cS . "$LOG" | ctl report --config "$SCRATCH/policy" - | cmp - "$SCRATCH/own"
	report --user bob
	out_has 'Commands +0 ran, 0 failed, 1 refused$'
	report --since 2026-01-03
	out_has 'Accounts +bob \(1\)$'
}

@test "the report stays on one screen and in bounded memory, whatever the agent did" {
	local count peaks=()
	for count in 10000 40000; do
		awk -v count="$count" 'function record(event, fields) {
			printf "{\"v\":1,\"seq\":%d,\"time\":\"2026-01-02T03:04:05.000000Z\",\"host\":\"h\",\"event\":\"%s\",\"user\":\"ann\",\"id\":\"%016x\",%s,\"chain\":\"%016d\",\"prev\":\"%064d\"}\n", ++seq, event, n, fields, 0, 0
		}
		BEGIN { for (n = 0; n < count; n++) {
			record("start", sprintf("\"command\":\"\\u001b[2J\\n%d %0200d\"", n, 0))
			record("http", "\"url\":\"https://" (n % 3 ? n : "often") ".test/\",\"allowed\":true")
			if (n % 2)
				record("end", "\"status\":1,\"files\":1,\"paths\":[\"" n "\"]")
		} }' >"$LOG"
		command time -f %M -o "$SCRATCH/peak" "$BUILD/bin/sbshctl" report --html "$LOG" >"$OUT"
		peaks+=("$(<"$SCRATCH/peak")")
	done
	out_has 'The first 35000 entries are counted above'
	report
	out_has ' 40000 ran, 20000 failed, 0 refused, 20000 unfinished'
	out_has ' 13334 +often.test'
	out_lacks $'\e'
	same "$(wc -l <"$OUT") $(wc -L <"$OUT")" '23 80'
	[[ ${INSTRUMENT-} == sanitised ]] || ((peaks[1] < peaks[0] + 2048))
}

@test "in a browser the page opens into each command, and the agent's text stays text" {
	command -v chromium-headless-shell >/dev/null || skip "there is no chromium"
	record start aaaa "\"command\":\"$HOSTILE\",\"session\":\"$HOSTILE\""
	record exec aaaa "\"pid\":3,\"path\":\"/bin/x\",\"argv\":[\"program\",\"$HOSTILE\"],\"allowed\":false,\"rule\":\"$HOSTILE\""
	record output aaaa "\"stream\":\"stdout\",\"data\":\"output $HOSTILE\\u0000\\u202e\""
	record http aaaa "\"method\":\"GET\",\"url\":\"https://a.test/$HOSTILE\",\"allowed\":true,\"request_body\":\"\",\"response_body\":\"body $HOSTILE\""
	record end aaaa "\"status\":1,\"files\":1,\"paths\":[\"$HOSTILE\"]"
	report --html
	status_is 0
	cp "$OUT" "$SCRATCH/page.html"
	# The page itself may run no script, so another page looks into it.
	cat >"$SCRATCH/viewer.html" <<-'END'
		<iframe src="page.html" width="1200" height="900" onload="look(this.contentDocument)"></iframe>
		<script>
		function look(page) {
			const row = page.querySelector("details");
			const closed = row.innerText;
			row.querySelector("summary").click();
			const strangers = page.querySelectorAll("script, img, link, #injected, [src], [href]:not([href^='#'])");
			document.body.textContent = encodeURIComponent(JSON.stringify(
				{ title: page.title, strangers: strangers.length, closed, opened: row.innerText }));
		}
		</script>
	END
	HOME=$SCRATCH chromium-headless-shell --no-sandbox --disable-gpu --disable-background-networking \
		--allow-file-access-from-files --dump-dom "file://$SCRATCH/viewer.html" 2>"$ERR" |
		python3 -c 'import re, sys, urllib.parse; print(urllib.parse.unquote(re.search("%7B.*%7D", sys.stdin.read())[0]))' >"$OUT"
	jq -e --arg text "$HOSTILE" '.title == "sbsh report" and .strangers == 0 and
		(.closed | contains($text) and (contains("output ") | not)) and
		(.opened | contains("program \u0027" + $text) and contains("https://a.test/" + $text) and
			contains("output " + $text + "\\x00\\xe2\\x80\\xae") and contains("body " + $text))' "$OUT"
}

@test "replay obeys colours and cursor movement, and no other sequence" {
	record start aaaa '"command":"x","columns":100,"rows":30'
	record output aaaa '"stream":"stdout","data":"\u001b[1;38;5;9mred\u001b[0m\u001b[2;3H\u001b[A\r\n\u001b]52;c;ZWNobw==\u0007a\u001b]0;ti"'
	record input aaaa '"data":"typed"'
	record output aaaa '"stream":"stdout","data":"tle\u001b\\b\u001b[6n\u001b[?1049h\u001b[2J\u001b[>4;2m\u001bP$q\u001b\\\u001bc\u001b(0\u0005\u000e\u009b6nc\u001b[3"'
	record output aaaa '"stream":"stdout","data":"2m\u00e9"'
	replay aaaa
	status_is 0
	printf '\e[1;38;5;9mred\e[0m\e[2;3H\e[A\r\nab\\xc2\\x9b6nc\e[32m\303\251' | cmp - "$OUT"
	cp "$OUT" "$SCRATCH/played"
	replay --asciicast aaaa
	tail -n +2 "$OUT" | jq -j '.[2]' | cmp - "$SCRATCH/played"
}

@test "replay keeps the timing, and exports it" {
	record start aaaa '"command":"x","columns":100,"rows":30'
	WHEN=2026-01-02T03:04:07 record output aaaa '"stream":"stdout","data":"late"'
	record refuse bbbb '"command":"rm","status":126'
	replay --asciicast aaaa
	gives '{"version": 2, "width": 100, "height": 30, "timestamp": 1767323045, "title": "x"}' '[2.0, "o", "late"]'
	local began=${EPOCHREALTIME/./}
	replay --speed 8 aaaa
	((${EPOCHREALTIME/./} - began >= 250000))
	same "$(<"$OUT")" late
	replay bbbb
	stopped 1 'nothing to play'
	replay cccc
	stopped 1 'no record has the id'
	replay --speed 0 aaaa
	stopped 125 'needs a number'
}

@test "metrics count each account's commands, and start again when the log is rotated" {
	a_day
	try ctl metrics --log "$LOG"
	same "$(grep '^sbsh_commands_total' "$OUT" | grep -v ' 0$')" 'sbsh_commands_total{user="ann",outcome="succeeded"} 1
sbsh_commands_total{user="ann",outcome="failed"} 1
sbsh_commands_total{user="ann",outcome="refused"} 2
sbsh_commands_total{user="bob",outcome="refused"} 1'
	out_has '^sbsh_command_duration_seconds_total\{user="ann"\} 1.512$'
	out_has '^sbsh_unrecorded_total\{user="ann",field="not_captured"\} 70$'
	as_fleet web1 | ctl metrics - | grep -Fx 'sbsh_files_changed_total{user="ann",host="web1"} 4'
	mv "$LOG" "$LOG.1"
	try ctl metrics --log "$LOG"
	status_is 0
	out_lacks '^sbsh'
}
