#!/usr/bin/env bats
# Only root may be able to change the system's policy.
load ../harness/lib

setup() {
	rm -rf /etc/sbsh/conf.d /srv/shared
	install -d /etc/sbsh/conf.d /srv/shared
	chown root: "$POLICY"
	chmod 644 "$POLICY"
	write_policy 'allow = ls'
}

# distrusts PATH: the policy is refused for that path, and yet loads where anyone may own it.
distrusts() {
	try sbshctl check
	stopped 125 "$1 can be changed by someone other than root" || return
	try sbshctl check --config "$POLICY"
	status_is 0
}

@test "a file or directory that others can change is refused" {
	try sbshctl check
	status_is 0
	chmod g+w "$POLICY"
	distrusts "$POLICY"
	chmod g-w "$POLICY"
	chmod 1777 /etc/sbsh/conf.d
	distrusts /etc/sbsh/conf.d
	chmod 755 /etc/sbsh/conf.d
	install -o agent -m 644 /dev/null /etc/sbsh/conf.d/a.conf
	distrusts a.conf
}

@test "so is every directory on the way of a link" {
	ln -s /srv/shared/link /etc/sbsh/conf.d/a.conf
	ln -s "$POLICY" /srv/shared/link
	try sbshctl check
	status_is 0
	chown agent /srv/shared
	distrusts /srv/shared
}

@test "so are the settings of Claude Code" {
	echo '{}' >/srv/shared/settings.json
	write_policy 'claude_settings = /srv/shared/settings.json'
	try sbshctl check
	status_is 0
	chown agent /srv/shared/settings.json
	distrusts settings.json
}
