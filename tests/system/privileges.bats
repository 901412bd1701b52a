#!/usr/bin/env bats
# Which of sbshd's processes are root, and what the others keep.
load ../harness/lib
load ../harness/parking

READS_ALL=0000000000000004
NONE=0000000000000000

field() { awk -v name="$2:" '$1 == name { $1 = ""; print substr($0, 2) }' "/proc/$1/status"; }

is_filtered() { (($(field "$1" Seccomp_filters) > $(field self Seccomp_filters))); }

# has_left_root PID USER CAPABILITIES
has_left_root() {
	local uid gid
	uid=$(id -u "$2") gid=$(id -g "$2")
	same "$(field "$1" Uid)" "$uid $uid $uid $uid"
	same "$(field "$1" Gid)" "$gid $gid $gid $gid"
	same "$(field "$1" Groups)" ''
	same "$(field "$1" CapPrm)" "$3"
	same "$(field "$1" NoNewPrivs)" 1
	is_filtered "$1"
	try as "$2" cat "/proc/$1/maps"
	not status_is 0
}

@test "sbshd is not root, and can only read as root" {
	has_left_root "$(pid_of sbshd)" sbsh-daemon "$READS_ALL"
}

@test "a supervisor has no capability by the time that it waits for the request" {
	is_sealed() { [[ $(field "$(pgrep -x sbsh-supervisor)" CapPrm) == "$NONE" ]]; }
	daemon setpriv --reuid agent --regid agent --init-groups socat -u UNIX-CONNECT:/run/sbsh/sbshd.sock -
	await is_sealed
	has_left_root "$(pgrep -x sbsh-supervisor)" sbsh-daemon "$NONE"
	(($(field "$(pgrep -x sbsh-supervisor)" Seccomp_filters) > $(field "$(pid_of sbshd)" Seccomp_filters)))
	stop setpriv
}

@test "nor has one that was parked, once its command has come" {
	park
	has_left_root "$(parked)" sbsh-daemon "$READS_ALL"
	spawn 'echo ready; sleep 600'
	ran_parked
	has_left_root "$(pgrep -x sbsh-supervisor)" sbsh-daemon "$NONE"
}

@test "a sealed supervisor cannot reach the copy of /etc that all accounts' containers show" {
	local etc fd
	spawn 'echo ready; sleep 600'
	etc=$(find /run/sbsh/etc -path '*/root/etc' -prune -user sbsh-daemon -print -quit)
	setpriv --reuid sbsh-daemon --regid sbsh-daemon --clear-groups \
		--inh-caps +dac_read_search --ambient-caps +dac_read_search touch "$etc"
	try as sbsh-daemon touch "$etc/ld.so.preload"
	err_has 'Permission denied'
	for fd in /proc/"$(pgrep -x sbsh-supervisor)"/fd/*; do not test -d "$fd"; done
}

@test "root is two processes, and neither holds the caller's connection or streams" {
	echo >"$SCRATCH/input"
	WAY=su spawn 'echo ready; sleep 600' <"$SCRATCH/input"
	same "$(pgrep -l -u root '^sbsh' | cut -d ' ' -f 2 | sort | xargs)" 'sbsh-monitor sbsh-root'
	try ss -Hxap src /run/sbsh/sbshd.sock
	out_has sbsh-supervisor
	out_lacks 'sbsh-(root|monitor)'
	holds_input() { find "/proc/$(pgrep -x "$1")/fd" -lname "$SCRATCH/input" | grep -q .; }
	holds_input sbsh-runner
	not holds_input sbsh-monitor
	not holds_input sbsh-root
}

@test "each privilege has a program of its own, and all but root's run under seccomp" {
	local pid programs=()
	WAY=su spawn 'echo ready; sleep 600'
	for pid in $(pgrep '^sbsh(d$|-)'); do
		programs+=("$(ps -o user:20= -p "$pid"):$(basename "$(readlink "/proc/$pid/exe")")")
		[[ ${programs[-1]} == root:* ]] || is_filtered "$pid"
	done
	same "$(printf '%s\n' "${programs[@]}" | sort -u | xargs)" \
		'agent:sbsh-init agent:sbsh-runner root:sbshd sbsh-daemon:sbsh-daemon sbsh-logger:sbsh-logger'
}

@test "a running sbshd keeps the runner that it began with when an upgrade replaces the file" {
	local runner=/usr/local/libexec/sbsh/sbsh-runner
	policy 'allow = ls' 'parked = 0'
	mv "$runner" "$runner.old"
	install /bin/false "$runner"
	WAY=sandbox agent ls
	local fresh=$status
	agent ls
	mv "$runner.old" "$runner"
	gives notes.txt
	same "$fresh" 125
}

@test "a command ends with its monitor, on the record" {
	spawn 'echo ready; sleep 600'
	kill -KILL "$(pgrep -x sbsh-monitor)"
	finish
	status_is 125
	logged end '.why == "failed"'
	await nothing_left
	await has_containers 0
}

@test "sbshd leaves when root's process dies, and running commands finish" {
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; read -r; ls' <>"$SCRATCH/input"
	kill -KILL "$(root_pid)"
	await is_gone "$(pid_of sbshd)"
	grep -q 'sbsh-root has died' /run/test/sbshd.out
	rm /run/test/sbshd.pid
	echo >"$SCRATCH/input"
	finish
	gives ready notes.txt
	logged end '.status == 0'
}

@test "sbshd does not start without a user of its own, and the fix works as printed" {
	local uid
	stop sbshd
	for uid in 0 65534; do
		sed -Ei "s/^(sbsh-daemon:x):[0-9]+/\1:$uid/" /etc/passwd
		try timeout 10 sbshd
		status_is 125
		err_has 'sbsh-daemon is root or nobody'
	done
	sed -i '/^sbsh-daemon:/d' /etc/{passwd,shadow,group,gshadow}
	try timeout 10 sbshd
	status_is 125
	sh -c "$(grep -o 'useradd .*' "$ERR")"
	start_sbshd
	agent ls
	gives notes.txt
}

@test "a supervisor that is killed while sbshd stops leaves nothing for the next start" {
	local supervisor monitor
	spawn 'echo ready; sleep 600'
	supervisor=$(pgrep -x sbsh-supervisor) monitor=$(pgrep -x sbsh-monitor)
	kill -STOP "$supervisor" "$monitor"
	kill -TERM "$(pid_of sbshd)"
	was_told() { [[ $(field "$supervisor" ShdPnd) == *4000 ]]; }
	await was_told
	kill -KILL "$supervisor"
	has_swept() { [[ $(pgrep -P "$(pid_of sbshd)") == "$(root_pid)" ]]; }
	await has_swept
	kill -CONT "$monitor"
	await is_gone "$(pid_of sbshd)"
	rm /run/test/sbshd.pid
	finish
	logged end '.why == "lost"'
	nothing_left
}

# start_without CAPABILITY
start_without() {
	daemon setpriv --bounding-set "-$1" --inh-caps "-$1" sbshd
	mv /run/test/{setpriv,sbshd}.pid
	await is_listening -x src /run/sbsh/sbshd.sock
}

@test "sbshd names the capabilities that it cannot start without" {
	local name
	stop sbshd
	for name in chown dac_read_search kill setgid setuid sys_chroot; do
		try setpriv --bounding-set "-$name" --inh-caps "-$name" sbshd
		stopped 125 "sbshd lacks CAP_${name^^};"
	done
	try setpriv --bounding-set -kill,-chown --inh-caps -kill,-chown sbshd
	stopped 125 'sbshd lacks CAP_CHOWN, CAP_KILL;'
}

@test "without those that only writes need, commands run, and a session names what is missing" {
	local name
	chown -R other: "$WORKSPACE"
	for name in dac_override sys_admin setfcap; do
		stop sbshd
		start_without "$name"
		policy 'allow = *'
		agent ls
		gives notes.txt
		policy 'allow = *' 'writes = keep'
		agent ls
		stopped 125 "sbshd lacks CAP_${name^^},"
	done
	stop sbshd
}
