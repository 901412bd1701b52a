#!/usr/bin/env bats
# The end of an interactive agent-sandbox that has changes.
load ../harness/lib
load ../harness/shell

setup() {
	WAY=sandbox reset_host 'allow = *' 'writes = keep'
	WAY=sandbox open_prompt
}

QUESTION='\[a\]pply, \[v\]iew or \[k\]eep'

leave_with_a_change() {
	enter 'printf "\\e[2Jdelta\\n" >>notes.txt'
	press 'exit 3\r'
	see 'notes.txt \| \+1 -0'
	see "$QUESTION"
}

@test "it shows a summary, then the patch as text, and applies it" {
	leave_with_a_change
	press 'a lot\r'
	see "$QUESTION"
	press 'v\r'
	see '^\+\\x1b\[2Jdelta'
	see "$QUESTION"
	not grep delta "$WORKSPACE/notes.txt"
	press 'a\r'
	finish
	status_is 3
	grep delta "$WORKSPACE/notes.txt"
	out_lacks 'sbshctl apply'
}

@test "what apply does not take, such as the stash, is kept" {
	local name
	enter 'git init -q; git add -A; G="git -c user.name=A -c user.email=a@b"; $G commit -qm One; echo aside >>notes.txt; $G stash -q'
	leave_with_a_change
	press 'a\r'
	finish
	name=$(screen | grep -oE 'run-[a-z0-9]+' | tail -n 1)
	try as agent env -C "$WORKSPACE" agent-sandbox --session "$name" -c 'git stash show -p'
	out_has '^\+aside'
	as agent sbshctl reset --session "$name"
}

@test "by default it keeps the work, and says how to take it" {
	leave_with_a_change
	press '\r'
	finish
	not grep delta "$WORKSPACE/notes.txt"
	# shellcheck disable=SC2046
	try as agent $(screen | grep -oE 'sbshctl apply --session [-a-z0-9]+' | tail -n 1)
	gives 'applied  notes.txt'
}

@test "Ctrl-C at the question keeps the work too" {
	leave_with_a_change
	press '\003'
	see 'sbshctl apply --session'
	finish
	not grep delta "$WORKSPACE/notes.txt"
}

@test "without a change it asks nothing" {
	press 'exit\r'
	finish
	status_is 0
	out_lacks "$QUESTION"
}
