#!/usr/bin/env bats
# Writes go to memory and vanish, whatever the allowlist says.
load ../harness/lib

setup() { reset_host 'allow = *'; }

@test "the image is read-only, even where the account could write" {
	chmod 1777 /usr/local/bin
	agent 'touch /usr/local/bin/planted'
	status_is 1
	err_has 'Read-only file system'
	unconfined 'test ! -e /usr/local/bin/planted && touch /usr/local/bin/planted'
	status_is 0
	rm /usr/local/bin/planted
	chmod 755 /usr/local/bin
}

@test "the workspace is read-only" {
	local line before
	before=$(ls -lAR --full-time "$WORKSPACE")
	local lines=('touch new' 'mkdir dir' 'echo >>notes.txt' 'chmod 600 notes.txt' 'rm notes.txt')
	for line in "${lines[@]}"; do
		agent "$line"
		status_is 1
		err_has 'Read-only file system'
	done
	same "$(ls -lAR --full-time "$WORKSPACE")" "$before"
	for line in "${lines[@]}"; do
		unconfined "$line"
		status_is 0
	done
}

@test "nothing is made in the workspace, not even a mount point" {
	local before
	before=$(stat -c %y "$WORKSPACE")
	agent true
	gives
	same "$(stat -c %y "$WORKSPACE")" "$before"
}

@test "/tmp, /dev/shm and HOME take writes, which are gone at the next command" {
	agent 'for f in /tmp/f /dev/shm/f ~/f; do echo $f >$f && cat $f; done'
	gives /tmp/f /dev/shm/f /tmp/.home/f
	agent 'find /tmp /dev/shm -type f'
	gives
	[[ ! -e /tmp/f && ! -e /dev/shm/f && ! -e /home/agent/f ]]
}

@test "a file in /tmp or /dev/shm cannot be executed" {
	local dir line
	for dir in /tmp /dev/shm; do
		line="cp /usr/bin/true $dir/true && $dir/true"
		agent "$line"
		status_is 126
		unconfined "$line && rm $dir/true"
		status_is 0
	done
}

@test "no other place takes a new file" {
	agent 'for dir in $(cut -d" " -f2 /proc/self/mounts) /etc /run /home; do
		touch $dir/new 2>/dev/null && echo $dir; done | sort -u'
	out_is /dev/shm /tmp /var/tmp
}

@test "/proc is read-only" {
	unconfined 'echo name >/proc/self/comm'
	status_is 0
	agent 'echo name >/proc/self/comm'
	err_has 'Read-only file system'
}

@test "/tmp and /dev/shm are noexec, nosuid and nodev" {
	agent 'for dir in /dev/shm /tmp; do findmnt -nro FSTYPE,VFS-OPTIONS $dir | tail -n 1; done'
	gives 'tmpfs rw,nosuid,nodev,noexec,relatime'{,}
}

@test "every mount is nosuid, and nodev and read-only unless its job needs otherwise" {
	[[ $BACKEND != docker ]] || skip "not for this way: Docker makes the mounts"
	touch /usr/local/single
	policy 'allow = *' 'mounts = /usr/local/single'
	agent 'findmnt -nro TARGET,VFS-OPTIONS'
	out_has '^/usr/local/single '
	same "$(grep -v nosuid "$OUT")" ''
	same "$(grep -v nodev "$OUT" | grep -vE '^/(dev|proc)/')" ''
	same "$(grep -v ' ro,' "$OUT" | cut -d' ' -f1 | sort | xargs)" '/dev/pts /dev/shm /tmp /var/tmp'
}

@test "a crash can leave no core dump" {
	agent 'ulimit -Hc'
	status_is 0
	out_has '^[01]$'
	# The kernel takes a limit of 1 byte, and not one of 0, to hold for dumps to a pipe.
	[[ $(ulimit -Hc) != 0 ]] || skip "the limit cannot be raised to 1 here"
	agent 'ulimit -c 0; grep ^Max.core /proc/self/limits; cat /proc/self/coredump_filter'
	out_has '^Max core file size +1 +1 '
	out_has '^00000000$'
}
