#!/usr/bin/env bats
# This file runs outside the virtual machine, which it reboots.
# shellcheck disable=SC2016

guest() { tests/vm/vm run eval "set -e; $1"; }

@test "a session's work and commits outlast a power cut, and its scratch is said to have gone" {
	local keep="policy 'allow = *' 'apparmor = required' 'writes = keep'"
	guest "$keep"'
		agent "sbsh reset"
		agent "echo lasting-edit >>notes.txt; echo scratch >/tmp/f; git init -q sub &&
			git -C sub -c user.name=A -c user.email=a@b commit -qm Lasting --allow-empty"
		gives
		is_saved() { grep -rqa lasting-edit /var/lib/sbsh/sessions && ! pgrep -x sbsh-save; }
		await is_saved
		cat /proc/sys/kernel/random/boot_id >/root/boot-id
		# A power cut may lose the last records, which verify would rightly report.
		sync /root/boot-id /var/log/agent-sandbox/{*.log,.audit.log.state/head}'
	tests/vm/vm reboot
	guest "$keep"'
		not cmp -s /proc/sys/kernel/random/boot_id /root/boot-id
		agent "tail -n 1 notes.txt; git -C sub log --format=%s; ls /tmp; sbsh diff | grep ^+l; sbsh reset"
		gives lasting-edit Lasting +lasting-edit
		err_has "/tmp and ignored files.*have gone"
		sbshctl verify'
}
