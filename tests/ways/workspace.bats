#!/usr/bin/env bats
# What a command finds in its container.
load ../harness/lib

setup() { reset_host 'allow = *'; }

@test "the workspace is seen as it is when the command arrives" {
	agent 'pwd; ls'
	gives "$WORKSPACE" notes.txt
	put later.txt text
	rm "$WORKSPACE/notes.txt"
	agent 'ls; cat later.txt'
	gives later.txt text
}

@test "files are read with the account's own rights and groups" {
	groupadd -f team
	usermod -aG team agent
	install -m 640 -g team "$WORKSPACE/notes.txt" "$WORKSPACE/shared"
	install -m 600 "$WORKSPACE/notes.txt" "$WORKSPACE/private"
	like_bash 'cat shared private'
	out_is alpha beta gamma
	err_has 'private: Permission denied'
}

@test "credentials in the workspace are hidden by default" {
	local path
	for path in .ssh/key .gnupg/key .aws/credentials .netrc .env .env.local; do
		put "$path" secret
	done
	put .env.example shown
	unconfined 'grep -rl secret . | wc -l'
	gives 6
	agent 'ls -A; grep -r secret .; cat .env .ssh/key'
	out_is .env.example notes.txt
	err_has '\.env: No such file'
}

@test "hide takes paths and patterns, and leaves their neighbours" {
	put a/local secret
	put a/kept shown
	put b/c/local shown
	put conf/keys/key secret
	put .netrc secret
	ln -s a/local "$WORKSPACE/link"
	policy 'allow = *' 'hide = */local, conf/keys, not/there'
	agent 'find . -type f | sort; cat link; ls -d not conf/keys'
	out_is ./a/kept ./b/c/local ./notes.txt
}

@test "hide follows a linked directory into one of mounts" {
	install -d -o agent /srv/linked
	touch /srv/linked/{key,kept}
	ln -s /srv/linked "$WORKSPACE/conf"
	local writes
	for writes in none discard; do
		policy 'allow = *' 'mounts = /srv/linked' 'hide = conf/key' "writes = $writes"
		agent 'echo conf/* /srv/linked/*'
		gives 'conf/kept /srv/linked/kept'
	done
}

@test "hiding a file leaves its directory's mode as it is" {
	put a/.env secret
	chmod 750 "$WORKSPACE/a" "$WORKSPACE"
	policy 'allow = *' 'hide = a/.env'
	like_bash 'stat -c "%a %U" . a'
}

@test "mounts adds directories and files, read-only" {
	install -d -o agent /srv/tools
	echo tool >/srv/tools/readme
	echo single >/srv/single
	echo neighbour >/srv/neighbour
	policy 'allow = *' 'mounts = /srv/tools, /srv/single'
	agent 'cat /srv/tools/readme /srv/single /srv/neighbour; touch /srv/tools/new'
	out_is tool single
	err_has 'Read-only file system'
}

@test "a socket under mounts leads nowhere" {
	mkdir -p /srv/sockets
	daemon socat UNIX-LISTEN:/srv/sockets/s,fork,mode=777 'SYSTEM:echo hello'
	await socat -u UNIX-CONNECT:/srv/sockets/s -
	policy 'allow = *' 'mounts = /srv/sockets'
	agent 'socat -u UNIX-CONNECT:/srv/sockets/s -'
	stop socat
	status_is 1
	out_is
}

@test "the log stays absent when its directory is mounted" {
	agent true
	policy 'allow = *' "mounts = ${LOG%/*/*}"
	agent "test -d ${LOG%/*/*} && test ! -e $LOG"
	gives
}

@test "a mount that is missing stops the command" {
	policy 'allow = *' 'mounts = /srv/missing'
	agent 'echo ran'
	stopped 125 /srv/missing
}

@test "a mount within the workspace is shown, and neither what it covers nor what is hidden" {
	local writes look='find . -name .git -prune -o -printf "%p %y %l\n" | sort; grep -r . * | sort
		git status --short; git log --format=%s'
	put deep/inner/covered text
	put deep/beside/file text
	put deep/file text
	unconfined 'ln -s file deep/link && git init -q && git add notes.txt && git commit -qm First'
	mount -t tmpfs -o mode=755,uid=agent inner "$WORKSPACE/deep/inner"
	put deep/inner/file mounted
	for writes in none discard keep; do
		policy 'allow = *' "writes = $writes"
		rm -f "$WORKSPACE"/{,deep/,deep/*/}.env.local
		like_bash "$look"
		put deep/inner/file "$writes"
		like_bash "$look"
		unconfined 'echo A=secret | tee {.,deep,deep/*/}/.env.local; git remote add o https://u:secret@git.test'
		agent 'grep -r secret .; touch deep/inner/new'
		out_is
		if [[ $writes == none ]]; then err_has 'Read-only'; else gives; fi
	done
	agent 'sbsh reset'
	await umount "$WORKSPACE/deep/inner"
	agent 'ls deep/inner'
	gives covered
}

@test "the account has its name" {
	like_bash 'whoami; id -un; id -gn; stat -c %U notes.txt; echo "$UID"'
	agent 'echo "$USER $LOGNAME"; getent hosts localhost >/dev/null'
	gives 'agent agent'
}

@test "Debian's alternatives work" {
	like_bash "awk 'NR == 2' notes.txt; which awk"
}

@test "the TLS roots are there" {
	[[ -f /etc/ssl/certs/ca-certificates.crt ]] || skip "this machine has no TLS roots"
	like_bash 'cksum /etc/ssl/certs/ca-certificates.crt'
}

@test "a command can serve itself, over loopback and local sockets" {
	agent 'socat -u OPEN:notes.txt TCP-LISTEN:8000 & socat -u TCP:localhost:8000,retry=500,interval=0.02 -'
	gives alpha beta gamma
	agent 'socat -u OPEN:notes.txt UNIX-LISTEN:/tmp/s & socat -u UNIX-CONNECT:/tmp/s,retry=500,interval=0.02 -'
	gives alpha beta gamma
}

@test "git works in a linked worktree, without showing the main one" {
	install -d -o agent -g agent /srv/main
	unconfined "rm notes.txt && cd /srv/main && git init -q && echo a >file && git add file &&
		git commit -qm First && git worktree add -q $WORKSPACE && echo b >>$WORKSPACE/file"
	status_is 0
	like_bash 'git status --short && git log --oneline && git diff'
	out_has First
	agent 'cat /srv/main/file'
	status_is 1
}

@test "a .git file cannot bring in a directory that does not claim the workspace" {
	install -d -o agent -g agent /srv/unrelated
	as agent git init -q /srv/unrelated
	put .git 'gitdir: /srv/unrelated/.git'
	agent 'test ! -e /srv/unrelated/.git/config'
	gives
}
