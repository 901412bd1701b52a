#!/usr/bin/env bats
# writes = keep under systemd's unit, enforcing profiles and cgroup v2, with the workspace on a disk.
load ../harness/lib

setup() {
	reset_host 'allow = *' 'apparmor = required' 'writes = keep' 'exec_writable = yes'
	forget_denials
}

@test "another's workspace is edited and diffed, outlasts a restart, and AppArmor denies nothing" {
	put dir/old text
	put .env secret
	chown -R other: "$WORKSPACE"
	agent 'echo more >>notes.txt && rm -r dir && mkdir dir && cp /usr/bin/echo /tmp && ls -A'
	gives dir notes.txt
	same "$(<"/proc/$(pgrep -ox sbsh-session)/attr/apparmor/current")" 'sbshd//session (enforce)'
	same "$(</sys/fs/cgroup/system.slice/sbshd.service/memory.swap.max)" 0
	agent '/tmp/echo kept'
	gives kept
	try sbshctl diff --user agent --stat
	gives ' dir/old | +0 -1 (deleted)' ' notes.txt | +1 -0' \
		' 2 files changed, 1 insertion(+), 1 deletion(-)'
	systemctl restart sbshd
	note_sbshd
	agent '/tmp/echo kept; tail -n 1 notes.txt; sbsh reset'
	gives kept more
	no_denials
}

@test "an idle session sees the host's changes, and loses a directory that the host closes" {
	local lower=/srv/lower stacked=/srv/stacked
	put dir/file before
	put dir/gone text
	install -d -o agent -g agent "$lower"/{one,two} "$stacked"
	mount -t overlay -o "lowerdir=$lower/one:$lower/two" stacked "$stacked"
	policy 'allow = *' 'apparmor = required' 'writes = keep' "mounts = $stacked"
	agent "cat dir/file; echo >>dir/gone; mkdir dir/made; echo own >$stacked/new"
	gives before
	rm "$WORKSPACE"/dir/{file,gone}
	put dir/file after
	agent "cat dir/file $stacked/new; sbsh diff >/dev/null"
	gives after own
	err_has 'the host has changed.*: dir/gone$'
	install -d -m 700 "$WORKSPACE/dir/made"
	echo secret >"$WORKSPACE/dir/made/file"
	agent 'cat dir/made/file'
	err_has 'Permission denied'
	chmod 755 "$WORKSPACE/dir/made"
	agent 'cat dir/made/file; sbsh reset'
	gives secret
	await umount "$stacked"
	rm -r "$lower" "$stacked"
	no_denials
}

@test "another's private file stays closed, and a busy session hides what the host makes" {
	put dir/plain text
	put private secret
	chmod 600 "$WORKSPACE/private"
	chown -R other: "$WORKSPACE"
	policy 'allow = *' 'apparmor = required' 'writes = keep' 'hide = *.pem, dir/*.pem'
	spawn 'cd dir; echo ready; sleep 600'
	echo secret | tee "$WORKSPACE"/{,dir/}new.pem >/dev/null
	agent 'chmod 644 private; cat private {,dir/}new.pem; ls . dir; sbsh diff; sbsh reset'
	out_is .: dir notes.txt private '' dir: plain
	no_denials
}

@test "the layer is bounded, though it was mounted with noswap" {
	policy 'allow = *' 'writes = keep' 'tmp_size = 1M'
	agent 'head -c 2000000 /dev/zero >big; status=$?; sbsh reset; exit $status'
	status_is 1
	err_has 'No space left'
}

@test "agent-sandbox saves a patch without root" {
	put dir/old text
	try as agent env -C "$WORKSPACE" agent-sandbox --patch /home/agent/out.patch -c 'rm -r dir; mkdir dir'
	status_is 0
	grep -q "^deleted file" /home/agent/out.patch
	no_denials
}
