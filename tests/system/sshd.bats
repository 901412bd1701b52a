#!/usr/bin/env bats
# What the installed settings make sshd do.
load ../harness/lib

@test "the record tells where a command came from, and its session" {
	try ssh -o SetEnv=SBSH_SESSION=review-1 agent@localhost true
	logged start '.session == "review-1" and .origin == "ssh" and .remote == "127.0.0.1"'
}

@test "forwarding is closed to the group, and open to others" {
	daemon socat TCP-LISTEN:8000,fork,reuseaddr 'SYSTEM:echo hello'
	await is_listening -t sport 8000
	try ssh -S none -W 127.0.0.1:8000 other@localhost
	gives hello
	try ssh -S none -W 127.0.0.1:8000 agent@localhost
	status_is 255
	for listener in 8001 /tmp/forwarded; do
		try ssh -S none -o ExitOnForwardFailure=yes -R "$listener:127.0.0.1:8000" agent@localhost true
		status_is 255
		try ssh -S none -o ExitOnForwardFailure=yes -R "$listener:127.0.0.1:8000" other@localhost true
		status_is 0
	done
	stop socat
}

@test "the group's ~/.ssh/rc is not run" {
	for account in agent other; do
		echo "touch /tmp/rc-$account" >"/home/$account/.ssh/rc"
		try ssh -S none "$account@localhost" true
		status_is 0
		err_is
		rm "/home/$account/.ssh/rc"
	done
	[[ -e /tmp/rc-other && ! -e /tmp/rc-agent ]]
}

@test "sftp goes through sbsh, even where sshd would serve it itself" {
	sed -i 's/^Subsystem.*/Subsystem sftp internal-sftp/' /etc/ssh/sshd_config
	stop sshd
	start_sshd
	local sftp=(sftp -o ControlPath=none -b -)
	try "${sftp[@]}" other@localhost <<<"get $POLICY $SCRATCH/policy"
	status_is 0
	try "${sftp[@]}" agent@localhost <<<"get notes.txt $SCRATCH/notes"
	not status_is 0
	logged refuse '.command | contains("sftp")'
	policy 'allow = *'
	try "${sftp[@]}" agent@localhost <<<"get notes.txt $SCRATCH/notes"
	status_is 0
	cmp "$SCRATCH/notes" "$WORKSPACE/notes.txt"
	try "${sftp[@]}" agent@localhost <<<"get $POLICY $SCRATCH/policy"
	status_is 1
}

@test "other accounts' settings are as they were" {
	local with
	with=$(sshd -T -C user=other)
	mv /etc/ssh/sshd_config.d/10-sbsh.conf "$SCRATCH"
	try sshd -T -C user=other
	mv "$SCRATCH/10-sbsh.conf" /etc/ssh/sshd_config.d
	gives "$with"
}
