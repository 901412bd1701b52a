#!/usr/bin/env bats
# A read-only view that is kept between commands, under enforcing profiles and on a disk.
load ../harness/lib

setup() {
	reset_host 'allow = *' 'apparmor = required' 'parked = 0'
	forget_denials
}

# The top of a view is its own layer's, so its time of change tells the views apart.
meets_known_view() {
	agent 'cat many/new 2>/dev/null; stat -c %z .'
	status_is 0
	grep -qxFf "$OUT" "$SCRATCH/views" || ! cat "$OUT" >>"$SCRATCH/views"
}

@test "a view serves several commands until the host changes, and AppArmor denies nothing" {
	unconfined 'mkdir many && touch many/{1..300}'
	: >"$SCRATCH/views"
	await meets_known_view
	put many/new text
	agent 'cat many/new'
	gives text
	no_denials
}
