#!/usr/bin/env bats
# Upgrading from the released sbsh, whose sessions live only in memory. It is built from git.
load ../harness/lib
load ../harness/editing
load ../harness/image

RELEASE=c0fea0c
RELEASED=/srv/released
PATCHES=/var/backups/sbsh

in_history() { git -c safe.directory='*' -C "$SOURCE" "$@"; }

setup_file() {
	in_history cat-file -e "$RELEASE" || skip "the checkout lacks the history"
	mkdir "$RELEASED"
	in_history archive "$RELEASE" | tar -x -C "$RELEASED"
	make -s -C "$RELEASED" -j2 BUILD=build CFLAGS=-O0 FORTIFY= all
}

setup() {
	stop sbshd
	rm -rf "$PATCHES" "${LOG%/*}"/.audit.log.*
	make -s -C "$RELEASED" BUILD=build install >/dev/null
	reset_workspace
	write_policy 'allow = *' 'writes = keep'
	start_sbshd
	in_session '' agent 'echo delta >>notes.txt'
	in_session 'a/b "é"' agent 'echo new >new.txt'
	in_session idle agent true
}

run_install() { try env "$@" make -s -C "$SOURCE" -o all BUILD="$BUILD" install; }

both_are_saved() {
	status_is 0
	out_has "saved a session of agent's as $PATCHES/[0-9-]+/agent.patch"
	same "$(find "$PATCHES" -type f -printf '%m %f\n' | sort)" $'600 agent-a_b_____.patch\n600 agent.patch'
	cat "$PATCHES"/*/*.patch | as agent git -C "$WORKSPACE" apply
	same "$(tail -qn 1 "$WORKSPACE"/{notes,new}.txt)" $'delta\nnew'
}

@test "make install saves each session's patch and says where, once" {
	run_install
	both_are_saved
	run_install
	status_is 0
	out_lacks saved
	restart_sbshd
	agent 'tail -n 1 notes.txt'
	gives delta
}

@test "a session that cannot be saved stops the upgrade, unless that is overruled" {
	echo 'nonsense' >>"$POLICY"
	run_install
	status_is 2
	err_has 'nothing was installed.*SBSH_DISCARD_SESSIONS=yes'
	cmp "$RELEASED/build/bin/sbshctl" /usr/local/sbin/sbshctl
	run_install SBSH_DISCARD_SESSIONS=yes
	status_is 0
}

@test "the log keeps its chain, and a command that was killed before the upgrade gets its end" {
	local id chain pids
	mark_log
	spawn 'echo ready; sleep 600'
	id=$(records start .id) chain=$(records start .chain)
	[[ $chain =~ ^[0-9a-f]{16}$ ]]
	mapfile -t pids < <(pgrep '^sbshd$|^sbsh-')
	kill -STOP "${pids[@]}" 2>/dev/null || true
	kill -KILL "${pids[@]}" 2>/dev/null || true
	rm /run/test/sbshd.pid
	same "$(records end .id)" ''
	run_install
	start_sbshd
	logged end ".id == \"$id\" and .user == \"agent\" and .why == \"lost\""
	await not compgen -G "${LOG%/*}/.audit.log.state/$id*"
	same "$(find /sys/fs/cgroup -name "sbsh-$id")" ''
	agent true
	same "$(records end .why | xargs)" 'lost exit'
	same "$(new_lines | jq -r .chain | uniq)" "$chain"
	end_clients
}

@test "from package to package, with a session open, the policy, log, image and work stay whole" {
	local package chain
	export DEBIAN_FRONTEND=noninteractive
	package=$(DEB_BUILD_OPTIONS=noopt "$SOURCE/install/make-deb" "$SCRATCH")
	stop sbshd
	make -s -C "$SOURCE" -o all BUILD="$BUILD" uninstall >/dev/null
	rm -r /etc/sbsh "${LOG%/*}" /etc/dpkg/dpkg.cfg.d/*
	rm -f /var/lib/man-db/auto-update
	dpkg -i "$(BUILD=$RELEASED/build "$RELEASED/install/make-deb" "$SCRATCH")"
	hash -r
	usermod -s /usr/bin/sbsh agent
	ssh -O exit agent@localhost # An open connection keeps the shell that it began with.
	write_policy 'allow = *' 'writes = keep'
	printf '%s\n' '[user agent]' 'deny = rm' >/etc/sbsh/conf.d/agent.conf
	cp -r /etc/sbsh "$SCRATCH/policy"
	make_root "$SCRATCH/root" bash
	echo imported >"$SCRATCH/root/etc/origin"
	tar -c -C "$SCRATCH/root" . >"$SCRATCH/layer.tar"
	make_oci "$SCRATCH/layer.tar" >"$SCRATCH/image.tar"
	sbshctl image import small "$SCRATCH/image.tar"
	start_sbshd
	mark_log
	in_session 'a/b "é"' agent 'echo new >new.txt'
	spawn 'echo delta >>notes.txt; echo ready; sleep 600'
	chain=$(records start .chain | uniq)
	cp "$LOG" "$SCRATCH/log"

	try dpkg -i "$package"
	both_are_saved
	stop sbshd
	finish
	start_sbshd

	same "$(sbshd --version)" "sbshd $(dpkg-deb -f "$package" Version)"
	diff -r "$SCRATCH/policy" /etc/sbsh
	agent 'tail -qn 1 notes.txt new.txt'
	gives delta new
	agent 'rm notes.txt'
	stopped 126 'refused: rm'
	policy 'allow = *' 'image = small'
	agent 'echo "$(</etc/origin)"'
	gives imported
	cmp -n "$(stat -c %s "$SCRATCH/log")" "$SCRATCH/log" "$LOG"
	# The released sbshctl runs a command for each patch.
	same "$(records end .why | xargs)" 'exit exit exit stopped exit exit'
	same "$(jq -r .chain "$LOG" | uniq)" "$chain"
	sbshctl verify
	try sbshctl log --user agent
	out_has 'echo delta'
}
