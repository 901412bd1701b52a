#!/usr/bin/env bats
# make install, uninstall and run.
load ../harness/lib
load ../harness/clone

DROP_IN=/etc/ssh/sshd_config.d/10-sbsh.conf

setup() { :; }

# The build is up to date, and read-only here.
run_make() { try make -s -C "$SOURCE" -o all BUILD="$BUILD" "$@"; }

@test "DESTDIR and PREFIX are honoured, and nothing else is touched" {
	local before file
	before=$(stat -c %z /etc/group "$DROP_IN" /usr/local/bin/sbsh)
	run_make install DESTDIR="$SCRATCH/stage dir" PREFIX=/usr
	status_is 0
	cd "$SCRATCH/stage dir"
	for file in usr/bin/{sbsh,agent-sandbox} usr/sbin/{sbshd,sbshctl} usr/libexec/sbsh/sbsh-{init,proxy}; do
		same "$(stat -c %a "$file")" 755
	done
	cmp etc/sbsh/sbsh.conf "$SOURCE/conf/sbsh.conf"
	grep -x ExecStart=/usr/sbin/sbshd usr/lib/systemd/system/sbshd.service
	same "$(stat -c %z /etc/group "$DROP_IN" /usr/local/bin/sbsh)" "$before"
	run_make uninstall DESTDIR="$SCRATCH/stage dir" PREFIX=/usr
	same "$(find . ! -type d)" ./etc/sbsh/sbsh.conf
}

@test "programs under another PREFIX find their helper" {
	run_make install DESTDIR=/srv/stage PREFIX=/opt/sbsh
	mv /usr/local/libexec/sbsh{,.away}
	try as agent /srv/stage/opt/sbsh/bin/agent-sandbox --dir "$WORKSPACE" -c ls
	mv /usr/local/libexec/sbsh{.away,}
	gives notes.txt
}

@test "installing again keeps the policy, and a running sbshd at work" {
	echo '# Mine.' >>"$POLICY"
	cp "$POLICY" "$SCRATCH/policy"
	run_make install
	status_is 0
	cmp "$POLICY" "$SCRATCH/policy"
	not grep sbsh /etc/shells
	agent ls
	gives notes.txt
}

@test "sshd's settings suit its version" {
	local version
	for version in 8.9 9.2 9.5 10.0; do
		run_make install DESTDIR="$SCRATCH" OPENSSH_VERSION="$version"
		awk '$1 == "ForceCommand" || $1 == "Subsystem" { print $1 }' "$SCRATCH$DROP_IN"
	done >"$SCRATCH/chosen"
	has_lines "$SCRATCH/chosen" ForceCommand ForceCommand Subsystem Subsystem
}

@test "settings that sshd rejects are taken back" {
	grep -q ForceCommand "$DROP_IN" || skip "this sshd takes both forms"
	cp "$DROP_IN" "$SCRATCH/before"
	run_make install OPENSSH_VERSION=9.5
	status_is 2
	err_has 'taken back'
	cmp "$DROP_IN" "$SCRATCH/before"
	rm "$DROP_IN"
	run_make install OPENSSH_VERSION=9.5
	[[ ! -e $DROP_IN ]]
	sshd -t
	run_make install
	cmp "$DROP_IN" "$SCRATCH/before"
}

@test "make deb gives the package the VERSION that it is asked for" {
	# This stands in for the build, which system/package runs.
	install -D /dev/stdin "$SCRATCH/bin/dpkg-buildpackage" <<-'END'
		#!/bin/sh
		touch "../sbsh_$(dpkg-parsechangelog -S Version).deb"
	END
	try env PATH="$SCRATCH/bin:$PATH" VERSION=1:0.2.0+2 "$SOURCE/install/make-deb" "$SCRATCH"
	gives "$SCRATCH/sbsh_1:0.2.0+2.deb"
}

@test "make run shows commands, a refusal and their transcript" {
	cp -r "$SOURCE"/{.ci,Makefile,install,sbsh,tests} "$WORKSPACE"
	try make -s -C "$WORKSPACE" BUILD="$BUILD" MAKE=: run
	status_is 0
	err_has '^sbsh: refused: rm'
	out_has ' 0 +[0-9.]+m?s +ls$'
	tail -n 1 "$OUT" | grep -E ' 126 refused +- +ls; rm -r sbsh$'
	out_lacks '"event"'
	try make -s -C "$WORKSPACE" BUILD="$BUILD" MAKE=: run CMD='x=$(echo "a  b"); echo "<$x>" '\''$$ $('\'
	out_has '^<a  b> \$\$ \$\($'
}

@test "make run on a terminal opens a prompt, whose commands join the transcript" {
	cp -r "$SOURCE"/{.ci,Makefile,install,sbsh,tests} "$WORKSPACE"
	mkfifo "$SCRATCH/keys"
	script -qec "make -s -C $WORKSPACE BUILD=$BUILD MAKE=: run" /dev/null <>"$SCRATCH/keys" >"$OUT" 2>"$ERR" 3>&- &
	await grep -qF 'sbsh$ ' "$OUT"
	printf 'echo "$((6 * 7)) in $HOSTNAME"\rexit\r' >"$SCRATCH/keys"
	wait $!
	out_has '^42 in sandbox'
	out_has ' 0 +[0-9.]+m?s +echo "\$\(\(6 '
}

@test "uninstall leaves the policy and the log, and sshd in order" {
	run_make uninstall
	status_is 0
	same "$(find /usr/local /etc/ssh -xdev -name '*sbsh*' -o -name 'agent-sandbox*')" ''
	[[ -s $POLICY && -d ${SYSTEM_LOG%/*} ]]
	sshd -t
}

@test "installed from a clone, it confines and records an account with the checkout gone" {
	local clone=$SCRATCH/clone
	stop sbshd
	run_make uninstall
	clone_source "$clone"
	try env -u BUILD make -s -C "$clone" -j2 CFLAGS=-O0 install
	status_is 0
	rm -rf "$clone"
	cd /
	umount -l "$BUILD"
	start_sbshd
	policy 'allow = @default'
	mark_log
	try ssh -S none agent@localhost 'rm x'
	status_is 126
	try ssh -S none agent@localhost 'echo "$HOSTNAME"'
	gives sandbox
	logged end '.user == "agent" and .status == 0'
}
