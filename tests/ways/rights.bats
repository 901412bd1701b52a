#!/usr/bin/env bats
# `writes` in another's workspace: the agent edits what the account may read, and reads no more.
load ../harness/lib
load ../harness/editing

setup() {
	only ssh su 'needs root'
	reset_host 'allow = *' 'writes = discard'
	chown -R other: "$WORKSPACE"
}

teardown() {
	end_clients
	[[ $WAY == sandbox ]] || gpasswd -M '' other
}

# theirs MODE PATH [OWNER:GROUP]: a file that holds its own path.
theirs() {
	echo "text of $2" >"$WORKSPACE/$2"
	chown "${3:-other:}" "$WORKSPACE/$2"
	chmod "$1" "$WORKSPACE/$2"
}

their_dir() {
	install -d -o other -g other -m "$1" "$WORKSPACE/$2"
	theirs 644 "$2/inner"
}

SURVEY='for f in * */inner {d700,d711,d750}/inner; do cat $f; done 2>/dev/null; find . 2>/dev/null | sort'

@test "each mode, group and ACL reads as it does without sbsh" {
	local mode owner
	for mode in 600 640 604 644 400 000; do theirs $mode f$mode; done
	for mode in 700 711 744 750 705 755; do their_dir $mode d$mode; done
	theirs 640 own-group other:agent
	theirs 600 granted && acl 4 granted
	theirs 644 withheld && acl 0 withheld
	like_bash "$SURVEY"
	out_has '^text of (granted|d711/inner)$'
	out_lacks 'text of (f600|f640|withheld|d700)'
	gpasswd -a agent other
	WAY=su like_bash "$SURVEY"
	out_has '^text of f640$'
	out_lacks 'text of f604'
	gpasswd -d agent other
	for owner in root nobody; do
		chown -R "$owner" "$WORKSPACE"
		like_bash "$SURVEY"
		out_lacks 'text of f600'
	done
}

@test "the agent edits what it can read" {
	their_dir 755 dir
	theirs 444 fixed
	theirs 600 granted && acl 4 granted
	unconfined 'echo >>notes.txt || touch dir/new || chmod u+w fixed'
	status_is 1
	agent 'chmod u+w fixed && for f in dir/inner fixed granted; do echo more >>$f; done &&
		touch dir/new && rm notes.txt && sbsh diff --stat | tail -n 1'
	gives ' 5 files changed, 3 insertions(+), 3 deletions(-)'
}

@test "no change to a private file or directory opens it" {
	local change
	theirs 600 private
	their_dir 700 closed
	their_dir 711 unlisted
	policy 'allow = *' 'writes = discard' 'hide = closed/absent'
	for change in : 'chmod 777 private closed unlisted' 'touch private closed closed/a unlisted/a' \
		'ln private a; ln closed/inner b' 'mv private a; mv closed b' 'echo >>private' \
		'truncate -s 99 private' 'rm -rf private closed'; do
		agent "{ $change; cat private a b {b,closed}/inner; ls closed unlisted
			grep -Rs text . /run/sbsh/changes; sbsh diff; } 2>/dev/null; echo end"
		out_has '^end$'
		out_lacks 'text of|^inner$'
	done
}

@test "the agent gets no device of its own by changing the owner's" {
	theirs 644 plain
	mknod -m 600 "$WORKSPACE/device" c 1 3
	chown other: "$WORKSPACE/device"
	agent 'chmod 666 plain && ! chmod 666 device 2>/dev/null && stat -c %a plain'
	gives 666
}

@test "a hidden file stays out of the patch, in a directory that a group or an ACL opens" {
	local dir
	their_dir 750 by-group
	their_dir 700 by-acl && acl 5 by-acl
	their_dir 711 unlisted
	for dir in by-group by-acl unlisted; do theirs 644 $dir/.env.production; done
	gpasswd -a agent other
	WAY=su agent 'echo own | tee by-{group,acl}/.env.production >/dev/null; sbsh diff'
	out_is
	err_lacks unlisted
	err_has 'hidden by the policy: by-acl/.env.production, by-group/.env.production$'
}

@test "no patch puts a file in the place of a directory that holds a hidden one" {
	policy 'allow = *' 'writes = discard' 'hide = **/*.db, plain/absent'
	chown agent: "$WORKSPACE"
	put a/deep/.env.production A=secret
	put b/users.db secret
	put plain/file text
	agent 'rm -r a b plain; echo own | tee a plain >/dev/null; ln -s plain b; sbsh diff'
	err_has 'hidden by the policy: a, b$'
	apply_to_copy "$OUT"
	same "$(cat "$COPY"/{a/deep/.env.production,b/users.db,plain} | xargs)" 'A=secret secret own'
}

@test "what becomes private is closed to the next command, in a busy session too" {
	theirs 644 file
	their_dir 755 dir
	their_dir 755 edited
	policy 'allow = *' 'writes = keep'
	spawn 'cat file {dir,edited}/inner && echo >edited/own && echo ready; sleep 99'
	agent 'cat file {dir,edited}/inner | wc -l'
	gives 3
	chmod go= "$WORKSPACE"/{file,dir,edited}
	agent 'cat file {dir,edited}/inner; sbsh reset'
	out_is
}

@test "so is a directory of mounts that the agent has written in" {
	install -d -m 777 /srv/shown/dir
	echo secret >/srv/shown/dir/file
	policy 'allow = *' 'writes = keep' 'mounts = /srv/shown'
	spawn 'cat /srv/shown/dir/file && echo >/srv/shown/dir/own && echo ready; sleep 99'
	agent 'cat /srv/shown/dir/file'
	gives secret
	chmod 700 /srv/shown/dir
	agent 'cat /srv/shown/dir/file; sbsh reset'
	out_is
}

@test "a busy session takes no command once the account has lost a group" {
	theirs 640 file
	gpasswd -a agent other
	policy 'allow = *' 'writes = keep'
	WAY=su spawn 'cat file && echo ready; sleep 99'
	gpasswd -d agent other
	WAY=su agent 'cat file'
	stopped 125 groups
	end_clients
	WAY=su agent 'cat file; sbsh reset'
	out_is
	err_has 'Permission denied'
}

@test "agent-sandbox in a workspace of root's reads it as nobody" {
	theirs 600 private
	chown -R root: "$WORKSPACE"
	try agent-sandbox --dir "$WORKSPACE" -c 'echo >>notes.txt && cat private'
	status_is 1
	err_has '^cat: private: Permission denied'
}
