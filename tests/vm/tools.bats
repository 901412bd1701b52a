#!/usr/bin/env bats
# What a day's work needs, under enforcing profiles and sbshd's unit, which must deny none of it.
load ../harness/lib
load ../harness/editing
load ../harness/jobs
load ../harness/approve

setup_file() { systemctl start docker; }

setup() { forget_denials; }

teardown() {
	end_jobs
	no_denials
}

@test "under dev, processes trace each other but not init, and are on record, on both backends" {
	echo 'int main(void) { for (int i = 0; i < 9; i++) __builtin_malloc(8); }' |
		gcc -w -fsanitize=address -static-libasan -o "$SCRATCH/leaks" -x c -
	for backend in namespace docker; do
		reset_host 'preset = dev' 'apparmor = required' "backend = $backend"
		cp "$PROBES/meddle" "$SCRATCH/leaks" "$WORKSPACE"
		agent './meddle; ./meddle 1; ./leaks'
		out_is read-memory prlimit ptrace
		err_has 'LeakSanitizer: detected memory leaks'
		logged exec '.argv == ["./leaks"] and .unverified'
	done
}

@test "under dev, a job serves a later command and the host, and the work is applied" {
	reset_host 'preset = dev' 'apparmor = required' 'publish = 5173'
	cp "$PROBES/tcp" "$WORKSPACE"
	on_host 'git init -q && git add -A && git -c user.name=T -c user.email=t@localhost commit -qm First'
	agent './tcp serve 5173 & until ./tcp knock 5173; do sleep 0.1; done'
	status_is 0
	agent './tcp get 5173 >>notes.txt'
	gives
	same "$(host_get 5173)" 'hello from 5173'
	same "$(<"/proc/$(pgrep -nx sbsh-loopback)/attr/apparmor/current")" 'sbshd//session (enforce)'
	try sbshctl apply --user agent
	gives 'applied  notes.txt'
	same "$(tail -n 1 "$WORKSPACE/notes.txt")" 'hello from 5173'
}

@test "a person hears of an ask through notify, and approves it" {
	local told=/var/tmp/told
	install -m 666 /dev/null "$told"
	printf '%s\n' '#!/bin/sh' "{ id -un; cat; } >>$told" | install /dev/stdin /usr/local/bin/tell
	reset_host 'allow = *' 'apparmor = required' 'ask = cat' 'notify = /usr/local/bin/tell'
	hold 'cat notes.txt'
	await grep -q "$ID" "$told"
	same "$(head -n 1 "$told")" sbsh-notify
	person "$ID"
	finish
	gives ready alpha beta gamma
	rm "$told" /usr/local/bin/tell
}

@test "a command has the copy of /etc, the processors in /sys, and a /var/tmp of its own" {
	reset_host 'allow = *' 'apparmor = required'
	agent 'cat /etc/debian_version /sys/devices/system/cpu/online; echo own >/var/tmp/own; cat /var/tmp/own'
	gives "$(</etc/debian_version)" "$(</sys/devices/system/cpu/online)" own
	compgen -G '/run/sbsh/etc/*'
	[[ ! -e /var/tmp/own ]]
}
