#!/usr/bin/env bats
# sbshctl doctor, on a host that is broken in one way at a time.
load ../harness/lib

setup_file() {
	DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh
	touch /usr/bin
	tar -cf "$BATS_FILE_TMPDIR/sound.tar" -C / etc/{passwd,shadow,group,gshadow,shells,pam.d,ssh}
}

teardown() { tar -xf "$BATS_FILE_TMPDIR/sound.tar" -C /; }

doctor() { try sbshctl doctor "$@"; }

# finds GRADE TOPIC REGEX FIX_REGEX: there is such a finding, and its fix follows.
finds() {
	grep -A 1 -E "^$1 +$2 .*$3" "$OUT" | grep -qE "^ +fix: .*$4" ||
		fail "expected $*, in: $(grep -v ^ok "$OUT")"
}

# Runs each fix that the last run gave for this topic.
follow_fixes() {
	grep -A 1 -E "^(warn|FAIL) +$1 " "$OUT" | sed -n 's/^ *fix: *//p' | bash -e
}

@test "a sound host passes, and its trial command is in the log" {
	doctor
	status_is 0
	for topic in kernel policy permissions syslog pam sandbox enrolment sshd command image; do
		out_has "^ok +$topic "
	done
	same "$(grep ^Account "$OUT")" 'Account agent'
	logged start '.user == "agent" and (.command | contains("sbshctl doctor"))'
}

@test "the trial command passes under the narrowest policy, and would fail unconfined" {
	doctor agent
	unconfined "$(records start 'select(.user == "agent") | .command')"
	status_is 1
	policy 'shell = plain'
	doctor agent
	out_has '^ok +command '
}

@test "half-enrolled accounts are found, and the fixes work as printed" {
	add_account half -s /bin/bash -G sbsh
	usermod -G adm agent
	doctor
	status_is 1
	finds FAIL enrolment 'shell is /bin/bash' 'usermod -s .* half'
	finds FAIL enrolment 'not in the group' 'usermod -aG sbsh agent'
	finds warn enrolment 'group adm' 'gpasswd -d agent adm'
	follow_fixes enrolment
	doctor
	status_is 0
	out_lacks '^warn +enrolment'
}

@test "a missing user for the proxy or for sbshd is found, and the fix works as printed" {
	userdel sbsh-proxy
	userdel -f sbsh-daemon
	doctor agent
	finds warn proxy sbsh-proxy useradd
	finds FAIL privileges sbsh-daemon useradd
	follow_fixes proxy
	follow_fixes privileges
	doctor agent
	out_has '^ok +proxy '
	out_has '^ok +privileges '
}

@test "variables that PAM would give the shell are found, and the fix works as printed" {
	echo LD_PRELOAD=/missing.so >/home/agent/.pam_environment
	doctor agent
	finds warn enrolment LD_PRELOAD rm
	follow_fixes enrolment
	[[ ! -e /home/agent/.pam_environment ]]
}

@test "a listed shell, and PAM without the module, are found" {
	echo /usr/local/bin/sbsh >>/etc/shells
	sed -i '/pam_sbsh/s/^/#/' /etc/pam.d/common-session-noninteractive
	doctor agent
	status_is 1
	finds FAIL enrolment 'su -s' /etc/shells
	finds warn pam noninteractive pam-auth-update
}

@test "sshd's settings are judged as they come out, not as sbsh wrote them" {
	sed -i '1i UsePAM no\nMatch User agent\nAllowTcpForwarding yes\nAcceptEnv LD_*\nForceCommand internal-sftp\nMatch all' \
		/etc/ssh/sshd_config
	doctor agent
	status_is 1
	finds FAIL sshd 'on: allowtcpforwarding$' Match
	finds FAIL sshd LD_PRELOAD Match
	finds FAIL sshd 'serves sftp itself' Match
	finds warn sshd usepam sshd_config
	echo Nonsense >>/etc/ssh/sshd_config
	doctor agent
	finds FAIL sshd Nonsense 'sshd -t'
}

@test "sshd's keywords are read in either case, as OpenSSH 10.4 prints them" {
	mv /usr/sbin/sshd "$SCRATCH"
	printf '%s\n' '#!/bin/sh' "$SCRATCH/sshd \"\$@\" | sed -E 's/^[a-z]+/\\U&/'" >/usr/sbin/sshd
	chmod +x /usr/sbin/sshd
	doctor agent
	cp "$OUT" "$SCRATCH/sound"
	sed -i '1i Match User agent\nAcceptEnv LD_*\nForceCommand internal-sftp\nMatch all' /etc/ssh/sshd_config
	doctor agent
	mv "$SCRATCH/sshd" /usr/sbin
	grep -E '^ok +sshd ' "$SCRATCH/sound"
	finds FAIL sshd LD_PRELOAD Match
	finds FAIL sshd 'serves sftp itself' Match
}

@test "files that others can read are found, and the fixes work as printed" {
	install -D -m 644 /dev/null '/etc/sbsh/secrets/a $key'
	chown other "${LOG%/*}"
	doctor agent
	status_is 1
	finds FAIL permissions secrets/a chmod
	finds FAIL permissions agent-sandbox chown
	follow_fixes permissions
	doctor agent
	status_is 0
}

@test "a policy that is broken, or not yet in force, is found" {
	write_policy 'allow = ls'
	doctor agent
	status_is 0
	finds warn protections 'another policy' 'reload sbshd'
	write_policy 'alow = ls'
	doctor agent
	status_is 1
	finds FAIL policy alow 'sbshctl check'
}

@test "stopped daemons and a host without updates are found" {
	touch -d '100 days ago' /usr/bin /etc/ld.so.cache
	doctor agent
	finds warn image '(99|100) days' upgrade
	stop sbshd
	stop rsyslogd
	doctor agent
	start_rsyslogd
	status_is 1
	finds FAIL command 'cannot reach sbshd' 'systemctl start sbshd'
	finds warn syslog /dev/log rsyslog
}

@test "a kernel that forbids user namespaces is found" {
	try unshare --user --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces && sbshctl doctor'
	status_is 1
	finds FAIL kernel 'user namespaces are off' sysctl
}

@test "without root it does what it can, and bad arguments are refused" {
	try as other sbshctl doctor
	status_is 0
	out_has '^ok +sandbox '
	out_has '^skip +command +needs root'
	doctor nobody-at-all
	stopped 125 'no account named nobody-at-all'
	doctor agent other
	stopped 125 "cannot use 'other'"
}
