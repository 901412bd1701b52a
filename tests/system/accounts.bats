#!/usr/bin/env bats
# Whom sbshd serves, and with which policy.
load ../harness/lib

setup() {
	reset_host 'allow = @default'
	usermod -G sbsh -e '' -s /usr/local/bin/sbsh agent
}

@test "a new account works in its home, under the shipped policy, without a reload" {
	cp "$SOURCE/conf/sbsh.conf" "$POLICY"
	reload
	add_account fresh -s /usr/local/bin/sbsh -G sbsh
	try ssh fresh@localhost 'pwd; whoami; test ! -e .ssh'
	gives /home/fresh fresh
	try su - fresh -c pwd
	gives /home/fresh
	logged start '.user == "fresh"'
}

@test "root is refused, even as a member of the group" {
	usermod -aG sbsh root
	try sbsh -c 'echo ran'
	gpasswd -d root sbsh
	stopped 125 'does not serve root'
}

@test "an account outside the group is refused" {
	try as other sbsh -c 'echo ran'
	stopped 125 'cannot reach sbshd.*Permission denied.*group'
}

@test "leaving the group stops a connection that is already open" {
	agent 'echo ran'
	gives ran
	gpasswd -d agent sbsh
	agent 'echo ran'
	stopped 125 'group'
}

@test "expiry stops a connection that is already open" {
	agent 'echo ran'
	gives ran
	usermod -e 2001-01-01 agent
	agent 'echo ran'
	stopped 125 'expired'
}

@test "chage and a closed shell stop a connection that is already open, until they are undone" {
	agent 'echo ran'
	gives ran
	chage -E 0 agent
	agent 'echo ran'
	stopped 125 'expired'
	chage -E -1 agent
	agent 'echo ran'
	gives ran
	usermod -s /usr/sbin/nologin agent
	agent 'echo ran'
	stopped 125 'closed.*nologin'
}

@test "a removed account is refused" {
	add_account gone -s /usr/local/bin/sbsh -G sbsh
	local run=(setpriv --reuid "$(id -u gone)" --regid "$(id -g gone)" --groups sbsh sbsh -c 'echo ran')
	try "${run[@]}"
	gives ran
	await no_supervisors
	userdel gone
	try "${run[@]}"
	stopped 125
}

@test "the account is known by its uid, not by what it says" {
	policy '[user other]' 'allow = *'
	try as agent env USER=other LOGNAME=other sbsh -c ls
	stopped 126
	logged refuse '.user == "agent"'
}

@test "layers add up as default, groups, user, and deny wins" {
	groupadd -f reviewers
	policy 'allow = ls' 'env = LAYER=default' 'tmp_size = 1M' \
		'[user agent]' 'allow = wc, head, df' 'tmp_size = 3M' \
		'[group reviewers]' 'allow = cat' 'deny = head' 'tmp_size = 2M'
	agent 'cat notes.txt'
	stopped 126
	agent 'ls; head -1 notes.txt'
	gives notes.txt alpha
	usermod -aG reviewers agent
	agent 'ls | cat | wc -l; df -h --output=size /tmp'
	gives 1 ' Size' ' 3.0M'
	agent 'head -1 notes.txt'
	stopped 126
}

@test "inherit = no drops earlier grants, but not earlier denials" {
	policy 'allow = ls' 'deny = wc' '[user agent]' 'inherit = no' 'allow = cat, wc'
	agent 'cat /dev/null'
	gives
	agent ls
	stopped 126
	agent 'wc notes.txt'
	stopped 126
}

@test "conf.d is read after the main file" {
	printf '%s\n' '[user agent]' 'workspace = /srv/%u' >/etc/sbsh/conf.d/agent.conf
	echo 'not a policy' >/etc/sbsh/conf.d/agent.conf.bak
	install -d /srv/agent
	reload
	agent pwd
	gives /srv/agent
}

@test "sbsh takes the arguments that su adds" {
	try su agent -f -c 'echo "$HOME"' extra arguments
	gives /tmp/.home
}
