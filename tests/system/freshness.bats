#!/usr/bin/env bats
# What is kept warm between commands: the view of the workspace, and the search for hidden paths.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/approve
load ../harness/editing
load ../harness/parking

export WAY=su
# The top of a read-only view is its own layer's, so its time of change tells the views apart. A
# session's directories get other inode numbers whenever its overlay forgets.
VIEW_ID='stat -c "%z" . && stat -c %i node_modules/dir'
LOOK='for top in src node_modules; do cat $top/dir/file $top/dir/new $top/dir/run; done 2>&1; cat src/id_rsa src/settings.json 2>&1'
# Prints the size that the overlay knows, and what cp gets.
READ_WHOLE='copy() { python3 -c "import fcntl, termios; print(*memoryview(fcntl.ioctl(0, termios.FIONREAD, bytes(4))).cast(\"i\"))" <$1
	if [[ -w . ]]; then cp $1 copy && cat copy; else cat $1; fi; }; copy'

setup() {
	drop_sessions
	reset_host 'allow = *'
	fill
}

teardown() {
	stop_watch
	end_clients
	drop_sessions
	while umount -l "$WORKSPACE/node_modules/dir" || umount -l "$WORKSPACE" || umount -l /srv/other; do :; done 2>/dev/null
}

# Enough names to be worth a watch. A session copies src, and leaves the ignored tree in place.
fill() {
	on_host 'mkdir -p {src,node_modules}/dir many && touch many/{1..300} node_modules/{1..2000}.js &&
		echo node_modules >.gitignore && git init -q && git add -A && git commit -qm First &&
		for top in src node_modules; do echo old | tee $top/dir/file >$top/dir/run; done &&
		echo {} >src/settings.json'
}

# fill_new TYPE: the workspace is a file system of its own.
fill_new() {
	mount -t "$1" -o mode=755 "$1" "$WORKSPACE"
	chown agent: "$WORKSPACE"
	fill
}

# use parked|unparked|session|sandbox [SETTING...]
use() {
	kind=$1
	shift
	case $kind in
	unparked) policy 'allow = *' 'parked = 0' "$@" ;;
	session) policy 'allow = *' 'writes = keep' "$@" ;;
	*) policy 'allow = *' "$@" ;;
	esac
}

ask() {
	if [[ ${kind-} == sandbox ]]; then
		try as agent env -C "$WORKSPACE" agent-sandbox --session warm -c "$1"
	else
		agent "$1"
	fi
}

meets_known_view() {
	ask "{ $LOOK; ${1-:}; } >/dev/null; { $VIEW_ID; } | xargs"
	status_is 0
	grep -qxFf "$OUT" "$SCRATCH/views" || ! cat "$OUT" >>"$SCRATCH/views"
}

# warm_up [LINE]: runs commands until one has a view in which an earlier one has looked at the files.
warm_up() {
	: >"$SCRATCH/views"
	await meets_known_view "$@"
}

# after CHANGE: from a warm view, the next command sees what bash sees.
after() {
	warm_up
	on_host "$1"
	sees_host "$1"
}

sees_host() {
	unconfined "$LOOK"
	local expected
	expected=$(<"$OUT")
	ask "$LOOK"
	same "$1: $(<"$OUT")" "$1: $expected"
}

sees_each_change() {
	local top
	for top in src node_modules; do
		after "echo written >$top/dir/file"
		after "echo new >$top/dir/new"
		after "echo renamed >$top/dir/aside && mv $top/dir/aside $top/dir/file"
		after "chmod 0 $top/dir/run"
		after "chmod 644 $top/dir/run"
		after "rm $top/dir/new"
		after "cp -r $top/dir $top/next && echo swapped >$top/next/file && mv $top/dir $top/last && mv $top/next $top/dir"
	done
}

hides_each_new_secret() {
	warm_up
	on_host 'echo private >src/id_rsa && cat src/id_rsa'
	ask 'cat src/id_rsa src/settings.json'
	out_is '{}'
	warm_up
	on_host 'printf "{\"private_key\": \"-----BEGIN PRIVATE KEY-----\\\\n%064d\"}" 7 >src/settings.json'
	ask 'cat src/settings.json'
	status_is 1
	warm_up
	on_host 'git add src/id_rsa'
	ask 'cat src/id_rsa'
	gives private
}

sees_new_mount() {
	warm_up
	mount -t tmpfs -o mode=755 tmpfs "$WORKSPACE/node_modules/dir"
	echo mounted >"$WORKSPACE/node_modules/dir/file"
	ask 'cat node_modules/dir/file'
	gives mounted
}

stays_fresh() {
	use "$1"
	sees_each_change
	hides_each_new_secret
}

@test "a parked command sees each change of the host's, and no new secret" {
	stays_fresh parked
	sees_new_mount
}

@test "so does a command that is not parked" {
	stays_fresh unparked
	sees_new_mount
}

@test "so does a command in a session" {
	stays_fresh session
}

@test "so does a command of agent-sandbox --session" {
	stays_fresh sandbox
}

unread_bytes() { ss -xpH | awk -v owner="pid=$1," 'index($0, owner) { sum += $3 } END { print sum + 0 }'; }
has_more_unread() { (($(unread_bytes "$1") > $2)); }

@test "a command that reaches a parked container ahead of the news of a change sees that change" {
	local supervisor unread client
	use parked 'parked = 1' 'park_for = 1h'
	warm_up
	await is_parked
	supervisor=$(parked)
	kill -STOP "$supervisor"
	unread=$(unread_bytes "$supervisor")
	on_host 'echo new >src/dir/new'
	su agent -c 'cat src/dir/new' &>"$SCRATCH/seen" 3>&- &
	client=$!
	await has_more_unread "$supervisor" "$unread"
	kill -CONT "$supervisor"
	wait "$client"
	same "$(<"$SCRATCH/seen")" new
}

# An overlay remembers a file's size and mode, by which FIONREAD and copy_file_range() go.
sees_new_size() {
	use "$1"
	ln -f "$WORKSPACE/node_modules/dir/run" /srv/link
	warm_up
	on_host 'echo appended >>node_modules/dir/file'
	ask "$READ_WHOLE node_modules/dir/file"
	gives 13 old appended
	warm_up
	echo linked >>/srv/link
	ask "$READ_WHOLE node_modules/dir/run"
	gives 11 old linked
	chmod 0 /srv/link
	warm_up
	chmod 644 /srv/link
	sees_host 'a change of mode through a link'
}

@test "a file that has grown has its new size, even if it was written through a link elsewhere" {
	sees_new_size unparked
	reset_workspace
	fill
	sees_new_size session
}

@test "a secret that is written through a mapping is hidden" {
	fill_new tmpfs
	on_host 'printf %200s >src/settings.json'
	use unparked
	warm_up
	# On a tmpfs, a write to a page that has been read leaves the file's times as they are.
	python3 - "$WORKSPACE/src/settings.json" <<-'END'
		import mmap, sys
		with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
		    assert mapped.read(1) == b" "
		    mapped.write(b'{"private_key": "-----BEGIN PRIVATE KEY-----\\n%064d"}' % 7)
	END
	on_host 'grep -q PRIVATE src/settings.json'
	ask 'cat src/settings.json'
	status_is 1
}

uses_under_kb() { (($(df --output=used "$WORKSPACE" | tail -n 1) < $1)); }

frees_removed_file() {
	fill_new tmpfs
	use "$1" 'park_for = 1h'
	on_host 'head -c 16M /dev/zero >node_modules/large'
	warm_up 'test -s node_modules/large'
	[[ $1 == unparked ]] || await is_parked
	# A session that still has a save to make would be woken for that.
	[[ $1 != session ]] || sbshctl diff --user agent
	not uses_under_kb 16000
	on_host 'rm node_modules/large'
	await uses_under_kb 16000
}

@test "sbshd does not keep the space of a file that the host has removed" {
	frees_removed_file unparked
}

@test "nor does a parked container" {
	frees_removed_file parked
}

@test "nor does an idle session" {
	frees_removed_file session
}

@test "a workspace that is replaced as a whole, or mounted over, is seen anew" {
	use unparked
	warm_up
	cp -a "$WORKSPACE" /srv/next
	echo next >/srv/next/src/dir/file
	mv "$WORKSPACE" /srv/last && mv /srv/next "$WORKSPACE"
	sees_host replaced
	warm_up
	mount --bind /srv/last "$WORKSPACE"
	sees_host 'mounted over'
	rm -r /srv/last
}

@test "a program that waits for approval reads its file as the person has left it" {
	use unparked 'ask = head'
	for _ in {1..4}; do ask "$LOOK"; done
	start_watch
	hold 'head src/dir/file'
	on_host 'sed -i s/old/mended/ src/dir/file'
	answer y
	finish
	gives ready mended
}

# never_lists DIRECTORY PROGRAM ARG...: whether nothing opens that directory while the program runs.
never_lists() {
	python3 - "$WORKSPACE/$1" "${@:2}" <<-'END'
		import ctypes, select, subprocess, sys
		libc, IN_OPEN = ctypes.CDLL(None), 0x20
		watch = libc.inotify_init()
		assert libc.inotify_add_watch(watch, sys.argv[1].encode(), IN_OPEN) > 0
		subprocess.run(sys.argv[2:], check=True)
		sys.exit(bool(select.select([watch], [], [], 0)[0]))
	END
}

@test "while the host stands still, no command searches the workspace" {
	use unparked
	not never_lists many su agent -c true
	await never_lists many su agent -c true
	policy 'allow = *' 'writes = keep' 'parked = 0'
	not never_lists many su agent -c true
	await never_lists many su agent -c true
	policy 'allow = *'
	local sandbox=(setpriv --reuid agent --regid agent --init-groups env -C "$WORKSPACE" HOME=/home/agent agent-sandbox)
	not never_lists many "${sandbox[@]}" --session warm -c true
	await never_lists many "${sandbox[@]}" --session warm -c true
}

# Only the making of a watch lists node_modules.
@test "the workspace is not walked for a watch that one of the mounts rules out" {
	mkdir -p /srv/other
	mount -t ramfs -o mode=755 ramfs /srv/other
	use unparked 'mounts = /srv/other'
	for _ in {1..3}; do never_lists node_modules su agent -c true; done
	umount /srv/other
	await not never_lists node_modules su agent -c true
}

has_new_view_each_time() {
	use unparked
	: >"$SCRATCH/views"
	for _ in {1..4}; do not meets_known_view; done
	on_host 'echo new | tee {src,node_modules}/dir/new'
	sees_host 'read-only'
	use session
	for _ in {1..3}; do ask "$LOOK"; done
	on_host 'rm {src,node_modules}/dir/new'
	sees_host 'in a session'
}

# As NFS and FUSE, ramfs is not among the file systems that are known to report every change.
@test "on a file system that may not report its changes, each command gets a new view" {
	fill_new ramfs
	has_new_view_each_time
}

@test "so does each in a tree with more directories than may be watched" {
	on_host 'mkdir -p node_modules/{a..z}/{1..1300}'
	has_new_view_each_time
	use unparked
	await holds_after_a_command
	# Only those are left that the search has a use for.
	(($(watches_of "$(pid_of sbshd)") < 100))
}

@test "so does each in a tree with too many names to go through" {
	on_host 'mkdir node_modules/data && cd node_modules/data && seq 200000 | xargs touch'
	has_new_view_each_time
}

watches_of() { cat "/proc/$1"/fdinfo/* | grep -c '^inotify wd' || true; }
has_watches() { (($(watches_of "$1") > 0)); }
has_no_watches() { ! has_watches "$1"; }

@test "more changes than a queue of events holds are all seen" {
	use parked
	warm_up
	on_host 'cd src; for round in {1..9000}; do : >a >b; chmod +r a b; done; echo last >dir/new'
	sees_host overflow
}

@test "a kept view serves one command at a time, and keeps no lock" {
	use unparked
	warm_up
	mkfifo "$SCRATCH/input"
	spawn 'exec 5<notes.txt; flock -x 5; flock -n notes.txt true || echo ready; read -r' <>"$SCRATCH/input"
	agent 'flock -n notes.txt echo free'
	gives free
	go_on
	agent 'exec 5<notes.txt; flock -x 5; sleep 600 & echo left'
	out_is left
	agent 'flock -n notes.txt echo free'
	gives free
}

@test "no account gets another's view, nor one from before its groups changed" {
	add_account second -s /usr/local/bin/sbsh -G sbsh
	groupadd readers
	usermod -aG readers agent
	install -m 640 -g readers "$WORKSPACE/notes.txt" "$WORKSPACE/src/restricted"
	use unparked
	warm_up
	agent 'head -n 1 src/restricted'
	gives alpha
	try su second -c "{ $VIEW_ID; } | xargs; cat src/restricted"
	status_is 1
	not grep -qxFf "$OUT" "$SCRATCH/views"
	gpasswd -d agent readers
	agent "{ $VIEW_ID; } | xargs; cat src/restricted"
	status_is 1
	not grep -qxFf "$OUT" "$SCRATCH/views"
	await userdel second
}

@test "sbshd lets go after park_for, and at a reload" {
	use unparked
	warm_up
	await has_watches "$(pid_of sbshd)"
	policy 'allow = *' 'parked = 0' 'park_for = 2s'
	await has_no_watches "$(pid_of sbshd)"
	await holds_after_a_command
	await has_no_watches "$(pid_of sbshd)"
	await nothing_left
}

holds_after_a_command() { agent true && has_watches "$(pid_of sbshd)"; }

private_kb() { awk '/^Private_Dirty:/ { print $2 }' "/proc/$1/smaps_rollup"; }
switches() { grep ctxt_switches "/proc/$1/status"; }

stays_asleep() {
	local before
	before=$(switches "$1")
	on_host 'for round in {1..200}; do touch src/busy; rm src/busy; done'
	[[ $(switches "$1") == "$before" ]]
}

@test "an idle session is small, and not woken by the host's changes" {
	local session
	use session
	warm_up
	unpark
	session=$(pgrep -xo sbsh-session)
	await stays_asleep "$session"
	await stays_asleep "$(pid_of sbshd)"
	[[ -z ${INSTRUMENT-} ]] || skip 'an instrumented build has memory of its own'
	(($(private_kb "$session") < 3072))
}
