#!/usr/bin/env bats
# What the presets show of the host.
load ../harness/lib

# script PATH LINE: a program of the account's, under its home.
script() {
	as agent install -D -m 755 /dev/null "/home/agent/$1"
	printf '#!/bin/sh\n%s\n' "$2" >"/home/agent/$1"
}

@test "an agent under the home is shown without its neighbours, and runs beside writes" {
	script .local/share/claude/versions/2 'echo two'
	script .local/share/claude/private true
	script .local/bin/neighbour true
	ln -s ../share/claude/versions/2 /home/agent/.local/bin/claude
	policy 'preset = claude' 'writes = discard'
	agent 'claude; find /home ! -type d | sort; echo >>/home/agent/.local/bin/claude'
	out_is two /home/agent/.local/{bin/claude,share/claude/versions/2}
	err_has 'Read-only'
}

@test "one from npm comes with its packages" {
	local package=.npm-global/lib/node_modules/codex
	script "$package/start" "cat /home/agent/$package/data"
	echo data >"/home/agent/$package/data"
	script .npm-global/etc/npmrc true
	as agent mkdir /home/agent/.npm-global/bin
	ln -s "/home/agent/$package/start" /home/agent/.npm-global/bin/codex
	policy 'preset = codex'
	agent 'codex; ls /home/agent/.npm-global'
	gives data bin lib
}

@test "under nvm, with and without the toolchains of dev around it" {
	local top=.nvm/versions/node/v22.1.0 preset
	script "$top/lib/node_modules/claude/start" 'echo from nvm'
	as agent mkdir "/home/agent/$top/bin"
	ln -s ../lib/node_modules/claude/start "/home/agent/$top/bin/claude"
	rm -f /home/agent/.local/bin/claude
	for preset in claude claude,dev; do
		policy "preset = $preset"
		agent claude
		gives 'from nvm'
	done
}

@test "logs: plain and rotated logs can be searched, but not the audit log" {
	echo 'new 500' >/var/log/web.log
	echo 'old 500' | gzip >/var/log/web.log.1.gz
	install -m 600 /var/log/web.log /var/log/private.log
	agent 'cat /var/log/web.log'
	err_has 'No such file'
	policy 'preset = logs'
	agent 'zgrep -h 500 /var/log/web.log*'
	gives 'new 500' 'old 500'
	agent 'cat /var/log/private.log'
	err_has 'Permission denied'
	agent "cat $SYSTEM_LOG"
	status_is 1
	out_is
}
