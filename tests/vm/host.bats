#!/usr/bin/env bats
# sbsh as installed on Debian 13: systemd's units, OpenSSH 10 and the journal.
load ../harness/lib

@test "a write to /usr/local/bin fails, a file in /tmp vanishes, and syslog has the records" {
	policy 'allow = *'
	chmod 777 /usr/local/bin
	unconfined 'touch /usr/local/bin/probe && rm /usr/local/bin/probe'
	status_is 0
	agent 'touch /usr/local/bin/probe; echo kept >/tmp/file; cat /tmp/file'
	chmod 755 /usr/local/bin
	gives kept
	err_has 'Read-only file system'
	agent 'cat /tmp/file'
	err_has 'No such file'
	logged end '.status == 1'
	await grep -qFx -- "$(new_lines | tail -n 1)" "$SYSLOG"
	grep -qFx -- "$(new_lines | head -n 1)" "$SYSLOG"
	sbshctl verify
}

@test "the socket starts sbshd, for the group alone" {
	systemctl --no-warn stop sbshd.service
	same "$(stat -c '%U %G %a' /run/sbsh/sbshd.sock)" 'root sbsh 660'
	try as other sbsh -c ls
	stopped 125
	not systemctl --quiet is-active sbshd.service
	agent ls
	note_sbshd
	gives notes.txt
	try sbshd
	stopped 125 'another sbshd'
	systemctl reload sbshd
	logged reload .ok
}

@test "stopping the service ends commands on the record, and so does its crash" {
	spawn 'echo ready; exec sleep 600'
	systemctl --no-warn stop sbshd.service
	finish
	logged end '.why == "stopped"'
	spawn 'echo ready; exec sleep 600'
	systemctl kill --kill-whom=main --signal=KILL sbshd.service
	finish
	agent ls
	note_sbshd
	gives notes.txt
	logged end '.why == "lost"'
	logged start '.command == "ls" and .protections.memory == "cgroup v2"'
	await nothing_left
}

@test "OpenSSH 10 sends sftp through sbsh, and forwards nothing" {
	try sshd -T -C user=agent
	out_has '^forcecommand none$'
	out_has '^allowtcpforwarding no$'
	sed -i 's/^Subsystem.*/Subsystem sftp internal-sftp/' /etc/ssh/sshd_config
	systemctl restart ssh
	local sftp=(sftp -o ControlPath=none -b - agent@localhost)
	policy 'allow = @transfer'
	try "${sftp[@]}" <<<"get notes.txt $SCRATCH/notes"$'\n'"get $POLICY $SCRATCH/policy"
	status_is 1
	cmp "$SCRATCH/notes" "$WORKSPACE/notes.txt"
	logged start '.command | contains("sftp-server")'
}
