#!/usr/bin/env bats
# writes = discard, exec_writable, and the hints that name them.
load ../harness/lib
load ../harness/editing

setup() { reset_host 'allow = *' 'writes = discard'; }

@test "the workspace takes writes for one command, and stays as it was" {
	put dir/file text
	local before
	before=$(snapshot)
	agent 'echo delta >>notes.txt; rm -r dir; mkdir dir; echo new >dir/new; tail -qn1 notes.txt dir/*'
	gives delta new
	agent 'tail -qn1 notes.txt dir/*; sbsh diff; sbsh reset'
	gives gamma text
	same "$(snapshot)" "$before"
	await has_no_session
}

@test "mounts take writes too, which are no part of the patch" {
	install -d -o agent -g agent /srv/cache
	put sub/file text
	policy 'allow = *' 'writes = discard' "mounts = /srv/cache, $WORKSPACE/sub"
	agent 'echo a >/srv/cache/new && echo b >>sub/file && cat /srv/cache/new && sbsh diff --stat'
	gives a ' sub/file | +1 -0' ' 1 file changed, 1 insertion(+), 0 deletions(-)'
	[[ ! -e /srv/cache/new ]]
}

@test "hidden files stay hidden, and out of the patch" {
	put .env secret
	put conf/key secret
	put conf/plain shown
	policy 'allow = *' 'writes = discard' 'hide = conf/key'
	agent 'grep -Rs secret . /run/sbsh/changes; mv conf moved; echo own >>.env
		cat .env moved/*; sbsh diff'
	status_is 0
	out_has '^own$'
	out_has '^rename to moved/plain'
	out_lacks 'secret|key|\.env'
	err_has 'as hidden by the policy: \.env$'
}

@test "the log stays out of sight in a mount that takes writes" {
	agent true
	policy 'allow = *' 'writes = discard' "mounts = ${LOG%/*/*}"
	agent "test -d ${LOG%/*/*} && test ! -e $LOG && ! ls -A ${LOG%/*} | grep ."
	gives
}

# Listing a directory would move its time of access.
@test "the default lists no directory that is installed, hidden or shown" {
	local writes dirs=("$WORKSPACE"/{node_modules,big,data})
	put big/file text
	put data/file text
	put node_modules/file text
	touch -a -d @0 "${dirs[@]}"
	for writes in none discard; do
		policy 'allow = *' "writes = $writes" 'hide = big, data/file' 'show = data'
		agent 'test ! -e big/file -a ! -e data/file'
		gives
	done
	same "$(stat -c %X "${dirs[@]}" | xargs)" '0 0 0'
	policy 'allow = *' 'hide = *.pem'
	agent true
	(($(stat -c %X "${dirs[0]}") > 0))
}

@test "a secret's file stays out of sight, and out of the patch" {
	install -d -o agent /srv/keys
	install -o agent -m 600 <(echo 0123456789abcdef) /srv/keys/key
	put key 0123456789abcdef
	policy 'allow = *' 'writes = discard' 'mounts = /srv/keys' \
		'[secret a]' "file = $WORKSPACE/key" 'env = A' 'hosts = a.example' \
		'[secret b]' 'file = /srv/keys/key' 'env = B' 'hosts = b.example'
	agent 'ls -A . /srv/keys /run/sbsh/changes | grep -x key; echo own >key; sbsh diff'
	gives
	err_has 'hidden by the policy: key$'
}

@test "a directory that the account cannot read stays closed, though a path in it is hidden" {
	install -d -m 755 /srv/shown
	install -d -m 700 /srv/shown/closed "$WORKSPACE/closed"
	echo secret | tee /srv/shown/closed/file >"$WORKSPACE/closed/file"
	policy 'allow = *' 'writes = discard' 'hide = closed/.env' 'mounts = /srv/shown'
	agent 'cat closed/file /srv/shown/closed/file'
	status_is 1
	out_is
	policy 'allow = *' 'writes = discard' 'mounts = /srv/shown/closed'
	agent 'cat /srv/shown/closed/file'
	stopped 125 /srv/shown/closed
}

@test "a socket in a writable workspace leads nowhere" {
	daemon socat "UNIX-LISTEN:$WORKSPACE/s,fork,mode=777" 'SYSTEM:echo hello'
	await as agent socat -u "UNIX-CONNECT:$WORKSPACE/s" -
	agent 'socat -u UNIX-CONNECT:s -'
	stop socat
	status_is 1
	out_is
}

@test "without exec_writable nothing writable is executed, and the hint says so" {
	local dir
	for dir in . /tmp /dev/shm; do
		agent "cp /usr/bin/true $dir/t && $dir/t"
		status_is 126
		err_has '^sbsh: .*exec_writable = yes'
	done
}

@test "with exec_writable a rule holds for what the agent puts at its path" {
	policy 'allow = cp, chmod, ./run, /tmp/t' 'deny = cat' 'writes = discard' 'exec_writable = yes'
	agent 'cp /usr/bin/true /tmp/t && /tmp/t && cp /usr/bin/echo run && ./run one &&
		printf "#!/bin/sh\necho two\n" >run && ./run'
	gives one two
	agent 'cp /usr/bin/true other && ./other'
	stopped 126 refused
	agent 'printf "#!/bin/sh\ncat notes.txt\n" >run && chmod +x run && ./run'
	stopped 126 'refused: cat'
}

@test "exec_writable works with a read-only workspace" {
	policy 'allow = *' 'exec_writable = yes'
	agent 'cp /usr/bin/echo /tmp && /tmp/echo ran && touch new'
	out_is ran
	err_has 'Read-only'
}

@test "a link on a writable part of the PATH gives no program an allowed name" {
	as agent mkdir "$WORKSPACE/bin"
	policy 'allow = ln, ls' 'writes = discard' "env = PATH=$WORKSPACE/bin:/usr/bin"
	agent 'ln -s /usr/bin/cat bin/nl; ln -s /usr/bin/cat bin/ls; x=ls; $x notes.txt'
	stopped 126 refused
}

@test "a failure on a read-only place names the key, once, and success says nothing" {
	policy 'allow = *'
	agent 'touch a b'
	status_is 1
	same "$(grep -c '^sbsh: .*writes = keep' "$ERR")" 1
	agent 'touch a; true'
	err_lacks sbsh:
	agent 'echo Read-only file system; false'
	err_is
	agent 'sbsh diff'
	stopped 0 'writes = none'
}

@test "a full layer gives ENOSPC and a hint, for bytes and for files" {
	policy 'allow = *' 'writes = discard' 'tmp_size = 1M'
	agent 'head -c 600K /dev/zero >/tmp/a && head -c 600K /dev/zero >b'
	status_is 1
	err_has 'No space left'
	err_has '^sbsh: .*1M .*tmp_size'
	agent 'touch {1..2000}'
	err_has '^sbsh: .*tmp_size'
}

@test "sbsh diff needs no rule, works in a pipeline, and refuses what it does not know" {
	policy 'allow = head' 'deny = git' 'writes = discard'
	agent 'printf "%s\n" {1..99999} >new; sbsh diff | head -n 1'
	gives 'diff --git a/new b/new'
	err_is
	agent 'sbsh diff --cached'
	stopped 125 "'--cached'"
}

@test "another's workspace takes writes, given root's help" {
	put own text
	put dir/private mine
	chmod 600 "$WORKSPACE/dir/private"
	chown -R other: "$WORKSPACE"
	install -m 600 /dev/null "$WORKSPACE/roots"
	unconfined 'echo >>own || cat dir/private'
	status_is 1
	agent 'echo more >>own && touch dir/new && cat own && ! cat dir/private && ! cat roots'
	if [[ $WAY == sandbox ]]; then stopped 125 'is not yours'; else gives text more; fi
}

@test "the workspace is not idmapped through a third party's link" {
	only ssh su 'needs root'
	chown -R root: "$WORKSPACE"
	ln -sfn project /srv/link
	WORKSPACE=/srv/link policy 'allow = *' 'writes = discard'
	agent 'echo >>notes.txt'
	gives
	chown -h other /srv/link
	agent 'echo >>notes.txt'
	stopped 125 symlink
}
