#!/usr/bin/env bats
# A command sees the image, the workspace and its own tmpfs, whatever the allowlist says.
load ../harness/lib

setup() { reset_host 'allow = *'; }

teardown() {
	end_clients
	[[ ! -f /run/test/socat.pid ]] || stop socat
}

# out_of_reach LINE: it succeeds in plain bash, and fails within.
out_of_reach() {
	unconfined "$1"
	status_is 0
	agent "{ $1; } &>/dev/null && echo reached || echo blocked"
	gives blocked
}

@test "other homes, and the account's own, are absent" {
	chmod 755 /home/other
	echo private >/home/other/diary
	out_of_reach 'cat /home/other/diary'
	out_of_reach 'cat /home/agent/.ssh/authorized_keys'
	out_of_reach 'grep ^other: /etc/passwd'
}

@test "the host's own files are absent" {
	local path
	touch /tmp/host-file /var/tmp/host-file
	for path in /etc/shadow /etc/ssh/sshd_config "$POLICY" /var/log/agent-sandbox /dev/log \
		/tmp/host-file /var/tmp/host-file /run/test /../etc/shadow; do
		out_of_reach "test -e $path"
	done
}

@test "a symlink in the workspace leads nowhere outside" {
	echo private >/srv/outside
	ln -s /srv/outside "$WORKSPACE/absolute"
	ln -s ../outside "$WORKSPACE/relative"
	ln -s /proc/1/root/srv/outside "$WORKSPACE/through-proc"
	ln -s notes.txt "$WORKSPACE/inside"
	out_of_reach 'cat absolute'
	out_of_reach 'cat relative'
	out_of_reach 'cat ../outside'
	agent 'cat through-proc'
	status_is 1
	like_bash 'cat inside'
}

@test "a socket in the workspace leads nowhere" {
	daemon socat "UNIX-LISTEN:$WORKSPACE/socket,fork,mode=777" 'SYSTEM:echo hello'
	await is_listening -x src "$WORKSPACE/socket"
	out_of_reach 'socat -u UNIX-CONNECT:socket -'
}

@test "a FIFO in the workspace leads nowhere" {
	local held line='dd of=fifo oflag=nonblock conv=nocreat,notrunc status=none <<<hello'
	mkfifo -m 666 "$WORKSPACE/fifo"
	exec {held}<>"$WORKSPACE/fifo"
	out_of_reach "$line"
	echo end >&"$held"
	same "$(head -n 2 <&"$held")" $'hello\nend'
}

@test "an abstract socket of the host is out of reach" {
	daemon socat ABSTRACT-LISTEN:test,fork 'SYSTEM:echo hello'
	await socat -u ABSTRACT-CONNECT:test -
	out_of_reach 'socat -u ABSTRACT-CONNECT:test -'
}

@test "sbshd's socket is absent" {
	only ssh su "there is no sbshd"
	out_of_reach 'test -e /run/sbsh/sbshd.sock'
}

@test "the host's addresses are out of reach" {
	ip address replace 192.0.2.1/32 dev lo
	daemon socat TCP-LISTEN:8000,fork,reuseaddr 'SYSTEM:echo hello'
	await is_listening -t sport 8000
	out_of_reach 'cat </dev/tcp/127.0.0.1/8000'
	out_of_reach 'cat </dev/tcp/192.0.2.1/8000'
	agent 'ip -o link show up | cut -d: -f2'
	gives ' lo'
}

@test "the host's processes are out of sight and reach" {
	daemon setpriv --reuid agent --regid agent --clear-groups sleep 600
	await pgrep -u agent -x sleep
	out_of_reach 'pgrep -x sleep'
	out_of_reach 'pgrep -x rsyslogd'
	out_of_reach "kill -0 $(pid_of setpriv)"
	stop setpriv
}

@test "the host's System V IPC is out of sight" {
	as agent ipcmk -Q
	out_of_reach 'ipcs -q | grep ^0x'
}

@test "every namespace is new" {
	local kind
	agent 'readlink /proc/self/ns/{user,mnt,pid,net,ipc,uts,cgroup}'
	status_is 0
	for kind in user mnt pid net ipc uts cgroup; do
		[[ $kind != user || $BACKEND != docker ]] || can_remap || continue
		out_has "^$kind:"
		not grep -Fx "$(readlink "/proc/self/ns/$kind")" "$OUT"
	done
}

@test "only the variables that the policy names come in" {
	export HOST_SECRET=hunter2 LC_PAPER=C.UTF-8 BASH_ENV=/dev/null
	unconfined env
	out_has hunter2
	agent 'env; cat /proc/*/environ'
	out_lacks 'hunter2|SSH_|BASH_ENV|MAIL='
	out_has '^HOME=/tmp/.home$'
	out_has '^LC_PAPER=C.UTF-8$'
	out_has '^PAGER=cat$'
	policy 'allow = *' 'env = GREETING=hello there'
	agent 'echo "$GREETING"'
	gives 'hello there'
	[[ $WAY != ssh ]] || return 0
	policy 'allow = *' 'env = *'
	agent 'echo "$HOST_SECRET:$BASH_ENV"'
	gives hunter2:
}

@test "no descriptor of the caller's comes in" {
	agent 'ls /proc/self/fd; stat -L -c %F /proc/self/fd/[012]' <"$WORKSPACE/notes.txt" 7</etc/passwd
	gives 0 1 2 3 fifo fifo fifo
}

@test "/dev holds no device of the host's but the harmless ones" {
	agent 'find /dev -type b -o -type c | grep -vxE "/dev/(null|zero|full|u?random|tty|(pts/)?ptmx)"'
	out_is
	agent 'head -c 4 /dev/zero /dev/urandom >/dev/null'
	gives
}

@test "a command has no capabilities, and can gain none" {
	agent 'grep -E "^(Cap|NoNewPrivs|Seccomp:)" /proc/self/status | tr -d "\t"'
	gives Cap{Inh,Prm,Eff,Bnd,Amb}:0000000000000000 NoNewPrivs:1 Seccomp:2
}

@test "on the host, a command runs as the account" {
	spawn 'echo ready; exec sleep 600'
	await pgrep -x sleep
	local uid=$(($(id -u agent) + $(id_shift))) gid=$(($(id -g agent) + $(id_shift)))
	same "$(ps -o ruid=,euid=,rgid= -C sleep | xargs)" "$uid $uid $gid"
}

@test "the container's first process cannot be read or stopped" {
	agent 'cat /proc/1/environ; ls /proc/1/fd; kill -KILL 1; kill -STOP 1; kill -TERM 1; echo alive'
	gives alive
}

@test "the securebits are locked" {
	[[ $BACKEND != docker ]] || skip "not for this way: Docker sets none"
	unconfined 'setpriv --dump'
	out_has '^Securebits: \[none\]'
	agent 'setpriv --dump'
	out_has '^Securebits: noroot,noroot_locked,no_setuid_fixup,no_setuid_fixup_locked'
}

@test "the runner is closed to the account's other processes" {
	only sandbox "a process that has left root is closed anyway"
	spawn 'echo ready; exec sleep 600'
	as agent cat "/proc/$CLIENT/environ" >/dev/null
	try as agent cat "/proc/$(pgrep -n -x sbsh-runner)/environ"
	err_has 'Permission denied'
}

@test "no mount follows the host's" {
	only sandbox "the way in makes no difference"
	mount --make-rshared /
	unconfined 'grep -cE " (shared|master):" /proc/self/mountinfo'
	status_is 0
	agent 'grep -cE " (shared|master):" /proc/self/mountinfo'
	mount --make-rprivate /
	out_is 0
}

@test "system calls outside the allowlist fail" {
	local call tried_calls=0
	for call in $("$PROBES/syscall"); do
		# Some kernels lack a call, or keep it from ordinary users.
		as agent "$PROBES/syscall" "$call" || continue
		agent "$PROBES/syscall $call"
		status_is 1
		out_has 'EPERM|ENOSYS'
		tried_calls=$((tried_calls + 1))
	done
	((tried_calls >= 3))
}

@test "/proc does not tell of the host's locks and keys" {
	flock "$WORKSPACE/notes.txt" grep -q . /proc/locks
	agent 'cat /proc/{cmdline,locks,keys,key-users} 2>/dev/null | wc -c'
	gives 0
}

@test "a FIFO in the image leads nowhere once mounts names its directory" {
	local dir=/usr/local/share
	# userns-remap needs an idmapped mount, which not every kernel makes of this host's overlay.
	[[ $BACKEND != docker ]] || { dir=/srv/pipes && mkdir "$dir"; }
	mkfifo -m 666 "$dir/fifo"
	exec 7<>"$dir/fifo"
	local line="dd of=$dir/fifo oflag=nonblock conv=notrunc <<<text"
	unconfined "$line"
	status_is 0
	policy 'allow = *' "mounts = $dir"
	agent "$line"
	status_is 1
	err_has 'No such device'
}
