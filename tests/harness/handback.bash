# shellcheck shell=bash
# For tests of sessions and their hand-back. Load it after lib and editing.

# Whose workspace it is. agent-sandbox applies only to its caller's own.
PERSON=other
[[ $WAY != sandbox ]] || PERSON=agent

# person LINE: runs it unconfined in the workspace, where it must succeed.
person() {
	try as "$PERSON" env -C "$WORKSPACE" GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=Person bash -ec "$1"
	status_is 0
}

# work LINE: the agent runs it, in this test's session, where it must succeed.
work() {
	set -- "set -e; export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=Agent; $1"
	if [[ $WAY == sandbox ]]; then
		try as agent env -C "$WORKSPACE" agent-sandbox --session "$SBSH_SESSION" -c "$1"
	else
		WAY=su agent "$1"
	fi
	status_is 0
}

# Sets $CTL to the words that run one of sbshctl's commands on that session.
find_ctl() {
	CTL=(sbshctl "$@" --session "$SBSH_SESSION" --user agent)
	[[ $WAY != sandbox ]] || CTL=(as agent "${CTL[@]:0:$# + 3}")
}

# ctl COMMAND FLAG...: tries it.
ctl() {
	find_ctl "$@"
	try "${CTL[@]}"
}

# A repository with `lines`, which counts to 40, and docs/guide; and a session for this test alone.
start_project() {
	export SBSH_SESSION=test-$BATS_TEST_NUMBER
	reset_host 'allow = *' 'writes = keep' 'exec_writable = yes' 'max_sessions = 100' "$@"
	chown -R "$PERSON": "$WORKSPACE"
	person 'mkdir docs; seq 40 >lines; seq 100 130 >docs/guide
		git init -qb main; git add -A; git commit -qm First'
}

# The files with their modes and contents, and the refs.
project_state() {
	tar -C "$WORKSPACE" --sort=name --mtime=@0 --exclude=.git -cf - . | sha256sum
	as "$PERSON" git -C "$WORKSPACE" for-each-ref
	find "$WORKSPACE" -name '.sbsh-*'
}
