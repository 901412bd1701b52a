#!/usr/bin/env bats
# Syslog where journald owns /dev/log, and systemd and AppArmor confine rsyslog.
load ../harness/lib

PROFILE=/run/test/rsyslogd.profile

copy_has_end() { grep -qFx -- "$(new_lines | grep '"event":"end"')" "$SYSLOG"; }

teardown() {
	systemctl kill --signal=CONT rsyslog
	[[ ! -e $PROFILE ]] || apparmor_parser -R "$PROFILE"
	rm -f "$PROFILE" /run/systemd/system/rsyslog.service.d/user.conf
	systemctl daemon-reload
	cp "$SOURCE/tests/harness/rsyslog.conf" /etc/rsyslog.conf
	systemctl reset-failed rsyslog
	systemctl restart rsyslog
}

@test "the journal gets the command but not its output, and the copy gets both" {
	agent 'cat notes.txt'
	await copy_has_end
	grep -q "$(records start .id).*alpha" "$SYSLOG"
	journalctl --sync
	try journalctl -t sbsh -o cat --grep "$(records start .id)"
	out_has '"command":"cat notes.txt"'
	out_has '"event":"end"'
	out_lacks alpha
	no_denials
}

@test "each record that a paused rsyslog misses is counted" {
	local id
	systemctl kill --signal=STOP rsyslog
	agent 'seq 150000; for n in {1..300}; do cat /dev/null; done'
	systemctl kill --signal=CONT rsyslog
	logged end '.not_in_syslog > 0'
	id=$(records start .id)
	logger -u /var/lib/sbsh/dev/log -t sbsh "after $id"
	await grep -qx "after $id" "$SYSLOG"
	same "$(($(sbshctl log --json "$SYSLOG" 2>/dev/null | grep -c "$id") + $(records end .not_in_syslog)))" \
		"$(new_lines | grep -c "$id")"
}

# Of files that it may write, the profile has no more than Ubuntu's does.
@test "an rsyslog that gives up root, under a profile, writes the copy" {
	cat >"$PROFILE" <<-'END'
		include <tunables/global>
		profile rsyslogd /usr/sbin/rsyslogd flags=(attach_disconnected) {
		  include <abstractions/base>
		  include <abstractions/nameservice>
		  capability dac_override setuid setgid,
		  unix,
		  /** mr,
		  /var/log/** w,
		  /var/lib/*/dev/log wl,
		  /run/systemd/notify w,
		}
	END
	apparmor_parser -r "$PROFILE"
	id syslog || useradd --system --user-group syslog
	printf '%s\n' '$PrivDropToUser syslog' '$PrivDropToGroup syslog' >>/etc/rsyslog.conf
	# Debian's unit, unlike Ubuntu's, leaves rsyslog no way to change its user.
	mkdir -p /run/systemd/system/rsyslog.service.d
	printf '[Service]\nCapabilityBoundingSet=CAP_SETUID CAP_SETGID\n' >/run/systemd/system/rsyslog.service.d/user.conf
	systemctl daemon-reload
	/usr/local/libexec/sbsh/syslog-setup
	same "$(ps -o user=,label= -C rsyslogd | xargs)" 'syslog rsyslogd (enforce)'
	agent 'echo hello'
	await copy_has_end
	try sbshctl doctor agent
	out_has '^ok +syslog '
	out_has '^ok +permissions '
}
