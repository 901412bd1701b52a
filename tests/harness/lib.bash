# shellcheck shell=bash
# What tests use inside a throwaway host. docs/maintainers/testing.md has the overview.

SOURCE=/run/test/source
[[ -d $SOURCE ]] || { echo "this needs a throwaway host: use make test" >&2; exit 1; }
# shellcheck source=tests/harness/assert.bash
. "$SOURCE/tests/harness/assert.bash"

# shellcheck source=tests/harness/docker.bash
. "$SOURCE/tests/harness/docker.bash"

# The way `docker` is su, with the other backend.
[[ $WAY != docker ]] || WAY=su BACKEND=docker IMAGE=agent-base
export BACKEND=${BACKEND:-namespace} IMAGE=${IMAGE:-host}
WORKSPACE=/srv/project
POLICY=/etc/sbsh/sbsh.conf
SYSTEM_LOG=/var/log/agent-sandbox/audit.log
export SYSLOG=/var/log/agent-sandbox/syslog.log PROBES=/usr/local/libexec/probes
LOG=$SYSTEM_LOG
[[ $WAY != sandbox ]] || LOG=/home/agent/.local/state/agent-sandbox/audit.log
[[ $WAY != sandbox ]] || SYSLOG=/var/log/agent-sandbox/syslog-users.log

# The host

# add_account NAME USERADD_OPTION...: an account that root can reach with ssh.
add_account() {
	useradd -m "${@:2}" "$1"
	install -d -o "$1" -m 700 "/home/$1/.ssh"
	install -o "$1" -m 600 /root/.ssh/id_ed25519.pub "/home/$1/.ssh/authorized_keys"
}

# daemon PROGRAM ARG...: starts it in the background, with its pid and output under /run/test.
daemon() {
	local name=/run/test/${1##*/}
	(
		env --default-signal setsid "$@" </dev/null &>>"$name.out" 3>&- 4>&- &
		echo $! >"$name.pid"
	)
}

pid_of() { cat "/run/test/$1.pid"; }
is_gone() { [[ ! -e /proc/$1 ]]; }
has_exited() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }
is_listening() { [[ $(ss -Hl "$@") ]]; }

# stop NAME [SIGNAL]: ends what `daemon` started.
stop() {
	local pid
	pid=$(pid_of "$1")
	kill "-${2:-TERM}" "$pid"
	await is_gone "$pid"
	rm "/run/test/$1.pid"
}

# kill_with_children PID: also kills their monitors, which would clear up. All are stopped first, so
# that none can act on another's end.
kill_with_children() {
	local children
	mapfile -t children < <(pgrep -P "$1"; pgrep -P "$(pgrep -d , -P "$1")" -x sbsh-monitor)
	kill -STOP "$1" "${children[@]}"
	kill -KILL "${children[@]}" "$1"
}

takes_syslog() { logger --no-act --socket-errors=on -u "$1" trial; }

# start_rsyslogd [SETTINGS]
start_rsyslogd() {
	daemon rsyslogd -n -iNONE -f "${1:-$SOURCE/tests/harness/rsyslog.conf}"
	await takes_syslog /dev/log
	await takes_syslog /var/lib/agent-sandbox/dev/log
}

start_sshd() {
	daemon /usr/sbin/sshd -D
	await is_listening -t src 127.0.0.1:22
}

start_sbshd() {
	(
		[[ ! -d /sys/fs/cgroup/sbshd ]] || echo 0 >/sys/fs/cgroup/sbshd/cgroup.procs
		daemon sbshd
	)
	await is_listening -x src /run/sbsh/sbshd.sock
}

# has_controller NAME: whether commands can be given a limit of this kind.
has_controller() {
	compgen -G "/sys/fs/cgroup/$1*/tasks" >/dev/null ||
		grep -sqw "$1" /sys/fs/cgroup/cgroup.subtree_control
}

reset_workspace() {
	rm -rf "$WORKSPACE"
	install -d -o agent -g agent "$WORKSPACE"
	put notes.txt alpha beta gamma
}

# put PATH LINE...: a file of the agent's in the workspace.
put() {
	as agent install -D -m 644 /dev/null "$WORKSPACE/$1"
	printf '%s\n' "${@:2}" >"$WORKSPACE/$1"
}

# The policy

write_policy() {
	printf '%s\n' '[default]' "workspace = $WORKSPACE" "$@" >"$POLICY"
	[[ $BACKEND != docker ]] || sed -i '1a backend = docker' "$POLICY"
}

# Has sbshd, if it runs, read the policy again, and waits for its record of that.
reload() {
	[[ -f /run/test/sbshd.pid ]] || return 0
	local before
	before=$(count_reloads)
	kill -HUP "$(pid_of sbshd)"
	await has_more_reloads "$before"
}

count_reloads() { grep -as '"event": *"reload"' "$SYSTEM_LOG" | grep -c '' || true; }
has_more_reloads() { (($(count_reloads) > $1)); }

# policy LINE...: puts in force a [default] section, for $WORKSPACE, that goes on with these lines.
policy() {
	write_policy "$@"
	reload
	[[ ! -f /run/test/sbshd.pid ]] || tail -n 1 "$SYSTEM_LOG" | grep -qv '"ok": *false' ||
		fail "sbshd rejects the policy: $(tail -n 1 "$SYSTEM_LOG")"
}

# Running lines

# as ACCOUNT PROGRAM ARG...: goes round the account's login shell.
as() {
	setpriv --reuid "$1" --regid "$1" --init-groups env HOME="/home/$1" "${@:2}"
}

# Sets $ENTRY to the words that take a line to sbsh through $WAY. Arguments are options for ssh.
find_entry() {
	case $WAY in
	ssh) ENTRY=(ssh "$@" agent@localhost --) ;;
	su) ENTRY=(su agent -c) ;;
	sandbox)
		ENTRY=(setpriv --reuid agent --regid agent --init-groups
			env -C "$WORKSPACE" HOME=/home/agent agent-sandbox -c)
		;;
	*) fail "WAY must be ssh, su or sandbox" ;;
	esac
}

# send LINE: runs it through $WAY, with the caller's streams and status.
send() {
	find_entry
	timeout --foreground -k 1 $((2 * PATIENCE)) "${ENTRY[@]}" "$1"
}

# agent LINE: tries it through $WAY.
agent() { try send "$1"; }

# unconfined LINE: tries it in plain bash, as the same account in the same directory.
unconfined() { try as agent env -C "$WORKSPACE" bash -c "$1"; }

# like_bash LINE: the same bytes on each stream, and the same status, as without sbsh.
like_bash() {
	unconfined "$1"
	local expected=$status
	mv "$OUT" "$OUT.bash"
	mv "$ERR" "$ERR.bash"
	agent "$1"
	status_is "$expected" || return
	cmp "$OUT" "$OUT.bash" || fail "bash's stdout: $(head -c 500 "$OUT.bash")" || return
	cmp "$ERR" "$ERR.bash" || fail "bash's stderr: $(head -c 500 "$ERR.bash")"
}

# spawn LINE: starts it in the background, and waits until it has printed "ready". $CLIENT is the
# pid of ssh, su or agent-sandbox.
spawn() {
	find_entry -o ControlPath=none
	start_client "${ENTRY[@]}" "$1"
}

start_client() {
	tried=$*
	rm -f "$OUT" "$ERR" "$SCRATCH"/spawned.*
	touch "$OUT" "$ERR"
	ln "$OUT" "$SCRATCH/spawned.out"
	ln "$ERR" "$SCRATCH/spawned.err"
	env --default-signal "$@" <&0 >"$OUT" 2>"$ERR" 3>&- 4>&- &
	CLIENT=$!
	clients+=("$CLIENT")
	await grep -q ready "$SCRATCH/spawned.out"
}

# Waits for what was spawned last, and leaves its results as `try` does.
finish() {
	await is_gone "$CLIENT"
	status=0
	wait "$CLIENT" || status=$?
	ln -f "$SCRATCH/spawned.out" "$OUT"
	ln -f "$SCRATCH/spawned.err" "$ERR"
}

# pause_in LINE: starts a command that waits for `go_on`, and then runs the line.
pause_in() {
	mkfifo "$SCRATCH/input"
	spawn "echo ready; read -r; $1" <>"$SCRATCH/input"
}

go_on() {
	echo >"$SCRATCH/input"
	finish
}

# The pid of the sbsh, or agent-sandbox, behind what was spawned last.
shell_pid() {
	if [[ $WAY == sandbox ]]; then echo "$CLIENT"; else pgrep -n -u agent -x sbsh; fi
}

# Prints the pids of the supervisors that wait with a parked container, or are making one.
parked() { [[ ! -f /run/test/sbshd.pid ]] || pgrep -P "$(pid_of sbshd)" -x 'sbsh-park(ed|ing)' || true; }

# Has them leave. The next command then gets a container that is made for it.
unpark() {
	local pid
	for pid in $(parked); do kill "$pid" 2>/dev/null || true; done
}

root_pid() { pgrep -P "$(pid_of sbshd)" -x sbsh-root || pid_of sbshd; }

# Has them leave, and prints the supervisors and monitors that are left. Fails if there are any.
no_supervisors() {
	unpark
	[[ ! -f /run/test/sbshd.pid ]] ||
		! pgrep -a -P "$(pid_of sbshd),$(root_pid)" -x 'sbsh-(park.*|supervisor|monitor)|sbshd'
}

# Prints the processes and cgroups of commands, and fails if there are any. Parked containers are
# no command's, and are told to leave.
nothing_left() {
	no_supervisors && ! {
		pgrep -a -u agent | grep -vE '^[0-9]* (.?sshd|sbsh-session)'
		find /sys/fs/cgroup -type d -name 'sbsh-*'
		[[ $BACKEND != docker ]] || docker_leftovers
	} | grep .
}

# only WAY... REASON: the other ways have no such test, and do not count it.
only() {
	[[ " ${*:1:$#-1} " == *" $WAY "* ]] || skip "not for this way: ${!#}"
}

skip_if_sanitised() { [[ ${INSTRUMENT-} != sanitised ]] || skip "$1"; }

# soak PROGRAM SIZE...
soak() {
	try env PATIENCE="$PATIENCE" "$SOURCE/tests/soak/$1" "${@:2}"
	status_is 0
}

# Records

# Makes `records` begin after what the log now holds.
mark_log() { log_mark=$(stat -c %s "$LOG" 2>/dev/null || echo 0); }
new_lines() { [[ ! -e $LOG ]] || tail -c "+$((${log_mark:-0} + 1))" "$LOG"; }

# records EVENT [JQ_FILTER]: prints this test's records of that kind, or what the filter makes of each.
records() { new_lines | jq -cr "select(.event == \"$1\") | ${2:-.}"; }

# logged EVENT [JQ_CONDITION]: waits until this test has such a record.
logged() {
	await has_record "$@" || fail "the records: $(new_lines | tail -n 12 | cut -c 1-600)"
}

has_record() { [[ $(records "$1" "select(${2:-true})") ]]; }

# Each test starts with the default policy, a fresh workspace and no records.
# reset_host POLICY_LINE...
reset_host() {
	rm -rf /etc/sbsh/conf.d/*
	chown root: "$POLICY"
	chmod 644 "$POLICY"
	reset_workspace
	[[ $WAY == sandbox || -f /run/test/sbshd.pid ]] || start_sbshd
	policy "$@"
	await no_supervisors
	mark_log
}

end_clients() {
	local pid
	((${#clients[@]})) || return 0
	for pid in "${clients[@]}"; do kill "$pid" 2>/dev/null || true; done
	await nothing_left
}

setup() { reset_host 'allow = @default'; }
teardown() { end_clients; }

# shellcheck source=tests/vm/guest.bash
[[ ! -d /run/systemd/system ]] || . "$SOURCE/tests/vm/guest.bash"
