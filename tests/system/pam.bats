#!/usr/bin/env bats
# pam_sbsh.so under real services, and the other ways round a login shell.
load ../harness/lib

MODULE=$(echo /usr/lib/*/security/pam_sbsh.so)

setup_file() {
	DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh
	add_account admin -s /bin/bash
	printf '%s ALL=(ALL) NOPASSWD: ALL\n' admin agent other >/etc/sudoers.d/test
	chmod 440 /etc/sudoers /etc/sudoers.d/test
	# Stands in for knowing the passwords.
	sed -i '1i auth sufficient pam_permit.so' /etc/pam.d/common-auth
	cp -r /etc/{pam.d,nsswitch.conf} "$BATS_FILE_TMPDIR"
}

setup() {
	cp -r "$BATS_FILE_TMPDIR"/{pam.d,nsswitch.conf} /etc
	usermod -s /usr/local/bin/sbsh -G sbsh agent
	reset_host 'allow = @default'
}

log_in() { try ssh -S none "$1@localhost" 'echo in'; }

needs_setuid() {
	grep -q 'NoNewPrivs:.0' /proc/self/status || skip "setuid programs have no effect here"
}

others_get_in() {
	log_in other
	gives in
	err_is
	try su other -c 'echo in'
	gives in
	try sudo -u other echo in
	gives in
	try su -c 'echo in'
	gives in
}

@test "the module exports PAM's functions alone, and cannot exit" {
	try nm -D --defined-only --format=just-symbols "$MODULE"
	gives pam_sm_acct_mgmt pam_sm_close_session pam_sm_open_session
	try nm -D --undefined-only "$MODULE"
	out_lacks 'exit|abort'
	same "$(readelf -d "$MODULE" | grep NEEDED | grep -v ld-linux | grep -o '\[.*' | xargs)" \
		'[libpam.so.0] [libc.so.6]'
}

@test "login and logout enclose the command, in the same chain" {
	log_in agent
	gives in
	logged logout
	same "$(new_lines | jq -r .event | grep -Ex 'login|start|end|logout' | xargs)" 'login start end logout'
	logged login '.user == "agent" and .service == "sshd" and .remote == "127.0.0.1" and .allowed'
	same "$(records logout .id)" "$(records login .id)"
	await grep -qF "$(records logout)" "$SYSLOG"
	try su - agent -c 'echo in'
	gives in
	logged logout '.service == "su-l" and .caller == "root" and .remote == null'
	sbshctl verify
}

@test "the caller of su cannot keep the login out of the log" {
	needs_setuid
	try as other bash -c 'ulimit -S -f 0; umask 777; su agent -c "echo in" 2>&1 <&- | grep -qx in'
	status_is 0
	logged logout '.caller == "other"'
}

@test "cron runs nothing for an enrolled account" {
	printf '@reboot %s touch /tmp/cron-%s\n' agent agent other other >/etc/cron.d/test
	daemon cron -f
	logged login '.user == "agent" and .service == "cron" and .allowed == false'
	await test -e /tmp/cron-other
	await not pgrep -P "$(pid_of cron)"
	stop cron
	[[ ! -e /tmp/cron-agent ]]
}

@test "sudo runs nothing as an enrolled account, or for one" {
	needs_setuid
	for flag in -n -s -i; do
		try as admin sudo "$flag" -u other id -un
		gives other
		try as admin sudo "$flag" -u agent id -un
		status_is 1
		out_is
	done
	logged login '.service == "sudo" and .caller == "admin" and (.reason | contains("login shell"))'
	try as other sudo id -un
	gives root
	try as agent sudo id -un
	status_is 1
	out_is
}

@test "sudo runs nothing for an enrolled account whose password has expired" {
	needs_setuid
	add_account stale -s /usr/local/bin/sbsh -G sbsh
	add_account plain -s /bin/bash
	printf '%s ALL=(ALL) NOPASSWD: ALL\n' stale plain >>/etc/sudoers.d/test
	chage -d 0 stale
	chage -d 0 plain
	try as plain sudo -n id -un
	gives root
	try as stale sudo -n id -un
	status_is 1
	out_is
	logged login '.user == "stale" and .service == "sudo" and .allowed == false'
	echo 'Defaults:stale, plain !pam_session' >>/etc/sudoers.d/test
	try as stale sudo -n id -un
	gives root
	sed -i '1i account [perm_denied=die default=ignore] pam_sbsh.so' /etc/pam.d/common-account
	try as plain sudo -n id -un
	gives root
	try as stale sudo -n id -un
	status_is 1
	try as stale env EDITOR=true sudo -n -e /etc/shadow
	status_is 1
	not compgen -G '/var/tmp/shadow*'
}

@test "runuser is covered once its service file names the module" {
	try runuser -u agent -- id -un
	gives agent
	echo 'session [perm_denied=die default=ignore] pam_sbsh.so' >>/etc/pam.d/runuser
	try runuser -u agent -- id -un
	status_is 1
	out_is
	logged login '.service == "runuser" and .allowed == false'
	try runuser -u other -- id -un
	gives other
	try runuser -l agent -c hostname
	gives sandbox
}

@test "allow= admits a further service, and log= names another log" {
	sed -i 's|pam_sbsh.so|& allow=sud,sudo log=/var/log/other.log|' /etc/pam.d/common-*
	try sudo -u agent id -un
	gives agent
	same "$(jq -r .event /var/log/other.log | xargs)" 'login logout'
	try sudo -i -u agent id -un
	status_is 1
}

@test "su and chsh do not swap the shell for a caller who is not root" {
	needs_setuid
	local line='echo "$HOSTNAME"'
	try as admin su -s /bin/bash other -c "$line"
	gives testhost
	try as admin su -s /bin/bash agent -c "$line"
	gives sandbox
	try as admin env SHELL=/bin/bash su -m agent -c "$line"
	gives sandbox
	try as admin chsh -s /bin/sh
	status_is 0
	try as agent chsh -s /bin/sh
	status_is 1
	same "$(getent passwd admin agent | cut -d: -f7 | xargs)" '/bin/sh /usr/local/bin/sbsh'
}

@test "the shell without the group is refused, with the remedy" {
	gpasswd -d agent sbsh
	log_in agent
	status_is 255
	out_is
	try su agent -c 'echo in'
	stopped 1 'not in the group sbsh.*usermod -aG'
	logged login '.service == "sshd" and .allowed == false'
}

@test "the group without the shell is refused, as a primary group too" {
	usermod -s /bin/bash agent
	add_account primary -s /bin/bash -g sbsh
	for account in agent primary; do
		log_in "$account"
		status_is 255
		out_is
		try su "$account" -c 'echo in'
		stopped 1 'another shell.*usermod -s'
	done
	gpasswd -d agent sbsh
	log_in agent
	gives in
}

@test "root is never refused, even in the group" {
	useradd -o -u 0 -G sbsh -s /bin/bash toor
	usermod -aG sbsh root
	try su toor -c 'sudo su -c "echo in"'
	gpasswd -d root sbsh
	sed -i '/^toor:/d' /etc/{passwd,shadow}
	gives in
}

@test "others get in, unrecorded, with sbshd down, the policy broken and the log locked" {
	stop sbshd
	echo '[' >"$POLICY"
	local lock
	exec {lock}<"$(find "${LOG%/*}" -name head)"
	flock "$lock"
	others_get_in
	exec {lock}<&-
	not has_record login
	not grep 'is not recorded' /var/log/syslog
	write_policy
}

@test "others get in with the module damaged, or the group gone" {
	cp "$MODULE" "$SCRATCH/module"
	rm "$MODULE"
	echo damaged >"$MODULE"
	others_get_in
	cp "$SCRATCH/module" "$MODULE"
	groupmod -n renamed sbsh
	others_get_in
	groupmod -n sbsh renamed
}

@test "others do not wait for a directory that hangs" {
	needs_setuid
	# Loading this module never ends. chsh, unlike su, does not ask it for groups by itself.
	mkfifo "${MODULE%/security/*}/libnss_hung.so.2"
	printf '%s: files hung\n' passwd group shadow >/etc/nsswitch.conf
	try timeout 0.5 id -G admin
	status_is 124
	try timeout -s KILL "$PATIENCE" setpriv --reuid admin --regid admin --clear-groups chsh -s /bin/bash
	status_is 0
}

@test "an account from a directory is served, recorded and turned away like a local one" {
	printf '%s: files extrausers\n' passwd group shadow >/etc/nsswitch.conf
	mkdir -p /var/lib/extrausers
	echo 'remote:x:7001:7001::/:/usr/local/bin/sbsh' >/var/lib/extrausers/passwd
	echo 'remote:*:20000::::::' >/var/lib/extrausers/shadow
	echo 'remote:x:7001:' >/var/lib/extrausers/group
	try su remote -c whoami
	stopped 1 'not in the group'
	gpasswd -a remote sbsh
	try su remote -c whoami
	gives remote
	logged logout '.user == "remote"'
	try sudo -u remote whoami
	status_is 1
	gpasswd -d remote sbsh
}

@test "syslog hears of a login whose recorder is killed" {
	printf '#!/bin/sh\nkill -KILL $$\n' | install /dev/stdin /usr/local/bin/doomed
	sed -i 's|pam_sbsh.so.*|& recorder=/usr/local/bin/doomed|' /etc/pam.d/common-*
	try su agent -c true
	status_is 0
	await grep -q 'the login of agent is not recorded: signal 9' /var/log/syslog
}

@test "a log that cannot be written stops the command, and syslog hears of the login" {
	mv "$LOG" "$SCRATCH/log"
	mkdir "$LOG"
	try su agent -c 'echo in'
	rmdir "$LOG"
	mv "$SCRATCH/log" "$LOG"
	stopped 125 'audit log'
	await grep -q 'the login of agent is not recorded: .*regular, writable' /var/log/syslog
}

@test "a flood of logins meets the account's share of the log, and is counted" {
	policy 'allow = *' 'log_share = 1M'
	agent true
	for _ in {1..12}; do
		try "$BUILD/libexec/sbsh/sbsh-record" "$LOG" login '' agent sshd '' '' "$(repeat x 100000)" ''
	done
	stopped 125 log_share
	mark_log
	for _ in {1..3}; do log_in agent; done
	stopped 125 log_share
	await grep -q 'the login of agent is not recorded: .*log_share' /var/log/syslog
	same "$(records login)$(records logout)" ''
	others_get_in
	policy 'allow = *'
	try as agent sbsh -c true
	same "$(new_lines | jq -s 'map(.logins_not_recorded) | add')" 4
	log_in agent
	gives in
	logged login .allowed
}

@test "uninstall takes the module out of PAM's files" {
	sed -i 1d /etc/pam.d/common-auth
	make -s -C "$SOURCE" -o all BUILD="$BUILD" uninstall
	not grep -r pam_sbsh /etc/pam.d/common-{account,session,session-noninteractive}
	others_get_in
}
