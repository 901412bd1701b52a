#!/usr/bin/env bats
# agent-sandbox's flags, and its use without an installation.
load ../harness/lib

sandbox() { try as agent env -C "$WORKSPACE" agent-sandbox "$@"; }

@test "it runs from the build directory, with the shipped policy" {
	mkdir /srv/build
	cp -r "$BUILD"/{bin,libexec} /srv/build
	chmod -R a+rX /srv/build
	try unshare --mount bash -c \
		'mount -t tmpfs none /usr/local && mount -t tmpfs -o mode=755 none /etc/sbsh && exec "$@"' - \
		setpriv --reuid other --regid other --clear-groups env HOME=/home/other \
		/srv/build/bin/agent-sandbox --dir "$WORKSPACE" -c 'ls; whoami'
	gives notes.txt other
}

@test "--dir defaults to the current directory, whatever the policy's workspace" {
	put 'odd, dir: \x/file' text
	try as agent env -C "$WORKSPACE"/odd* agent-sandbox -c 'ls'
	gives file
	sandbox --dir odd,\ dir:\ \\x --command pwd
	gives "$WORKSPACE/odd, dir: \\x"
	sandbox --dir missing -c pwd
	stopped 125 missing
}

@test "words after -- are a program and its arguments, not shell text" {
	sandbox -- printf '<%s>\n' 'a b' '$HOME; rm x' "it's" ''
	gives '<a b>' '<$HOME; rm x>' "<it's>" '<>'
	sandbox -- rm x
	stopped 126
}

@test "words after -- that come to more than 128 KiB are refused, with the limit" {
	sandbox -- echo "$(repeat x 70000)" "$(repeat y 70000)"
	stopped 125 '128 KiB'
}

@test "--allow, --deny and --set are a last layer" {
	sandbox --allow 'mkdir /tmp/*' -c 'mkdir /tmp/a && ls /tmp'
	gives a
	sandbox --deny ls -c ls
	stopped 126
	sandbox --set env=GREETING=hello -c 'echo $GREETING'
	gives hello
	sandbox --set colour=red -c 'echo ran'
	stopped 125 colour
}

@test "--config takes the place of the system's policy" {
	put own.conf '[default]' 'allow = cat'
	sandbox --config own.conf -c 'cat notes.txt'
	gives alpha beta gamma
	sandbox --config own.conf -c ls
	stopped 126
	sandbox --config missing.conf -c 'echo ran'
	stopped 125 missing.conf
}

@test "the log goes under XDG_STATE_HOME, or to --log" {
	XDG_STATE_HOME=/home/agent/state sandbox -c 'echo one'
	grep 'echo one' /home/agent/state/agent-sandbox/audit.log
	sandbox --log /home/agent/own.log -c 'echo two'
	grep 'echo two' /home/agent/own.log
	same "$(records start)" ''
}

@test "a log that is no regular file is refused, and nothing is made beside it" {
	as agent mkdir /home/agent/odd
	as agent ln -s /dev/null /home/agent/odd/log
	sandbox --log /home/agent/odd/log -c ls
	stopped 125 'regular, writable file'
	same "$(ls -A /home/agent/odd)" log
}

@test "the caller's umask does not shape the log" {
	local mask
	for mask in 000 177 777; do
		try as agent env -C "$WORKSPACE" bash -c \
			"umask $mask; exec agent-sandbox --log ~/$mask/audit.log -c umask"
		gives 0022
		same "$(stat -c %a "/home/agent/$mask"{,/audit.log} | xargs)" '700 600'
	done
}

@test "a log within the workspace is absent inside" {
	sandbox --log audit.log -c 'ls'
	gives notes.txt
	[[ -s $WORKSPACE/audit.log ]]
}

@test "run by root, it acts as the workspace's owner, or as nobody" {
	try agent-sandbox --dir "$WORKSPACE" -c whoami
	gives agent
	logged start '.command == "whoami"'
	chown root: "$WORKSPACE"
	install -m 640 /etc/passwd "$WORKSPACE/private"
	try agent-sandbox --dir "$WORKSPACE" -c 'whoami; cat private'
	out_is nobody
	err_has 'Permission denied'
}

@test "root can use a workspace that lies in a private directory" {
	install -D -m 644 "$WORKSPACE/notes.txt" /root/project/notes.txt
	try agent-sandbox --dir /root/project -c 'pwd; cat notes.txt /root/project/notes.txt | wc -l'
	gives /root/project 6
}

@test "a workspace under /tmp is seen, and /tmp still takes writes" {
	as agent install -D "$WORKSPACE/notes.txt" /tmp/deep/project/notes.txt
	sandbox --dir /tmp/deep/project -c 'ls; echo a >/tmp/a && cat /tmp/a'
	gives notes.txt a
}

@test "where user namespaces are forbidden, the message gives the remedy" {
	put own.conf '[default]'
	try as agent unshare --map-current-user --keep-caps bash -c \
		'echo 0 >/proc/sys/user/max_user_namespaces &&
		exec setpriv --inh-caps=-all --ambient-caps=-all agent-sandbox --config "$0" --dir "$1" -c "echo ran"' \
		"$WORKSPACE/own.conf" "$WORKSPACE"
	stopped 125 'user.namespaces'
}

@test "an unknown flag is an error" {
	sandbox --frobnicate -c 'echo ran'
	not status_is 0
	out_is
	err_has frobnicate
}

@test "a start that does not fit in the log stops its command, though shorter records would fit" {
	local sandbox='(ulimit -f 16; agent-sandbox --log ~/small.log -c "echo ran # $x") 2>&1 | cat'
	unconfined "x=$(repeat x 20000); $sandbox"
	out_has '^sbsh: cannot write the audit log'
	out_lacks '^ran'
	unconfined "$sandbox"
	gives ran
}

@test "under ulimit -f 0 nothing runs, and each way in says why" {
	local way
	for way in 'agent-sandbox -c "echo ran"' 'agent-sandbox <<<"echo ran"' 'sbsh <<<"echo ran"' \
		'agent-sandbox --patch ~/patch -c "echo ran"'; do
		unconfined "(ulimit -f 0; $way; echo status \$?) 2>&1 | cat"
		out_has '^sbsh: .*ulimit -f'
		out_has '^status 125$'
		out_lacks '^ran'
	done
}

@test "the caller's groups are those of its process, as after newgrp" {
	groupadd -f project
	policy 'allow = *' '[group project]' 'deny = cat'
	local enter=(setpriv --reuid agent --clear-groups) run=(env -C "$WORKSPACE" HOME=/home/agent agent-sandbox -c)
	try "${enter[@]}" --regid project "${run[@]}" 'id -gn'
	gives project
	try "${enter[@]}" --regid project "${run[@]}" 'cat notes.txt'
	stopped 126 'refused: cat'
	try "${enter[@]}" --regid agent "${run[@]}" 'cat notes.txt'
	gives alpha beta gamma
}
