#!/usr/bin/env bats
# Commands in an imported image. tests/local/import.bats has the forms of archive.
load ../harness/lib
load ../harness/image
load ../harness/network
load ../harness/parking

STORE=/var/lib/sbsh/images
BASE=/run/test/base.tar

setup_file() {
	make_root /run/test/base bash cat env ls rm touch whoami
	tar -cf "$BASE" -C /run/test/base .
}

setup() {
	rm -rf "$STORE" /home/{agent,other}/.local/share
	reset_host 'allow = *' 'image = test'
}

# pack ENTRY...: prints an image that has these over the base.
pack() {
	make_tar "$SCRATCH/layer.tar" "$@"
	make_oci "$BASE" "$SCRATCH/layer.tar"
}

import() { pack "$@" | sbshctl image import test - >/dev/null; }
list_store() { find "$STORE" -printf '%p %y %s %T@\n'; }
trees_are() { same "$(find "$STORE/.trees" -mindepth 1 -maxdepth 1 | wc -l)" "$1"; }
swept_to() { unpark && sbshctl image list && trees_are "$1"; }

@test "a command sees the image's files and sbsh's own, and none of the host's" {
	import etc/motd=hello etc/passwd=theirs opt/file=opt top=top tmp/old run/sbsh/bin/ls dev/sda proc/x
	agent 'cat /etc/motd /opt/file /top; whoami; ls . /usr/bin /run/sbsh/bin/ls /dev/sda /proc/x /tmp/old'
	out_is hello opt top agent .: notes.txt '' /usr/bin: bash cat env ls rm touch whoami
	logged start '.backend == "namespace" and .image == "test"'
	agent 'sbsh help'
	out_has "$WORKSPACE"
	policy 'allow = ls' 'image = test'
	agent 'x=cat; $x notes.txt'
	stopped 126 cat
}

@test "the image is read-only, even to the user who imported it" {
	pack etc/motd opt/file top | as agent sbshctl image import test -
	WAY=sandbox agent 'for path in /top /new /etc/{motd,new} /opt/{file,new}; do touch $path && echo $path; done'
	out_is
	same "$(grep -c 'Read-only file system' "$ERR")" 6
	unconfined 'touch ~/.local/share/sbsh/images/test/root/opt/new'
	status_is 0
}

@test "the image's PATH and variables apply, beneath the policy's" {
	IMAGE_ENV='["PATH=/opt/bin:.:/usr/bin", "A=image", "B=image", "HOME=/root", "BASH_ENV=/opt/rc",
		"LD_LIBRARY_PATH=/opt/lib:", "odd"]' \
		import $'opt/bin/tool=#!/bin/bash\necho tool' 'opt/rc=echo sourced'
	policy 'allow = tool' 'image = test' 'env = B=policy'
	agent 'tool; echo $PATH $A $B $HOME $LD_LIBRARY_PATH'
	gives tool '/run/sbsh/bin:/opt/bin:/usr/bin image policy /tmp/.home /opt/lib'
	policy 'allow = tool' 'image = test' 'env = PATH=/usr/bin'
	agent tool
	status_is 127
}

@test "toolchains come before the image's PATH" {
	IMAGE_ENV='["PATH=/first", "PATH=/opt/bin:/usr/bin"]' import $'opt/bin/tool=#!/bin/bash\necho image'
	install -D /dev/stdin /srv/kit/bin/tool <<<$'#!/bin/bash\necho toolchain'
	policy 'allow = tool' 'image = test' 'toolchains = /srv/kit'
	agent 'tool; echo $PATH'
	gives toolchain /run/sbsh/bin:/srv/kit/bin:/opt/bin:/usr/bin
}

@test "the workspace and mounts go where the image has files or symlinks, and change neither" {
	mkdir -p /srv/decoy /opt/shown /etc/shown /var/tmp/shown
	echo host | tee {/opt,/etc,/var/tmp}/shown/file
	import 'srv->/srv/decoy' opt/own=opt opt/shown/covered etc/motd=motd 'etc/passwd->/srv/decoy/passwd' \
		'run->/srv/decoy' 'tmp->../../../../../../../srv/decoy' 'dev->/srv/decoy' 'var->usr/local' \
		usr/local/tmp/own=var 'escape->/etc/debian_version'
	before=$(list_store)
	policy 'allow = *' 'image = test' 'mounts = /opt/shown, /etc/shown, /var/tmp/shown'
	agent 'cat notes.txt /{opt,etc,var/tmp}/shown/file /opt/own /etc/motd /var/tmp/own; ls /opt/shown /escape/'
	out_is alpha beta gamma host host host opt motd var /opt/shown: file
	agent 'cat /escape'
	err_has 'No such file'
	same "$(ls -A /srv/decoy)" ''
	same "$(list_store)" "$before"
}

@test "a running command keeps its image through a switch and a removal" {
	import opt/version=1
	mkfifo "$SCRATCH/go"
	exec {go}<>"$SCRATCH/go"
	spawn 'echo ready; read -r; cat /opt/version' <&"$go"
	import opt/version=2
	agent 'cat /opt/version'
	gives 2
	sbshctl image remove test
	agent true
	stopped 125 'no image test' 'sbshctl image import'
	await swept_to 1
	echo >&"$go"
	finish
	gives ready 1
	await swept_to 0
}

@test "a parked container keeps a removed image's tree until it leaves" {
	import opt/version=1
	park
	sbshctl image remove test
	sbshctl image list
	trees_are 1
	await swept_to 0
}

@test "commands run whole while imports race with them" {
	pack opt/a=1 usr/b=1 >"$SCRATCH/1.tar"
	pack opt/a=2 usr/b=2 >"$SCRATCH/2.tar"
	sbshctl image import test "$SCRATCH/1.tar"
	for version in 1 2; do
		(for _ in 1 2 3; do sbshctl image import test "$SCRATCH/$version.tar"; done) 3>&- &
		importers+=($!)
	done
	for _ in {1..10}; do
		agent 'echo $(cat /opt/a /usr/b)'
		out_has '^(1 1|2 2)$'
	done
	for pid in "${importers[@]}"; do wait "$pid"; done
}

@test "the workspace takes writes in an image too" {
	import
	policy 'allow = *' 'image = test' 'writes = discard'
	agent 'echo new >file; sbsh diff'
	status_is 0
	out_has '^\+new$'
	not test -e "$WORKSPACE/file"
}

@test "an approved service is reached, whatever the image has for its resolver and roots" {
	start_service
	make_root "$SCRATCH/curl" curl
	tar -cf "$SCRATCH/curl.tar" -C "$SCRATCH/curl" .
	make_tar "$SCRATCH/etc.tar" 'etc/resolv.conf->/run/absent' etc/ssl/certs/own=own \
		'etc/ssl/certs/ca-certificates.crt->/etc/hostname'
	make_oci "$BASE" "$SCRATCH"/{curl,etc}.tar | sbshctl image import test -
	network api.test 'image = test'
	agent 'curl -sS https://api.test && env -i /usr/bin/curl -sS https://api.test && cat /etc/ssl/certs/own'
	gives hello hello own
}

@test "an image without bash stops the command" {
	import usr/bin/.wh.bash
	agent 'echo ran'
	stopped 125 'has no bash'
}

@test "--image takes a user's own image before root's, and sbshd takes only root's" {
	import opt/owner=root
	pack opt/owner=agent | as agent sbshctl image import test -
	owner_for() { try as "$1" agent-sandbox --dir "$WORKSPACE" --image test -c 'cat /opt/owner'; }
	owner_for agent
	gives agent
	owner_for other
	gives root
	agent 'cat /opt/owner'
	gives root
	try as other sbshctl image remove test
	stopped 125 'only root'
}

@test "explain judges by the image's files, and check misses an image" {
	policy 'allow = *' 'deny = rm' 'image = test'
	try sbshctl check
	out_has 'warning: no image test'
	try sbshctl explain --user agent ls
	status_is 0
	err_has 'note: .*no image test'
	import 'usr/local/bin/erase->/usr/bin/rm'
	try sbshctl check --user agent
	out_lacks 'no image'
	agent 'erase x'
	status_is 126
	for account in root other; do
		try as "$account" sbshctl explain --user agent 'erase x'
		status_is 126
		err_lacks note:
	done
	policy 'allow = *' 'deny = rm'
	try sbshctl explain --user agent 'erase x'
	status_is 0
}
