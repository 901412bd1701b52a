# shellcheck shell=bash
# For tests of a workspace that takes writes. Load it after lib.

# Everything about the workspace that a write could change.
snapshot() { tar -C "$WORKSPACE" --sort=name -cf - . | sha256sum; }

# Makes the workspace a repository of the agent's, with one commit of what it holds.
commit_workspace() {
	unconfined "git init -q $* && git add -A && git commit -qm First"
	status_is 0
}

# apply_to_copy PATCH: leaves the result in $COPY.
COPY=/srv/copy
apply_to_copy() {
	rm -rf "$COPY"
	cp -r --preserve=mode "$WORKSPACE" "$COPY"
	# Git cannot put a file in the place of a directory that holds an empty one.
	find "$COPY" -mindepth 1 -type d -empty ! -path '*/.git/*' -delete
	git -C "$COPY" apply --whitespace=nowarn --allow-empty "$1"
}

# in_session NAME FUNCTION ARG...: with that SBSH_SESSION, through su, which passes it on.
in_session() { WAY=su SBSH_SESSION=$1 "${@:2}"; }

has_no_session() { unpark && ! pgrep -x sbsh-session; }

# Drops every session, with its saved work.
drop_sessions() {
	local pids
	mapfile -t pids < <(pgrep -x sbsh-session)
	((${#pids[@]} == 0)) || kill "${pids[@]}" || true
	await has_no_session
	rm -rf /var/lib/sbsh/sessions /home/*/.local/state/agent-sandbox/sessions
}

# Starts sbshd anew, without any session.
restart_sbshd() {
	[[ ! -f /run/test/sbshd.pid ]] || stop sbshd
	drop_sessions
	start_sbshd
}

# in_home PATH LINE...: a file in the account's home.
in_home() {
	as agent install -D -m 600 /dev/null "/home/agent/$1"
	printf '%s\n' "${@:2}" >"/home/agent/$1"
}

# on_host LINE: runs it unconfined, where it must succeed.
on_host() { unconfined "$1" && status_is 0; }

# acl PERMISSIONS PATH: gives the account this digit, the group 4, and leaves the others theirs.
acl() {
	python3 - "$1" "$WORKSPACE/$2" "$(id -u agent)" <<-'END'
		import os, struct, sys
		rights, path, uid = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
		mode = os.stat(path).st_mode
		entries = [(1, mode >> 6 & 7, -1), (2, rights, uid), (4, 4, -1), (16, 4 | rights, -1), (32, mode & 7, -1)]
		os.setxattr(path, "system.posix_acl_access",
		            struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries))
	END
}
