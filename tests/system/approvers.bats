#!/usr/bin/env bats
# Who may approve for an account under sbshd, and what --always writes.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network
load ../harness/approve

setup_file() {
	start_service
	groupadd leads
	groupadd strangers
	add_account ann -G leads
	add_account bob -G strangers
	add_account second -G sbsh,leads
}

@test "a member of the policy's group approves, and no other user or agent does" {
	policy 'ask = cat' '[user agent]' 'approvers = leads' '[user second]' 'approvers = strangers'
	start_watch setpriv --reuid bob --regid bob --init-groups env HOME=/home/bob
	agent 'cat notes.txt'
	stopped 126 'nobody is there'
	take_id
	local user
	for user in bob other second agent; do
		try as "$user" sbshctl approve "$ID"
		stopped 1
		try as "$user" sbshctl approve
		gives
	done
	try as ann sbshctl approve "$ID" --always
	stopped 1 'only root'
	same "$(records approve)" ''
	try as ann env SUDO_UID=0 sbshctl approve "$ID"
	status_is 0
	logged approve '.by == "ann"'
	agent 'cat notes.txt'
	gives alpha beta gamma
}

@test "a member of the group answers at the watch, until the policy drops the group" {
	policy 'ask = cat' 'approvers = leads'
	start_watch setpriv --reuid ann --regid ann --init-groups env HOME=/home/ann
	hold 'cat notes.txt'
	answer y
	finish
	gives ready alpha beta gamma
	agent 'rm x'
	take_id
	policy
	try as ann sbshctl approve "$ID"
	stopped 1 approvers
	write_policy 'approvers = sbsh'
	try sbshctl check
	err_has "agents' own group"
}

@test "a grant is for one account" {
	refused_and_approved 'perl -e1' --for 1h
	try as second sbsh -c 'perl -e1'
	stopped 126
}

@test "only its owner approves for an agent-sandbox" {
	policy 'approvers = leads'
	try as other env -C "$WORKSPACE" agent-sandbox -c 'perl -e1'
	take_id
	try as ann sbshctl approve "$ID"
	stopped 1
	try sbshctl approve --log /home/other/.local/state/agent-sandbox/audit.log "$ID"
	stopped 125
	try as other sbshctl approve "$ID" --always
	stopped 1 'only root'
	try as other sbshctl approve "$ID"
	status_is 0
}

@test "--always writes a rule for just those words, which holds at once and after a restart" {
	refused_and_approved 'perl -e 1' --always
	local file=/etc/sbsh/conf.d/approved-$ID.conf id=$ID
	same "$(tail -n +2 "$file")" $'[user agent]\nallow = perl -e 1'
	logged approve '.decision == "always" and .by == "root"'
	agent 'perl -e 1 && perl -e 1'
	gives
	stop sbshd
	start_sbshd
	agent 'perl -e 1'
	gives
	logged exec '.rule == "perl -e 1"'
	agent 'perl -e 1 more'
	stopped 126
	approve --revoke "$id"
	status_is 0
	agent 'perl -e 1'
	stopped 126
	refused_and_approved perl --always
	rm "/etc/sbsh/conf.d/approved-$ID.conf"
	reload
	agent 'perl </dev/null'
	stopped 126
}

@test "--always takes no word that could widen a rule, no writable file and no ask" {
	policy 'ask = cat'
	put job.pl 1
	local line
	for line in "perl '*'" "perl 'a, rm'" $'perl \'a\n[default]\'' "perl 'a #'" "perl ''" \
		"perl ghp_$(repeat aB3 12)" 'perl $x' 'perl job.pl' 'cat notes.txt' $'perl \xff'; do
		agent "$line"
		take_id
		approve "$ID" --always
		stopped 1
	done
	same "$(ls /etc/sbsh/conf.d)$(records approve)" ''
}

@test "--always writes a request's host and method" {
	network 'GET api.test'
	refused_and_approved 'curl -s -d x "https://api.test/*,evil.test"' --always
	same "$(tail -n 1 "/etc/sbsh/conf.d/approved-$ID.conf")" 'network = POST api.test'
	agent 'curl -s -d x https://api.test'
	gives hello
}

@test "grants and what waits outlast the logger" {
	policy 'ask = cat' 'notify = /usr/bin/true'
	refused_and_approved 'perl -e1'
	hold 'cat notes.txt'
	kill -KILL "$(pgrep -u sbsh-logger -x sbsh-logger)"
	await is_waiting
	person "$ID"
	finish
	gives ready alpha beta gamma
	agent 'perl -e1'
	gives
}

@test "a token in a refusal is not stored, and the file of refusals stays small" {
	local state=${LOG%/*}/.audit.log.state
	local token
	token=ghp_$(repeat aB3 12)
	agent 'x=perl; for i in {1..1000}; do $x "$i"; done 2>/dev/null'
	refused_and_approved "perl -e1 $token"
	not grep -a "$token" "$state/refusals" "$state/grants" "$LOG"
	(($(stat -c %s "$state/refusals") < 200000))
	agent "perl -e1 $token"
	gives
}

@test "each reset is recorded with who did it" {
	policy 'allow = *' 'writes = keep'
	agent 'echo a >new'
	sbshctl reset --user agent
	same "$(records reset '[.user, .by]')" '["agent","root"]'
}
