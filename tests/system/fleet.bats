#!/usr/bin/env bats
# Two hosts and a collector. Each host has its own name, sockets, log and rsyslogd.
load ../harness/lib

FLEET=/srv/fleet
COPY=$FLEET/collected
WEB1=$FLEET/web1/audit.log

# on HOST PROGRAM ARG...
on() { nsenter -t "$(pid_of "$1")" -m -u "${@:2}"; }
run_on() { on "$1" agent-sandbox --dir "$WORKSPACE" -c "$2" >/dev/null; }

# start_host NAME [RULE]: it has the shipped settings, with forwarding on. RULE is for users' logs.
start_host() {
	mkdir "$FLEET/$1" "$FLEET/$1".{dev,users}
	install -d -m 750 -g sbsh-logger "$FLEET/$1.system"
	echo "module(load=\"imuxsock\") global(workDirectory=\"$FLEET/$1.dev\")" >"$FLEET/$1.conf"
	sed -E "s/^\t#(action|\t)/\1/; s/collector.example.com/127.0.0.1/; s/\"514\"/\"10514\"/
		s/^ruleset.*sbsh_users.*/& ${2-}/" "$SOURCE/install/rsyslog.conf" >>"$FLEET/$1.conf"
	cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} "$FLEET/$1.dev"
	ln -s "$(type -P unshare)" "$FLEET/$1.dev/$1"
	daemon "$FLEET/$1.dev/$1" -m -u sh -ec "hostname $1
		mount --bind $FLEET/$1.dev /dev
		mount --bind $FLEET/$1 ${SYSTEM_LOG%/*}
		mount --bind $FLEET/$1.system /var/lib/sbsh/dev
		mount --bind $FLEET/$1.users /var/lib/agent-sandbox/dev
		exec rsyslogd -n -iNONE -f $FLEET/$1.conf"
	await test -S "$FLEET/$1.users/log"
}

is_collected() { sbshctl log --json --host "$1" "$2" | cmp - "$FLEET/$1/audit.log"; }

setup_file() {
	mkdir -p "$FLEET" "${SYSTEM_LOG%/*}"
	cat >"$FLEET/collector.conf" <<-END
		module(load="imtcp")
		input(type="imtcp" address="127.0.0.1" port="10514")
		action(type="omfile" file="$COPY" template="RSYSLOG_FileFormat")
		action(type="omfile" file="$COPY-traditional" template="RSYSLOG_TraditionalFileFormat")
		action(type="omfile" file="$COPY-rfc5424" template="RSYSLOG_SyslogProtocol23Format")
	END
	ln -s "$(type -P rsyslogd)" "$FLEET/collector"
	daemon "$FLEET/collector" -n -iNONE -f "$FLEET/collector.conf"
	await is_listening -t src 127.0.0.1:10514
	start_host web1 'action(type="omfwd" target="127.0.0.1" port="10514" protocol="tcp")'
	start_host web2
	on web1 logger -u /var/lib/sbsh/dev/log -t sshd 'a line of another program'
	run_on web1 'echo first'
	run_on web2 'seq 9000'
	run_on web1 'echo second'
	await is_collected web1 "$COPY"
	await is_collected web2 "$COPY"
}

setup() { :; }

@test "the collected file gives back each host's log, in each of rsyslog's formats" {
	local file
	grep -q '"parts":' "$COPY"
	for file in "$COPY"{,-traditional,-rfc5424}; do
		await is_collected web1 "$file"
		await is_collected web2 "$file"
		try sbshctl verify "$file"
		status_is 0
		out_has '^web1/[0-9a-f]{16}  ok'
		out_has '^web2/[0-9a-f]{16}  ok'
	done
	try sbshctl log "$COPY"
	out_has 'web1/.* echo second$'
	out_has 'web2/.* seq 9000$'
	err_is
}

@test "a copy without headers is checked chain by chain too" {
	grep -o '{.*' "$COPY" >"$SCRATCH/syslog.log"
	try sbshctl verify "$SCRATCH/syslog.log"
	same "$status $(cut -d/ -f1 "$OUT" | paste -sd ' ')" '0 web1 web2'
	sbshctl verify --syslog - <"$SCRATCH/syslog.log"
	sbshctl verify --against "$SCRATCH/syslog.log" "$FLEET/web2/audit.log"
}

@test "a fault in the copy is laid to its host, and order and doubling are none" {
	tac "$COPY" "$COPY" >"$SCRATCH/copy"
	sbshctl verify "$SCRATCH/copy"
	sed 's/echo first/echo fir5t/' "$COPY" >"$SCRATCH/copy"
	try sbshctl verify "$SCRATCH/copy"
	status_is 1
	out_has '^web1/.*BROKEN: seq 1 .* was changed'
	out_has '^web2/.*ok'
	sbshctl verify --host web2 "$SCRATCH/copy"
}

@test "the copy exposes a log that was cut short, emptied or rewritten" {
	local line prev
	try sbshctl verify --against "$COPY" "$WEB1"
	status_is 0
	out_has "the same: $(wc -l <"$WEB1")$"

	head -n -1 "$WEB1" >"$SCRATCH/short"
	: >"$SCRATCH/empty"
	prev=$(printf %064d 0)
	sed 's/echo second/echo benign/' "$WEB1" | while IFS= read -r line; do
		line="${line%\"prev\":*}\"prev\":\"$prev\"}"
		echo "$line"
		prev=$(printf %s "$line" | sha256sum | cut -c 1-64)
	done >"$SCRATCH/rewritten"

	exposed() {
		sbshctl verify "$SCRATCH/$1"
		try sbshctl verify --against "$COPY" "$SCRATCH/$1"
		stopped 1 "$2"
	}
	exposed short 'cut short'
	exposed empty 'none of its records'
	exposed rewritten "line $(grep -n -m 1 benign "$SCRATCH/rewritten" | cut -d: -f1) was rewritten"
}

@test "a user's own log is another chain, and a host can forward root's alone" {
	local host
	for host in web1 web2; do
		on "$host" setpriv --reuid other --regid other --init-groups env HOME=/home/other \
			agent-sandbox --dir "$WORKSPACE" --log "/home/other/$host.log" -c 'echo mine'
	done
	await sbshctl verify --against "$COPY" /home/other/web1.log
	try sbshctl verify --against "$COPY" "$WEB1"
	status_is 0
	out_has '^web1/.* is another log of that host'
	run_on web2 'echo last'
	await is_collected web2 "$COPY"
	try sbshctl verify "$COPY"
	same "$status $(cut -d/ -f1 "$OUT" | paste -sd ' ')" '0 web1 web1 web2'
}

@test "a second record under one seq is reported" {
	on web1 logger -u /var/lib/sbsh/dev/log --size 8000 -t sbsh "$(head -n 1 "$WEB1" | sed 's/echo first/echo other/')"
	await grep -q 'echo other' "$COPY"
	try sbshctl verify --host web1 "$COPY"
	status_is 1
	out_has 'seq 1 is two different records'
	try sbshctl verify --against "$COPY" "$WEB1"
	stopped 1 'seq 1 is two different records'
}
