#!/usr/bin/env bats
# Rules, modes and Claude Code's settings, from the policy file to the running line.
load ../harness/lib
load ../harness/marker

@test "quoted operators, here-documents and = in arguments are text" {
	policy 'allow = grep, cat, ls'
	put ops 'b && c'
	like_bash "grep -E 'a|b && c' ops"
	gives 'b && c'
	like_bash $'echo "$(cat <<\'EOF\'\n) it\'s; rm x\nEOF\n)"'
	gives ") it's; rm x"
	like_bash 'ls --color=auto'
	gives notes.txt ops
}

@test "the stage after a here-document is seen" {
	local line="cat <<EOF | $MARKER"$'\ntext\nEOF'
	starts unconfined "$line"
	agent "$line"
	stopped 126 marker
	logged refuse
}

@test "assignments and bash -lc are looked through" {
	policy 'allow = sort, bash, ls'
	agent "LC_ALL=C sort -r notes.txt; bash -lc 'ls'"
	gives gamma beta alpha notes.txt
	policy 'allow = bash'
	agent 'LC_ALL=C sort notes.txt'
	stopped 126 'sort is not'
	agent "bash -lc 'ls'"
	stopped 126 'ls is not'
}

@test "what the line check cannot read, the gate stops" {
	gated "x='a[\$($MARKER)]'; ((x))"
	gated "x='\$($MARKER)'; : \"\${x@P}\""
	gated "(trap $MARKER EXIT)"
	gated "shopt -s expand_aliases; alias ls=$MARKER; eval ls"
	gated "command_not_found_handle() { \$x; }; x=$MARKER; y=absent; \$y"
	gated "echo $MARKER >/tmp/rc.\$\$; BASH_ENV=/tmp/rc.\$\$ bash -c :"
}

@test "no global option or alias of git slips past a deny" {
	unconfined 'git init -q && git commit -q --allow-empty -m first'
	policy 'allow = git' 'deny = git push *'
	local line push='push -n . HEAD:refs/heads/new'
	for line in "git -C . $push" "x='$push'; git -C . \$x" "git --exec-path=/usr/lib/git-core $push" \
		"/usr/lib/git-core/git-$push"; do
		unconfined "$line"
		status_is 0
		agent "$line"
		stopped 126 denied
	done
}

@test "shell = plain admits literal, listed commands and nothing else" {
	local line lines=('cat $PWD/notes.txt' 'cat *.txt' 'cat <notes.txt' 'cat $(ls)' 'echo a' '(ls)'
		'for x in a; do ls; done' 'X=1 ls')
	policy 'allow = cat, ls, find'
	for line in "${lines[@]}"; do
		agent "$line"
		status_is 0
	done
	policy 'allow = cat, ls, find' 'shell = plain'
	for line in "${lines[@]}"; do
		agent "$line"
		stopped 126
	done
	agent "ls | cat && cat 'notes.txt'; ls"
	gives notes.txt alpha beta gamma notes.txt
	agent "find notes.txt -exec $MARKER ';'"
	out_is
	logged exec ".allowed == false and .path == \"$MARKER\""
}

@test "mode = learn runs and records what is unlisted, and a deny still wins" {
	policy 'mode = learn'
	starts agent "$MARKER"
	logged exec ".path == \"$MARKER\" and .allowed"
	policy 'mode = learn' "deny = $MARKER"
	gated "x=$MARKER; \$x"
}

@test "mode = untraced checks the line alone" {
	agent 'grep -c "^TracerPid:.0" /proc/self/status'
	out_is 0
	policy 'allow = @default' 'mode = untraced'
	agent 'grep -c "^TracerPid:.0" /proc/self/status'
	gives 1
	agent "timeout 60 $MARKER"
	stopped 126
	starts agent "x=$MARKER; \$x"
}

@test "claude_settings allows, denies, and refuses an ask that nobody answers" {
	echo '{"permissions": {"allow": ["Bash(head:*)", "Bash(ls)", "Bash(wc *)", "Read(./**)"],
		"deny": ["Bash(head -c:*)"], "ask": ["Bash(wc -c *)"]}}' >/etc/sbsh/claude.json
	policy 'claude_settings = /etc/sbsh/claude.json'
	agent 'ls && timeout 60 head -1 notes.txt && ls | xargs wc -l'
	gives notes.txt alpha '3 notes.txt'
	local line
	for line in 'ls -l' 'head -c 1 notes.txt' 'wc -c notes.txt' 'nice cat notes.txt'; do
		agent "$line"
		stopped 126
	done
}

@test "Bash(time:*) and other wrappers' rules do not allow what they wrap" {
	policy 'allow = Bash(time:*), Bash(timeout:*), Bash(ls:*)'
	agent 'time ls'
	gives notes.txt
	agent "time $MARKER"
	stopped 126
	gated "x=$MARKER; time timeout 60 \$x"
}

@test "--allowedTools takes the spellings of claude -p" {
	local sandbox=(as agent agent-sandbox --dir "$WORKSPACE") line='ls; head -1 notes.txt'
	policy
	try "${sandbox[@]}" -c "$line"
	stopped 126
	try "${sandbox[@]}" --allowedTools 'Bash(ls),Bash(head:*),Read' -c "$line"
	gives notes.txt alpha
	try "${sandbox[@]}" --allowedTools 'Bash(ls) Edit Bash(head -1 *)' -c "$line"
	gives notes.txt alpha
	try "${sandbox[@]}" --allowed-tools 'Bash(ls)' 'Bash(head *)' Read -c "$line"
	gives notes.txt alpha
	try "${sandbox[@]}" --allowedTools=Bash --disallowedTools 'Bash(head:*)' -c "$line"
	stopped 126 denied
}

@test "an account's compiled rules are kept, and yet follow its groups at once" {
	local kept
	groupadd -f readers
	policy 'allow = @default, sleep' 'parked = 0' '[group readers]' 'deny = cat'
	spawn 'echo ready; sleep 600'
	kept=$(find /proc/"$(pgrep -ox sbshd)"/fd -lname '*sbsh-rules*' -exec stat -L -c %i {} +)
	same "$(awk '/sbsh-rules/ { print $2, $5 }' /proc/"$(pgrep -nx sbsh-init)"/maps)" "r--p $kept"
	kill "$CLIENT"
	finish
	usermod -aG readers agent
	agent 'cat notes.txt'
	gpasswd -d agent readers
	stopped 126 'refused: cat'
	like_bash 'cat notes.txt'
	status_is 0
}
