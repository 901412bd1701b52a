#!/usr/bin/env bats
# A parked container is as good as a new one.
load ../harness/lib
load ../harness/parking
load ../harness/image

setup() {
	only su 'sbshd parks, whichever way leads to it'
	reset_host 'allow = *'
}

# From then on a parked supervisor goes by the file's attributes.
groups_have_settled() { (($(stat -c %Z /etc/group) + 1 < EPOCHSECONDS)); }
has_parked() { (($(pgrep -c -P "$(pid_of sbshd)" -x sbsh-parked) == $1)); }

@test "a command runs in the container that was parked, and the next in another" {
	park 'touch /tmp/left'
	spare=$(awk '/^NSpid/ { print $NF }' "/proc/$(spare)/status")
	agent 'echo $$; ls /tmp/left'
	ran_parked
	status_is 2
	out_is "$spare"
	logged exec '.argv[0] == "ls"'
	same "$(records end .id | tail -n 1)" "$PARKED"
	await is_parked
	agent true
	ran_anew
}

@test "a parked container is in no record and in no list of commands" {
	park
	same "$(grep -c "$PARKED" "$LOG")" 0
	try sbshctl ps
	out_lacks "${PARKED:0:8}"
	await nothing_left
	same "$(grep -c "$PARKED" "$LOG")" 0
}

@test "a bash that was loaded early behaves as a new one" {
	[[ $BACKEND != docker ]] || skip "not for this way: Docker's process ids vary"
	local line
	# The first prints $$, which would differ if the bash that waited had given way to another.
	for line in \
		'echo "$0 $- $# $_ $? $SHLVL $SECONDS $BASH_SUBSHELL $LINENO $$ [${PIPESTATUS[*]}] $BASH_EXECUTION_STRING"' \
		$'nowhere\n: ${unset?}' \
		'declare -p | grep -Ev "RANDOM|EPOCH"; env; set -o; shopt; trap; umask; ulimit -a; ls /proc/$$/fd' \
		'mapfile own </proc/$$/status; printf %s "${own[@]}" | grep ^Sig[BIC]; tr "\0" "|" </proc/$$/environ' \
		'od -c /proc/$$/cmdline; true' \
		'ps -o pid,ppid,pgid,sid,args -p $$; true' \
		'bash -c "kill -SEGV \$\$"' 'true; bash -c "kill -TERM \$\$"; exit' 'kill -USR1 $$' \
		'' '-x' ": $(printf '%8189s' .)" ": $(printf '%8190s' .)"; do
		park "$line"
		local expected=$status
		mv "$OUT" "$SCRATCH/out"
		mv "$ERR" "$SCRATCH/err"
		agent "$line"
		ran_parked
		status_is "$expected"
		diff "$SCRATCH/out" "$OUT"
		diff "$SCRATCH/err" "$ERR"
	done
}

@test "a command gets its own environment, arguments and streams, whatever was expected" {
	TZ=UTC park
	TZ=Asia/Tokyo agent 'echo $TZ'
	gives Asia/Tokyo
	ran_parked
	park
	try su agent -c 'echo "$0 $1"' name first
	gives 'name first'
	ran_parked
	park </dev/null
	echo text >"$SCRATCH/in"
	agent cat <"$SCRATCH/in"
	gives text
	ran_parked
}

@test "the first program of a bash that was loaded early meets the gate" {
	policy 'allow = ls'
	park
	agent 'x=cat; $x notes.txt'
	ran_parked
	stopped 126 cat
	unconfined 'x=cat; $x notes.txt'
	status_is 0
}

@test "no bash is loaded early where the agent has a say in the loader's work" {
	park
	spare
	policy 'allow = *' 'env = LD_LIBRARY_PATH=/tmp'
	park
	not spare
}

@test "a bash that was loaded early has its locale, unless the agent chooses the files" {
	[[ $BACKEND != docker ]] || skip "not for this way: Docker's image has no locale"
	local setting
	policy 'allow = *' 'env = LC_ALL=C.UTF-8'
	park
	grep /locale/ "/proc/$(spare)/maps"
	agent 'word=é; echo ${#word}'
	ran_parked
	gives 1
	for setting in LOCPATH=/usr/lib/locale GCONV_PATH=/tmp LC_TIME=/tmp/own; do
		policy 'allow = *' "env = LC_ALL=C.UTF-8, $setting"
		park
		grep /libc "/proc/$(spare)/maps"
		not grep /locale/ "/proc/$(spare)/maps"
	done
}

@test "a locale that is installed while a container is parked is seen" {
	[[ $BACKEND != docker ]] || skip "not for this way: Docker's image has no locale"
	policy 'allow = *' 'env = LC_ALL=xx_XX.UTF-8'
	park 'word=é; echo ${#word}'
	out_is 2
	cp -r /usr/lib/locale/C.utf8 /usr/lib/locale/xx_XX.utf8
	agent 'word=é; echo ${#word}'
	gives 1
}

@test "files that change while a container is parked are seen" {
	put dir/edited old
	put dir/replaced old
	put dir/removed old
	park 'cat dir/*'
	echo new >"$WORKSPACE/dir/edited"
	put dir/made new
	put dir/next new
	mv "$WORKSPACE"/dir/{next,replaced}
	rm "$WORKSPACE/dir/removed"
	like_bash 'grep . dir/*'
	ran_parked
	park
	put top new
	like_bash 'cat top; stat -c %y .'
}

@test "a workspace that is replaced, covered or closed while a container is parked is seen" {
	park
	mv "$WORKSPACE" "$WORKSPACE.old"
	reset_workspace
	put notes.txt second
	agent 'cat notes.txt'
	rm -r "$WORKSPACE.old"
	gives second
	park
	mount -t tmpfs cover "$WORKSPACE"
	agent 'ls'
	await nothing_left
	await umount "$WORKSPACE"
	gives
	put dir/file covered
	park
	mount -t tmpfs cover "$WORKSPACE/dir"
	agent 'cat dir/file'
	await umount "$WORKSPACE/dir"
	status_is 1
	out_is
	park
	chmod 0 "$WORKSPACE"
	agent 'cat notes.txt'
	stopped 125 workspace
}

supervisors() { pgrep -P "$(pid_of sbshd)" "$@" -x 'sbsh-(park.*|supervisor)'; }
watches_mounts() { find "/proc/$(supervisors -r S)/fd" -lname '*/mounts' | grep .; }
is_parked_or_gone() { is_parked || ! supervisors -r R,S,D; }

# The supervisor has had its look at the host, and waits for root to make the container.
hold_parking() {
	await nothing_left
	spawn 'trap exit USR1; echo ready; sleep 30 & wait'
	kill -STOP "$(pid_of sbshd)"
	kill -USR1 "$(shell_pid)"
	finish
	await not supervisors -r R,S,D
	kill -STOP "$(root_pid)"
	kill -CONT "$(pid_of sbshd)"
	await watches_mounts
}

@test "a mount that comes while a container is made, and goes before its command, leaves no trace" {
	put dir/file shown
	local target
	for target in "$WORKSPACE" "$WORKSPACE/dir"; do
		hold_parking
		mount -t tmpfs -o mode=755 cover "$target"
		kill -CONT "$(root_pid)"
		await is_parked_or_gone
		umount -l "$target"
		agent 'cat dir/file'
		gives shown
	done
}

@test "a file that comes to match a glob while a container is parked is hidden" {
	policy 'allow = *' 'hide = */*.key'
	put dir/plain shown
	park
	put dir/new.key secret
	agent 'cat dir/*'
	gives shown
	unconfined 'cat dir/*'
	gives secret shown
}

@test "commands that come together to a kept session do not see such a file either" {
	policy 'allow = *' 'hide = */*.key' 'writes = keep' 'parked = 2'
	put dir/plain shown
	local round
	for round in 1 2 3; do
		send 'true' &
		send 'true'
		wait $!
		await is_parked
		put "dir/$round.key" secret
		send 'cat dir/*' >"$SCRATCH/other" &
		agent 'cat dir/*'
		wait $!
		gives shown
		same "$(<"$SCRATCH/other")" shown
	done
}

@test "a worktree's repository, and the rights on the way to a mount, count as they are" {
	install -d -o agent -g agent /srv/main /srv/outer/inner
	unconfined "rm notes.txt && cd /srv/main && git init -q && git commit -qm First --allow-empty &&
		git worktree add -q $WORKSPACE"
	policy 'allow = *' 'mounts = /srv/outer/inner'
	park
	cp -a /srv/main/.git /srv/main/copy
	echo second >/srv/main/copy/description
	mv /srv/main/{.git,old}
	mv /srv/main/{copy,.git}
	agent 'cat /srv/main/.git/description'
	gives second
	park
	# u::rwx, u:agent:---, g::r-x, m::r-x, o::r-x
	python3 -c 'import os, pwd, struct
entries = [(1, 7, -1), (2, 0, pwd.getpwnam("agent").pw_uid), (4, 5, -1), (16, 5, -1), (32, 5, -1)]
os.setxattr("/srv/outer", "system.posix_acl_access",
            struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries))' ||
		skip 'the file system has no ACLs'
	agent true
	stopped 125 /srv/outer/inner
}

@test "a parked container takes writes that are discarded" {
	policy 'allow = *' 'writes = discard'
	park 'echo first >new'
	agent 'echo second >>new; cat new'
	gives second
	ran_parked
}

@test "a new policy applies though a container is parked" {
	park
	policy 'allow = ls'
	agent 'cat notes.txt'
	stopped 126 'refused: cat'
}

@test "the account's groups and standing count as they are when the command comes" {
	groupadd -f readers
	put closed text
	chown root:readers "$WORKSPACE/closed"
	chmod 640 "$WORKSPACE/closed"
	await groups_have_settled
	park
	gpasswd -a agent readers
	agent 'cat closed'
	gives text
	await groups_have_settled
	park
	gpasswd -d agent readers
	agent 'cat closed'
	status_is 1
	await groups_have_settled
	park
	chage -E 1 agent
	try as agent sbsh -c true
	chage -E -1 agent
	stopped 125 expired
	park
	usermod -s /usr/sbin/nologin agent
	try as agent sbsh -c true
	usermod -s "$(command -v sbsh)" agent
	stopped 125 nologin
}

@test "a group that systemd's user database adds while a container is parked counts" {
	groupadd -f barred
	policy 'allow = *' '[group barred]' 'deny = cat'
	await groups_have_settled
	park 'cat notes.txt'
	status_is 0
	mkdir /run/userdb
	echo '{}' >/run/userdb/agent:barred.membership
	local groups
	groups=$(id -nG agent)
	agent 'cat notes.txt'
	rm -r /run/userdb
	[[ $groups == *barred* ]] || skip 'the name service does not use nss-systemd'
	stopped 126 cat
}

@test "an account can be removed while its container is parked" {
	add_account brief -G sbsh -s "$(command -v sbsh)"
	await nothing_left
	su brief -c true
	await is_parked
	await has_containers 1
	userdel brief
}

@test "the image is the one that has the name when the command comes" {
	skip_if_sanitised "not for this way: a sanitised init needs libraries that the image lacks"
	if [[ $BACKEND == docker ]]; then
		make_image() { printf 'FROM agent-base\nRUN echo %s >/version\n' "$1" | docker build -q -t changing -; }
	else
		make_root "$SCRATCH/root" bash cat
		make_image() { echo "$1" >"$SCRATCH/root/version" && tar -c -C "$SCRATCH/root" . | sbshctl image import changing -; }
	fi
	make_image first
	policy 'allow = *' 'image = changing'
	park
	agent 'cat /version'
	gives first
	ran_parked
	park
	make_image second
	agent 'cat /version'
	gives second
}

@test "a kept session's next command is parked, and another session's does not take it" {
	policy 'allow = *' 'writes = keep'
	SBSH_SESSION=one park 'echo one >mine'
	SBSH_SESSION=one agent 'cat mine'
	gives one
	ran_parked
	SBSH_SESSION=one park
	SBSH_SESSION=two agent 'cat mine'
	status_is 1
	SBSH_SESSION=one park 'sbsh diff'
	SBSH_SESSION=one agent 'sbsh reset'
	SBSH_SESSION=one agent 'cat mine'
	status_is 1
}

@test "sessions that take turns each have a container parked" {
	local name waiting
	policy 'allow = *' 'writes = keep'
	SBSH_SESSION=one park 'echo one >mine'
	for name in two three four; do SBSH_SESSION=$name agent "echo $name >mine"; done
	await has_parked 4
	await has_containers 4
	waiting=$(container_ids)
	for name in one two three four; do
		SBSH_SESSION=$name agent 'cat mine'
		gives "$name"
		grep -x "$(last_id)" <<<"$waiting"
	done
}

@test "a parked container that is killed costs the next command nothing" {
	local name
	for name in parked monitor runner init; do
		park
		kill -KILL "$(pgrep -x "sbsh-$name")"
		await has_containers 0
		agent 'echo fine'
		gives fine
	done
}

only_root_is_left() { ! pgrep -l -P "$(pid_of sbshd)" | grep -v sbsh-root; }

@test "parked containers leave when the account is idle, and when sbshd stops" {
	policy 'allow = *' 'park_for = 1s'
	agent true
	await only_root_is_left
	has_containers 0
	policy 'allow = *'
	park
	stop sbshd
	has_containers 0
	nothing_left
}
