#!/usr/bin/env bats
# The installed settings hold on an sshd that grants everyone else all it can.
load ../harness/lib

setup_file() {
	printf '%s\n' 'AcceptEnv *' 'AllowAgentForwarding yes' 'AllowStreamLocalForwarding yes' \
		'PermitTunnel yes' 'X11Forwarding yes' 'AddressFamily inet' >/etc/ssh/sshd_config.d/00-open.conf
	stop sshd
	start_sshd
}

# Waits for a line on standard input, so that what sshd set up can be seen from the host.
hold_session() {
	mkfifo "$SCRATCH/$1"
	exec {holder}<>"$SCRATCH/$1"
	start_client ssh -S none "${@:2}" "$1@localhost" 'echo ready; read -r' <&"$holder"
}

release_session() {
	echo >&"$holder"
	finish
	status_is 0
}

@test "a socket of the host cannot be reached" {
	daemon socat UNIX-LISTEN:/tmp/service,fork,mode=666 'SYSTEM:echo hello'
	await is_listening -x src /tmp/service
	local -A heard
	for account in agent other; do
		hold_session "$account" -L "$SCRATCH/$account.sock:/tmp/service"
		heard[$account]=$(socat -u "UNIX-CONNECT:$SCRATCH/$account.sock" -)
		release_session
	done
	stop socat
	same "${heard[other]}/${heard[agent]}" hello/
}

@test "neither the key agent nor X11 is forwarded" {
	daemon ssh-agent -D -a /tmp/keys
	await test -S /tmp/keys
	export SSH_AUTH_SOCK=/tmp/keys DISPLAY=:77
	local -A sockets
	for account in agent other; do
		hold_session "$account" -A -Y
		sockets[$account]=$(ss -Hlxt | grep -cE '/agent\.[0-9]+ |:60[0-9][0-9] ' || true)
		release_session
	done
	stop ssh-agent
	same "${sockets[other]}/${sockets[agent]}" 2/0
}

@test "no tunnel is opened" {
	mkdir /dev/net
	mknod -m 666 /dev/net/tun c 10 200 && ip tuntap add tun1 mode tun user other ||
		skip "there are no tun devices here"
	ip tuntap add tun2 mode tun user agent
	ip link set tun1 up
	ip link set tun2 up
	start_client ssh -S none -w 11:1 other@localhost 'echo ready' </dev/null
	start_client ssh -S none -w 12:2 agent@localhost 'echo ready; sleep 1000' </dev/null
	same "$(cat /sys/class/net/tun{1,2}/carrier | xargs)" '1 0'
}

@test "the client's variables steer nothing, on the host or inside" {
	put hook.sh 'echo hooked'
	local ssh=(ssh -S none -o "SetEnv=BASH_ENV=$WORKSPACE/hook.sh LD_PRELOAD=/missing.so")
	policy 'allow = @default' 'env = *'
	try "${ssh[@]}" other@localhost 'bash -c true; true'
	gives hooked
	err_has 'missing.so.*cannot be preloaded'
	try "${ssh[@]}" agent@localhost 'bash -c "echo \$BASH_ENV\$LD_PRELOAD"; true'
	gives ''
	err_is
	# sbsh drops those two by itself. One that the policy lets in shows that sshd has taken none.
	ssh=(ssh -S none -o 'SetEnv=COLOUR=red LC_PAPER=C')
	try "${ssh[@]}" other@localhost 'echo "$COLOUR,$LC_PAPER"'
	gives red,C
	try "${ssh[@]}" agent@localhost 'echo "$COLOUR,$LC_PAPER"'
	gives ,C
}
