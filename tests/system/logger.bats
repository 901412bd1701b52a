#!/usr/bin/env bats
# The one process that writes the log: its rights, its life, and its death.
load ../harness/lib

export WAY=su

setup_file() { DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh; }
setup() { reset_host 'allow = *'; }

logger_pid() { pgrep -x sbsh-logger -r R,S,D; }
field() { awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status"; }
is_listed() { sbshctl ps | grep -q "$1"; }
command_events() { new_lines | jq -r 'select(.event | test("^log") | not).event' | xargs; }

# The names of the processes that have the log, a file of the logger's or a cleanup list open.
holders() {
	find /proc/[0-9]*/fd -lname "${LOG%/*}/*audit.log*" ! -lname '*.state' 2>/dev/null |
		cut -d / -f 3 | sort -u | xargs -I {} cat /proc/{}/comm | sort -u | xargs
}

kill_logger() {
	local pid
	await logger_pid
	pid=$(logger_pid)
	kill -KILL "$pid"
	await has_exited "$pid"
}

@test "the logger has a user of its own and a filter, and no supervisor holds the log" {
	local pid
	spawn 'echo ready; sleep 600'
	pid=$(logger_pid)
	same "$(field "$pid" Uid) $(field "$pid" Gid)" "$(id -u sbsh-logger) $(id -g sbsh-logger)"
	same "$(field "$pid" CapPrm) $(field "$pid" NoNewPrivs) $(field "$pid" Seccomp)" '0000000000000000 1 2'
	not as sbsh-logger cat "/proc/$pid/maps"
	not as sbsh-logger cat "$LOG"
	same "$(holders)" 'sbsh-logger sbsh-monitor'
	same "$(find /proc/[0-9]*/fd -lname "$LOG" 2>/dev/null | cut -d / -f 3)" "$pid"
}

@test "only the log's owner can connect" {
	local account socket=UNIX-CONNECT:${LOG%/*}/.audit.log.state/socket
	socat -u /dev/null "$socket"
	for account in agent sbsh-daemon sbsh-proxy; do
		not as "$account" socat -u /dev/null "$socket"
	done
}

@test "the chain's id is still the digest of the host, root and the place" {
	agent true
	same "$(new_lines | jq -r .chain | uniq)" \
		"$(printf 'testhost 0 %s' "${LOG%/*}/.audit.log.state" | sha256sum | cut -c 1-16)"
}

@test "a killed logger is replaced, and its commands are still listed, counted and recorded" {
	policy 'allow = *' 'max_commands = 1'
	mark_log
	pause_in 'ls; exit 3'
	logged output
	kill_logger
	await is_listed 'read -r'
	try as agent sbsh -c true
	stopped 125 max_commands
	kill_logger
	go_on
	status_is 3
	same "$(command_events | xargs -n 1 | sort | xargs)" 'end exec exit input output output refuse start'
	sbshctl verify
}

@test "a killed logger is replaced while no command runs, and the next one can stop commands" {
	unpark
	kill_logger
	await logger_pid
	spawn 'echo ready; sleep 600'
	kill_logger
	await is_listed sleep
	sbshctl kill --user agent
	same "$(records end .why)" stopped
}

@test "the logger outlives sbshd, and then is replaced by a command's monitor" {
	local pid
	pause_in 'ls; exit 3'
	pid=$(logger_pid)
	stop sbshd KILL
	is_listed 'read -r'
	same "$(logger_pid)" "$pid"
	kill_logger
	go_on
	status_is 3
	logged end '.status == 3'
	await not logger_pid
	sbshctl verify
}

@test "when all of sbshd is killed, the logger writes the end" {
	spawn 'echo ready; sleep 600'
	kill_with_children "$(pid_of sbshd)"
	rm /run/test/sbshd.pid
	logged end '.why == "lost"'
	start_sbshd
	await nothing_left
	same "$(records end .why)" lost
}

@test "a command is stopped when no logger can be started" {
	pause_in 'sleep 600'
	mv "$LOG" "$SCRATCH/log"
	mkdir "$LOG"
	kill_logger
	finish
	rmdir "$LOG"
	mv "$SCRATCH/log" "$LOG"
	status_is 125
	err_has 'cannot write the audit log'
	agent true
	await grep -q "\"id\":\"$(records start .id | head -n 1)\".*\"why\":\"lost\"" "$LOG"
	sbshctl verify
}

@test "logins are recorded while sbshd is down, by a logger that then leaves" {
	stop sbshd
	await not logger_pid
	try ssh -S none agent@localhost true
	logged logout '.service == "sshd"'
	try su agent -c true
	logged logout '.service == "su"'
	same "$(new_lines | jq -r .event | xargs)" 'login logout login logout'
	await grep -qF "$(records logout | tail -n 1)" "$SYSLOG"
	await not logger_pid
	sbshctl verify
}

@test "a session's drop is recorded after sbshd has stopped, the log was rotated and the logger killed" {
	policy 'allow = *' 'writes = keep'
	agent 'echo scratch >/tmp/file'
	stop sbshd
	mv "$LOG" "$LOG.1"
	mark_log
	kill_logger
	kill "$(pgrep -xo sbsh-session)"
	logged drop '.user == "agent" and .id == null'
	await not logger_pid
	same "$(command_events)" drop
	sbshctl verify
}

@test "sandboxes that start at once share one logger, and outlast it" {
	local pids=() pid log=/home/other/many.log
	for n in {1..6}; do
		as other agent-sandbox --dir "$WORKSPACE" --log "$log" -c "echo $n; sleep 600" >/dev/null 2>&1 3>&- &
		pids+=($!)
	done
	all_listed() { (($(as other sbshctl ps --log "$log" --json | wc -l) == 6)); }
	all_started() { (($(grep -c '"argv":\["sleep"' "$log") == 6)); }
	await all_started
	same "$(pgrep -cx -u other sbsh-logger)" 1
	kill -KILL "$(pgrep -x -u other sbsh-logger)"
	await all_listed
	as other sbshctl kill --log "$log" --user other
	for pid in "${pids[@]}"; do wait "$pid" || same $? 143; done
	same "$(jq -r 'select(.event == "end").why' "$log" | uniq -c | xargs)" '6 stopped'
	sbshctl verify "$log"
	await not pgrep -u other
}

@test "sbshd does not start without the logger's user, and the doctor's fix works" {
	stop sbshd
	await not logger_pid
	local uid
	uid=$(id -u sbsh-logger)
	userdel sbsh-logger
	try timeout 10 sbshd
	stopped 125 'cannot find the user sbsh-logger'
	try sbshctl doctor agent
	out_has '^FAIL +privileges .*sbsh-logger'
	sh -c "$(grep -o 'useradd .*sbsh-logger' "$OUT" | head -n 1) -u $uid"
	start_sbshd
	agent ls
	gives notes.txt
}
