#!/usr/bin/env bats
# The host changes or fails around a running command.
load ../harness/lib

export WAY=su

setup() { reset_host 'allow = *'; }

teardown() {
	rm -f /run/test/{directory-down,directory-hangs,clock} /etc/ld.so.preload
	sed -i 's/ directory$//' /etc/nsswitch.conf
	kill -CONT "$(pid_of rsyslogd)"
	# As logrotate does under systemd.
	kill -HUP "$(pid_of rsyslogd)"
	end_clients
}

restart() { stop sbshd && start_sbshd; }

set_clock() { printf '%12d\n' "$1" 1<>/run/test/clock; }

with_directory() {
	# cp would write over the file that a running sbshd has mapped.
	install "$PROBES/directory.so" /usr/lib/libnss_directory.so.2
	sed -i 's/^group:.*/group: files directory/' /etc/nsswitch.conf
	restart
	# sbshd listens before it makes its own first look-up.
	reload
}

@test "a disk that fills in mid-command stops it, and its end follows when there is room" {
	stop sbshd
	mount -t tmpfs -o size=256k,mode=700 small "${LOG%/*}"
	reset_host 'allow = *'
	pause_in 'seq 100000; sleep 600'
	not cp /dev/zero "${LOG%/*}/filler"
	# What is left of the log's last page would hold an `end`.
	printf "%$((4095 - $(stat -c %s "$LOG") % 4096))s\n" '' >>"$LOG"
	go_on
	status_is 125
	err_has 'audit log.*No space left'
	await not pgrep -x sleep
	rm "${LOG%/*}/filler"
	agent true
	await grep -q '"why":"lost"' "$LOG"
	sbshctl verify
	stop sbshd
	umount --lazy "${LOG%/*}"
}

@test "a line that is torn in mid-command spoils neither its records nor the chain" {
	pause_in 'ls; exit 3'
	logged output
	printf '{"v":1,"seq":' >>"$LOG"
	go_on
	status_is 3
	[[ $(new_lines | jq -Rr 'fromjson? | select(.after_torn_line).event') =~ ^(input|exec)$ ]]
	tail -n 1 "$LOG" | jq -e '.event == "end" and .status == 3'
	sbshctl verify
}

@test "a command that is rotated in the middle is whole across the two files" {
	pause_in 'ls; exit 3'
	local id
	id=$(records start .id)
	logrotate --force --state "$SCRATCH/state" /etc/logrotate.d/sbsh
	mark_log
	go_on
	grep -q "\"event\":\"start\".*$id" "$LOG.1"
	same "$(jq -r "select(.id == \"$id\" and .event == \"end\").status" "$LOG")" 3
	sbshctl verify
}

@test "a supervisor that is killed after a rotation still gets one end" {
	pause_in true
	local id
	id=$(records start .id)
	logrotate --force --state "$SCRATCH/state" /etc/logrotate.d/sbsh
	mark_log
	kill_with_children "$(pid_of sbshd)"
	start_sbshd
	logged end ".id == \"$id\" and .why == \"lost\""
	restart
	agent true
	same "$(records end .id | grep -c "$id")" 1
}

@test "a stalled syslog stops nothing, and the end counts what it missed" {
	kill -STOP "$(pid_of rsyslogd)"
	# su would wait for syslog itself.
	try as agent sbsh -c 'seq 100000'
	same "$status $(wc -l <"$OUT")" '0 100000'
	logged end '.not_in_syslog > 0 and .not_captured == 0'
	kill -CONT "$(pid_of rsyslogd)"
	agent 'echo again'
	await grep -q '"data":"again' "$SYSLOG"
}

@test "readers of the output and of the log that stop reading hold nobody else up" {
	mkfifo "$SCRATCH/unread"
	find_entry
	"${ENTRY[@]}" yes 1<>"$SCRATCH/unread" 2>/dev/null 3>&- &
	clients+=($!)
	logged output
	sbshctl log --json --follow 1<>"$SCRATCH/unread" 3>&- &
	clients+=($!)
	agent 'echo ran'
	gives ran
	stop sbshd
	logged end '.why == "stopped"'
}

@test "a directory that fails does not lift the denies of its groups" {
	with_directory
	policy 'allow = *' '[group remote]' 'deny = cat'
	agent 'cat notes.txt'
	stopped 126
	touch /run/test/directory-down
	agent 'cat notes.txt'
	stopped 125 'cannot look up.*remote'
	logged refuse '.status == 125'
	rm /run/test/directory-down
	agent ls
	gives notes.txt
}

@test "a directory that hangs holds up neither the caller for good, nor sbshd" {
	with_directory
	touch /run/test/directory-hangs
	agent 'echo ran'
	stopped 125 'groups of agent.*timed out'
	logged refuse '.status == 125'
	rm /run/test/directory-hangs
	agent 'echo ran'
	gives ran
}

@test "a clock that jumps changes the times on record, and nothing else" {
	local shift
	stop sbshd
	await not pgrep -x sbsh-logger
	set_clock 0
	# The logger, which sets the times, gets no variable.
	echo "$PROBES/clock.so" >/etc/ld.so.preload
	start_sbshd
	reload
	rm /etc/ld.so.preload
	for shift in 400000000 -400000000; do
		rm -f "$SCRATCH/input"
		set_clock 0
		mark_log
		pause_in 'ls; exit 3'
		set_clock "$shift"
		go_on
		status_is 3
		logged end ".duration_ms < 1e6 and ((.time[:19] + \"Z\" | fromdate) - now - $shift | fabs) < 1e5"
		agent 'echo ran'
		gives ran
	done
	sbshctl verify
	stop sbshd
}

@test "new programs under a running sbshd leave its commands working, until it restarts" {
	policy 'allow = *' 'writes = keep' 'network = localhost:8080'
	pause_in 'ls'
	make -s -C "$SOURCE" -o all install BUILD="$BUILD" >/dev/null
	[[ $(readlink "/proc/$(pid_of sbshd)/exe") == *'(deleted)' ]]
	agent 'echo new >file; sbsh diff'
	out_has '^\+new'
	go_on
	gives ready file notes.txt
	spawn 'echo ready; sleep 600'
	restart
	finish
	status_is 143
	agent 'echo ran'
	gives ran
	same "$(records end .why | xargs)" 'exit exit stopped exit'
	sbshctl verify
}
