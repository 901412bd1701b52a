#!/usr/bin/env bats
# Syslog's two streams, under Debian's stock settings and under Ubuntu's unprivileged rsyslog.
load ../harness/lib
load ../harness/network

export WAY=su
AUTH=/var/log/auth.log
USERS_COPY=/var/log/agent-sandbox/syslog-users.log
SETTINGS=/etc/rsyslog.d/sbsh.conf
RELEASED=$SOURCE/tests/system/released-rsyslog.conf

setup_file() {
	start_service
	mkdir -p /var/spool/rsyslog
	sed -i '/imklog/d' /etc/rsyslog.conf
	cp /etc/rsyslog.conf "$BATS_FILE_TMPDIR"
	DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh
}

setup() {
	cp "$BATS_FILE_TMPDIR/rsyslog.conf" /etc
	cp "$SOURCE/install/rsyslog.conf" "$SETTINGS"
	cp "$SOURCE/install/logrotate.conf" /etc/logrotate.d/sbsh
	reset_host 'allow = *'
	restart_rsyslogd
}

# With empty files, so that each holds this test's records alone.
restart_rsyslogd() {
	[[ ! -e /run/test/rsyslogd.pid ]] || stop rsyslogd
	truncate -cs 0 "$AUTH" "$SYSLOG" "$USERS_COPY"
	mark_log
	daemon rsyslogd -n -iNONE
	await takes_syslog /dev/log
	! grep -q ^input "$SETTINGS" || await takes_syslog /var/lib/agent-sandbox/dev/log
}

run_install() { try make -s -C "$SOURCE" -o all BUILD="$BUILD" install; }
summaries() { grep -o '{"v".*' "$AUTH" | jq -c "select(.event == \"$1\") | ${2:-.}"; }
copy_is_whole() { sbshctl log --json "$SYSLOG" | cmp - <(new_lines); }

doctor_says() {
	try sbshctl doctor agent
	out_has "^$1"
}

@test "the shared syslog gets commands, URLs and statuses, and the private copy gets all" {
	network api.test
	agent 'rev; rev <<<tuptuo >&2; rev <<<ydob | curl -s -d @- https://api.test/hello?q=1; exit 3' <<<tupni
	await grep -q '"event":"logout"' "$AUTH"
	await copy_is_whole
	logged http '.request_body == "body" and .response_body == "hello\n"'
	same "$(summaries start .command)" "$(records start '.command | tojson')"
	same "$(summaries http '[.url, .status, .request_size]')" '["https://api.test/hello?q=1",200,4]'
	same "$(summaries end .status) $(summaries exec .argv | grep -c curl)" '3 1'
	not grep -E 'tupni|input|output|body|hello\\n|"prev"' "$AUTH" /var/log/syslog
	try sbshctl verify --against "$SYSLOG"
	status_is 0
	out_lacks 'not in the copy'
	doctor_says 'ok +syslog +whole records reach'
}

@test "a user's agent-sandbox has a private copy of its own" {
	as other agent-sandbox --dir "$WORKSPACE" -c 'cat notes.txt'
	await grep -q '"event":"end"' "$AUTH"
	await grep -q '"event":"end"' "$USERS_COPY"
	grep alpha "$USERS_COPY"
	not grep alpha "$AUTH" "$SYSLOG"
	not as other cat "$USERS_COPY"
	sbshctl verify "$USERS_COPY"
	sbshctl verify --against "$USERS_COPY" /home/other/.local/state/agent-sandbox/audit.log
}

@test "only root and the logger can add to the system's copy" {
	local account
	for account in agent other sbsh-daemon sbsh-proxy; do
		not as "$account" logger --socket-errors=on -u /var/lib/sbsh/dev/log -t sbsh "from $account"
		as "$account" logger -p authpriv.info -t sbsh "from $account"
	done
	as sbsh-logger logger -u /var/lib/sbsh/dev/log -t sbsh 'from the logger'
	await grep -q 'from the logger' "$SYSLOG"
	await grep -q 'from sbsh-proxy' "$AUTH"
	same "$(<"$SYSLOG")" 'from the logger'
}

@test "summaries, in parts too, never pass for records" {
	agent "echo $(repeat x 20000)"
	await grep -q '"event":"logout"' "$AUTH"
	await copy_is_whole
	grep -q '"parts"' "$AUTH"
	try sbshctl verify --against "$AUTH"
	stopped 1 'summaries from the shared syslog'
	try sbshctl verify --against "$AUTH" --against "$SYSLOG"
	status_is 0
}

@test "each record that a paused rsyslog misses is counted" {
	local missed
	kill -STOP "$(pid_of rsyslogd)"
	try as agent sbsh -c 'for n in {1..400}; do /bin/true; done'
	kill -CONT "$(pid_of rsyslogd)"
	missed=$(records end .not_in_syslog)
	((missed > 0))
	logger -u /var/lib/sbsh/dev/log -t sbsh last
	await grep -qx last "$SYSLOG"
	same "$(($(grep -c '"seq"' "$SYSLOG") + missed))" "$(new_lines | wc -l)"
}

@test "a login and a refusal that rsyslog misses are counted too" {
	policy 'allow = echo'
	restart_rsyslogd
	agent 'rm notes.txt'
	logged logout
	same "$(new_lines | jq -s 'map(.not_in_syslog // 0) | add')" 0
	stop rsyslogd
	mark_log
	agent 'rm notes.txt'
	logged logout
	same "$(new_lines | jq -r '"\(.event) \(.not_in_syslog)"' | xargs)" 'login 1 refuse 1 logout 1'
}

@test "with another daemon alone on /dev/log, no output goes there, and the doctor says so" {
	: >"$SETTINGS"
	restart_rsyslogd
	as agent sbsh -c 'cat notes.txt'
	await grep -q '"event":"end"' "$AUTH"
	not grep alpha "$AUTH"
	logged end ".not_in_syslog == $(new_lines | wc -l)"
	doctor_says 'warn +syslog .*no whole copy'
}

@test "an upgrade keeps the whole copy, and its forwarding, under edited settings" {
	local forwarded=$SCRATCH/forwarded
	sed -e "s/#if/if/; s/DAEMON_UID/$(id -u sbsh-daemon)/; s/#stop/stop/" -e '/#\t\t/d' \
		-e "s|#\taction.*|action(type=\"omfile\" file=\"$forwarded\" template=\"sbsh_record\")|" \
		"$RELEASED" | tee "$SCRATCH/edited" >"$SETTINGS"
	run_install
	err_has 'sbsh.conf.old'
	cmp "$SETTINGS.old" "$SCRATCH/edited"
	restart_rsyslogd
	agent 'cat notes.txt'
	await grep -q '"event":"logout"' "$AUTH"
	await copy_is_whole
	await cmp "$SYSLOG" "$forwarded"
	[[ $(records start .user) == agent && -s $forwarded ]]
	not grep alpha "$AUTH"
	doctor_says 'ok +syslog'
	out_lacks '^FAIL +syslog'
	as other agent-sandbox --dir "$WORKSPACE" -c 'cat notes.txt'
	await grep -q alpha "$USERS_COPY"
	# As when a configuration tool puts the former uid back.
	sed -i "s/== $(id -u sbsh-logger) /== $(id -u sbsh-daemon) /" "$SETTINGS"
	doctor_says "FAIL +syslog +$SETTINGS picks records by a uid"
	out_has "fix: .*put $(id -u sbsh-logger),"
	status_is 1
	run_install
	err_has 'now go by the uid of sbsh-logger'
	doctor_says 'ok +syslog'
}

@test "an upgrade replaces the released settings, and reports those that it cannot convert" {
	cp "$RELEASED" "$SETTINGS"
	run_install
	cmp "$SETTINGS" "$SOURCE/install/rsyslog.conf"
	sed 's/#stop/stop/; s/ and .* then/ then/' "$RELEASED" >"$SETTINGS"
	run_install
	err_has 'sbsh.conf is out of date'
	grep -xE '\s*stop' "$SETTINGS"
	restart_rsyslogd
	doctor_says "FAIL +syslog +$SETTINGS .*only summaries"
	status_is 1
}

@test "the doctor finds a rule elsewhere that forwards by uid" {
	echo 'if $programname == "sbsh" and $!uid == 0 then action(type="omfwd" target="127.0.0.1")' >>/etc/rsyslog.conf
	doctor_says 'FAIL +syslog +/etc/rsyslog.conf .*only summaries'
}

@test "an rsyslog that gives up root writes the copies, before and after a rotation" {
	useradd --system --user-group -G adm syslog
	sed -i 's/^\$FileOwner root/$FileOwner syslog\n$PrivDropToUser syslog\n$PrivDropToGroup syslog/' /etc/rsyslog.conf
	chown syslog "$AUTH" /var/log/syslog
	restart_rsyslogd
	doctor_says 'FAIL +syslog .*not written a trial record'
	grep -A 1 '^FAIL *syslog' "$OUT" | sed -n 's/^ *fix: *//p' | sh -e
	restart_rsyslogd
	doctor_says 'ok +syslog'
	out_has '^ok +permissions'
	same "$(ps -o user= "$(pid_of rsyslogd)") $(stat -c '%U %a' "$SYSLOG")" 'syslog syslog 600'
	await copy_is_whole
	not as syslog cat "$LOG"
	not as syslog rm -f "$LOG"
	logrotate --force --state "$SCRATCH/state" /etc/logrotate.d/sbsh
	restart_rsyslogd
	agent 'echo rotated'
	await copy_is_whole
	as other agent-sandbox --dir "$WORKSPACE" -c 'cat notes.txt'
	await grep -q alpha "$USERS_COPY"
	sed -i 's/^\tcreate$/\tcreate 0600 root root/' /etc/logrotate.d/sbsh
	doctor_says 'FAIL +syslog +the next rotation'
}
