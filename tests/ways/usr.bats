#!/usr/bin/env bats
# The host's /usr brings its files, and none of its services.
load ../harness/lib

RUN=/usr/share/service

setup_file() {
	install -d -m 755 "$RUN"
	mkfifo -m 666 "$RUN/fifo"
	daemon socat "UNIX-LISTEN:$RUN/socket,fork,mode=666" 'EXEC:echo served'
	await test -S "$RUN/socket"
}

setup() {
	[[ ${BACKEND-} != docker ]] || skip "not for this way: the image has its own /usr"
	reset_host 'allow = *'
}

services_are_dead() {
	local fifo
	unconfined "socat -u UNIX-CONNECT:$RUN/socket -"
	gives served
	agent "test -S $RUN/socket && socat -u UNIX-CONNECT:$RUN/socket -"
	status_is 1
	err_has 'Connection refused'
	exec {fifo}<>"$RUN/fifo"
	agent "echo inside 1<>$RUN/fifo"
	unconfined "echo outside 1<>$RUN/fifo"
	same "$(head -n 1 <&"$fifo")" outside
}

@test "a socket or FIFO under /usr is dead" {
	services_are_dead
}

@test "and so it is beside a mount within /usr, which shows" {
	mkdir -p /usr/src/mounted
	mount -t tmpfs none /usr/src/mounted
	echo seen >/usr/src/mounted/file
	await nothing_left
	agent 'cat /usr/src/mounted/file'
	gives seen
	services_are_dead
}
