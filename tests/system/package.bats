#!/usr/bin/env bats
# The Debian package under real dpkg, and the files it brings. Each test goes on from the last.
load ../harness/lib
load ../harness/clone

DEBS=/srv/debs
DROP_IN=/etc/ssh/sshd_config.d/10-sbsh.conf
export DEBIAN_FRONTEND=noninteractive

setup_file() {
	stop sbshd
	make -s -C "$SOURCE" -o all BUILD="$BUILD" uninstall
	userdel -r agent 2>/dev/null
	groupdel sbsh
	userdel sbsh-proxy
	userdel sbsh-daemon
	await userdel sbsh-logger
	rm -rf /etc/sbsh "${LOG%/*}" /etc/dpkg/dpkg.cfg.d/*
	# Without an init system, invoke-rc.d would reload nothing.
	printf '#!/bin/sh\n' | install /dev/stdin /usr/sbin/policy-rc.d
	rm -f /var/lib/man-db/auto-update
	pam-auth-update --force
	cat /etc/pam.d/common-{account,session,session-noninteractive} >"$BATS_FILE_TMPDIR/pam"
	stop sshd
	start_sshd
	install -d -o other "$DEBS"
	clone_source "$DEBS/sbsh"
	chown -R other: "$DEBS/sbsh"
	as other env -C "$DEBS/sbsh" -u BUILD dpkg-buildpackage --no-sign
	as other git -C "$DEBS/sbsh" status --porcelain >"$DEBS/untracked"
	rm -r "$DEBS/sbsh"
	mv "$DEBS"/sbsh_*.deb "$DEBS/first.deb"
	dpkg-deb -R "$DEBS/first.deb" "$DEBS/next"
	sed -i 's/^Version: .*/&+1/' "$DEBS/next/DEBIAN/control"
	echo '# Newer.' >>"$DEBS/next/usr/share/sbsh/sbsh.conf"
	dpkg-deb -Znone -b "$DEBS/next" "$DEBS/next.deb"
}

setup() { mark_log; }

run_dpkg() {
	try dpkg "$@" </dev/null
	status_is 0
	sshd -t
	await ssh -S none other@localhost true
}

# complete_line WORD...: prints what bash offers for the last word.
complete_line() {
	bash -c '. /usr/share/bash-completion/bash_completion; _completion_loader "$1"
		COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
		_sbsh_complete "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
		printf "%s\n" "${COMPREPLY[@]}"' bash "$@"
}

@test "the package names the libraries that are built into it" {
	try dpkg-deb -f /srv/debs/first.deb Built-Using
	out_has 'glibc \(= .*zlib \(= [^,]*$'
}

@test "lintian has nothing to say, and the build leaves the clone clean" {
	try as other lintian --fail-on error,warning "$DEBS/first.deb" "$DEBS"/*.dsc
	gives
	same "$(<"$DEBS/untracked")" ''
}

@test "it has the programs' version, and its build depends on what make run installs" {
	same "$(sed -nE '/^Build-Depends:/,/^[A-Z]/s/^ (.*),$/\1/p' "$SOURCE/debian/control" | grep -v debhelper)" \
		"$(grep -vxE '#.*|gcc|git|libc6-dev|make' "$SOURCE/install/packages/build.txt")"
	same "sbshd $(dpkg-deb -f "$DEBS/first.deb" Version)" "$("$BUILD/bin/sbshd" --version)"
}

@test "installed, it confines and records an account, with the build out of reach" {
	run_dpkg -i "$DEBS/first.deb"
	add_account agent -s /usr/bin/sbsh -G sbsh
	cd /
	umount -l "$BUILD"
	start_sbshd
	try ssh -S none agent@localhost 'pwd; echo "$HOSTNAME"'
	gives /home/agent sandbox
	logged logout '.user == "agent"'
	try ssh -S none -o ExitOnForwardFailure=yes -R 8001:127.0.0.1:22 agent@localhost true
	status_is 255
	same "$(stat -c %a "${LOG%/*}")" 700
	not grep sbsh /etc/shells
	as other env PATH=/usr/bin sbshctl sessions
	id sbsh-proxy
	id sbsh-daemon
	id sbsh-logger
	test -L /etc/systemd/system/sockets.target.wants/sbshd.socket
	not test -L /etc/systemd/system/timers.target.wants/sbsh-image.timer
}

@test "bash completes commands, flags, accounts and paths" {
	try complete_line sbshctl ver
	gives verify
	try complete_line sbshctl explain --j
	gives --json
	try complete_line sbshctl check --user ''
	gives agent
	try complete_line agent-sandbox --allo
	gives --allow --allowedTools
	try complete_line agent-sandbox --dir /etc/sbsh/
	gives /etc/sbsh/conf.d
}

@test "rsyslog keeps its copy under the stock settings, and the chain survives logrotate" {
	stop rsyslogd
	mkdir -p /var/spool/rsyslog
	sed -i '/imklog/d' /etc/rsyslog.conf
	rm -f "$SYSLOG"
	start_rsyslogd /etc/rsyslog.conf
	su agent -c true
	await grep -q '"logout"' "$SYSLOG"
	same "$(<"$SYSLOG")" "$(new_lines)"
	same "$(stat -c %a "$SYSLOG")" 600
	for _ in 1 2; do
		logrotate --force --state "$SCRATCH/state" /etc/logrotate.d/sbsh
		su agent -c true
	done
	zcat -f "$LOG".{2.gz,1} "$LOG" >"$SCRATCH/whole"
	sbshctl verify "$SCRATCH/whole"
	sbshctl verify
}

@test "an upgrade renews a policy that nobody edited, and keeps any other" {
	run_dpkg -i "$DEBS/next.deb"
	grep -x '# Newer.' "$POLICY"
	echo 'deny = ls' >>"$POLICY"
	cp "$POLICY" "$DEBS/edited"
	run_dpkg -i "$DEBS/first.deb"
	cmp "$POLICY" "$DEBS/edited"
	same "$(grep -c pam_sbsh /etc/pam.d/common-account)" 1
	try su agent -c 'echo in'
	gives in
}

@test "a change of sshd has the settings written again" {
	echo 'Nonsense for this version' >"$DROP_IN"
	dpkg-trigger --by-package openssh-server --no-await /usr/sbin/sshd
	run_dpkg --triggers-only sbsh
	grep -x 'Match Group sbsh' "$DROP_IN"
}

@test "remove and purge leave sshd and PAM as they were, and keep the edited policy and the log" {
	stop sbshd
	for action in --remove --purge; do
		run_dpkg "$action" sbsh
		[[ ! -e $DROP_IN && ! -e /usr/bin/sbsh && -s $LOG ]]
		cmp "$POLICY" "$DEBS/edited"
		cat /etc/pam.d/common-{account,session,session-noninteractive} | cmp - "$BATS_FILE_TMPDIR/pam"
	done
	try ssh -S none -W 127.0.0.1:22 agent@localhost </dev/null
	status_is 255
}

@test "a package that was never used is purged without a trace" {
	rm -r /etc/sbsh "${LOG%/*}"
	run_dpkg -i "$DEBS/first.deb"
	run_dpkg --purge sbsh
	same "$(find /etc /usr/{bin,sbin,libexec,lib/systemd,share/doc} /var/{lib,log} -name '*sbsh*' \
		-o -name '*agent-sandbox*')" ''
}

@test "a host without a primary account module is not locked out" {
	sed -i 's/^Account-Type: Primary/Account-Type: Additional/; /^Account/,/^Session/s/\[.*\]/required/' \
		/usr/share/pam-configs/unix
	pam-auth-update --package
	run_dpkg -i "$DEBS/first.deb"
	grep pam_sbsh /etc/pam.d/common-account
	su other -c true
	run_dpkg --purge sbsh
}
