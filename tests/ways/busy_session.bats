#!/usr/bin/env bats
# `hide` for the commands that start while another command of their session is running.
load ../harness/lib
load ../harness/editing
load ../harness/parking

KEEP=('allow = *' 'writes = keep')

setup() {
	only ssh su 'ways/mcp has a busy session of agent-sandbox'
	restart_sbshd
	reset_host "${KEEP[@]}" 'hide = *.pem, */*.pem'
	put dir/plain text
}

# hold LINE: runs it, and keeps the session busy until `release` has that command run another.
hold() {
	spawn "$1; echo ready; until [[ -e /tmp/next ]]; do sleep 0.02; done; . /tmp/next"
}

release() {
	agent "echo '${1-}' >/tmp/line && mv /tmp/line /tmp/next"
	finish
}

# is_absent PATH: from the workspace, and from the patch.
is_absent() {
	agent "find . /run/sbsh/changes -path '*/$1'; sbsh diff 2>/dev/null | grep '^deleted'; cat $1"
	status_is 1
	out_is
	err_is "cat: $1: No such file or directory"
}

@test "a file that the host makes is absent, wherever the running command is" {
	local use count=0
	for use in : 'ls -R; cat new.pem dir/new.pem' 'cd dir' 'exec 7<dir/plain' \
		'echo >dir/own; cd dir'; do
		rm -f "$WORKSPACE"/{,dir/}new.pem
		agent 'sbsh reset'
		hold "$use"
		put new.pem secret
		put dir/new.pem secret
		put "made$((++count))/new.pem" secret
		is_absent new.pem
		is_absent dir/new.pem
		is_absent "made$count/new.pem"
		release 'sbsh diff'
		out_lacks 'pem.*pem$|secret'
		is_absent dir/new.pem
	done
	unconfined 'cat new.pem dir/new.pem'
	gives secret secret
}

@test "the agent's own files stay, and commands still share their writes" {
	hold 'echo own | tee own.pem dir/own.pem >dir/both.pem; cd dir'
	put dir/both.pem secret
	put dir/new.pem secret
	agent 'cat own.pem dir/*.pem; echo mine >dir/new.pem'
	gives own own own
	release 'cat new.pem'
	gives ready mine
	agent 'cat dir/new.pem; rm dir/{new,both}.pem; ls dir'
	gives mine own.pem plain
}

@test "the default hides the host's new credentials, in a mount too, and none of the agent's" {
	local key='-----BEGIN PRIVATE KEY-----'
	install -d -o agent -g agent /srv/shown/app
	policy "${KEEP[@]}" 'mounts = /srv/shown'
	hold "echo own >.env.test; echo '$key' >test.key; exec 7</srv/shown/app; cd dir"
	put dir/.env.production A=secret
	put tls/server.pem "$key" MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj
	echo A=secret >/srv/shown/app/.env.production
	is_absent dir/.env.production
	is_absent tls/server.pem
	agent 'ls -A /srv/shown/app; cat .env.test test.key'
	gives own "$key"
	release
	agent 'ls -A /srv/shown/app; cat .env.test test.key'
	gives own "$key"
}

@test "a reload hides files and directories that are open, and a later one shows them again" {
	put keys/deep/key secret
	put keys/old.pem secret
	hold 'exec 7<notes.txt; cd keys/deep'
	policy "${KEEP[@]}" 'hide = notes.txt, keys'
	is_absent notes.txt
	is_absent keys
	release 'sbsh diff 2>/dev/null'
	gives ready
	policy "${KEEP[@]}"
	agent 'cat notes.txt keys/deep/key; sbsh diff'
	gives alpha beta gamma secret
}

@test "a file that ceases to be hidden is not taken for deleted" {
	put tracked.pem secret
	commit_workspace
	hold 'cd dir'
	put dir/new.pem secret
	is_absent dir/new.pem
	policy "${KEEP[@]}"
	agent 'git status --short'
	gives
	release 'sbsh diff 2>/dev/null'
	gives ready
	agent 'cat tracked.pem dir/new.pem'
	gives secret secret
}

@test "nor is one in a directory that the account can no longer list" {
	policy "${KEEP[@]}"
	chown -R other: "$WORKSPACE"
	hold 'cd dir; chmod 755 .'
	chmod 711 "$WORKSPACE/dir"
	install -o other -m 644 <(echo A=secret) "$WORKSPACE/dir/.env.local"
	agent 'cat dir/.env.local'
	status_is 1
	release 'sbsh diff 2>/dev/null'
	gives ready
}

@test "the host commits a hidden file and adds a token while a command has .git in use" {
	commit_workspace
	hold 'exec 7<.git/HEAD'
	on_host 'echo secret >new.pem && git add new.pem && git commit -qm Second'
	agent 'git --no-optional-locks status --short; git log --format=%s'
	gives Second First
	on_host 'git remote add origin https://user:secret@git.test/x'
	agent 'git remote get-url origin; grep -c secret .git/config'
	out_is https://git.test/x 0
}

@test "a .git that the host closes is closed" {
	commit_workspace
	hold 'cat .git/HEAD >/dev/null; echo >.git/own'
	agent 'cat .git/HEAD'
	status_is 0
	chown root: "$WORKSPACE/.git"
	chmod 700 "$WORKSPACE/.git"
	agent 'cat .git/HEAD'
	status_is 1
}

@test "a directory with a hidden file leaves nothing behind when the host moves it" {
	put dir/key.pem secret
	put used/key.pem secret
	hold 'cd used'
	on_host 'mv dir moved && mv used renamed'
	agent 'find * | xargs; cat used/key.pem'
	out_is 'moved moved/plain notes.txt renamed'
	put dir 'now a file'
	agent 'cat dir; sbsh diff'
	gives 'now a file'
}

@test "a directory that the running command works and writes in is hidden, but for its own files" {
	hold 'cd dir; echo >own'
	policy "${KEEP[@]}" 'hide = dir'
	agent 'ls dir'
	gives own
}

@test "an ignored one, which is not copied, stops new commands" {
	put .gitignore dir
	on_host 'touch dir/{1..300}'
	hold 'cd dir; echo >own'
	policy "${KEEP[@]}" 'hide = dir'
	agent 'cat dir/plain'
	stopped 125 'try again'
	end_clients
	agent 'ls dir'
	gives own
}

@test "it holds in another's workspace, in a full session, and for a parked container" {
	chown -R other: "$WORKSPACE"
	policy "${KEEP[@]}" 'hide = */*.pem' 'tmp_size = 256K'
	hold 'touch /tmp/{1..999} 2>/dev/null; cd dir'
	agent true
	await is_parked
	install -o other -m 644 <(echo secret) "$WORKSPACE/dir/new.pem"
	is_absent dir/new.pem
}

@test "it holds for a workspace on an overlay" {
	[[ $BACKEND != docker ]] || skip "not for this way: an overlay takes no idmapped mount"
	local WORKSPACE=/opt/project
	install -d -o agent -g agent "$WORKSPACE"
	put dir/plain text
	policy "${KEEP[@]}" 'hide = *.pem, */*.pem'
	hold 'cd dir'
	put new.pem secret
	put dir/new.pem secret
	is_absent new.pem
	is_absent dir/new.pem
}
