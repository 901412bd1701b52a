# shellcheck shell=bash
# What tests/harness/lib.bash changes and adds in the virtual machine.

start_sbshd() {
	systemctl reset-failed 'sbshd.*'
	systemctl start sbshd
	note_sbshd
}

# For after systemd has started sbshd unasked.
note_sbshd() { systemctl show --value -p MainPID sbshd >/run/test/sbshd.pid; }

# Prints what AppArmor has denied since the last `forget_denials`.
denials() { dmesg | grep 'apparmor="DENIED"' || true; }
forget_denials() { dmesg --clear; }
no_denials() { same "$(denials)" ''; }
has_denial() { [[ $(denials) =~ $1 ]]; }

# denied REGEX: waits for this denial, and asserts that there was no other.
denied() {
	await has_denial "$1"
	same "$(denials | grep -vE -- "$1")" ''
	forget_denials
}
