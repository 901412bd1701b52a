#!/usr/bin/env bats
# A deny takes effect in each of its readings.
# shellcheck disable=SC2016
load ../harness/lib

@test "a deny covers further arguments, in the line and at the gate" {
	local start='git init -q -b main /tmp/a && git init -q --bare /tmp/b && cd /tmp/a &&
		git -c user.name=a -c user.email=a@b commit -qm a --allow-empty && git remote add origin /tmp/b'
	policy 'allow = *'
	agent "$start && git push -q origin main"
	gives
	policy 'allow = *' 'deny = git push'
	agent "$start && git push -q origin main"
	stopped 126 'denied by the rule: git push$'
	agent "$start && x=push && git \$x -q origin main"
	stopped 126 'denied by the rule: git push$'
	logged exec '.argv[:2] == ["git", "push"] and .allowed == false'
}

@test "a denied pipe is refused in the line, and at the gate however it is spelled" {
	put install 'echo ran'
	put script 'cat install | bash'
	policy 'allow = *' 'deny = Bash(cat * | bash)'
	agent 'echo "echo fine" | bash; cat install | wc -l; x=bash; $x install'
	gives fine 1 ran
	agent 'cat install | bash'
	stopped 126 'denied by the rule: Bash\(cat \* \| bash\)'
	local line
	for line in 'x=cat; $x install | env bash -s' '. ./script'; do
		unconfined "$line"
		gives ran
		agent "$line"
		out_is
		err_has 'denied by the rule: Bash\(cat \* \| bash\)'
	done
}

@test "a denied redirection or variable is refused" {
	policy 'allow = *' 'deny = Bash(*>.env*), Bash(ls $HOME)'
	agent 'cd /tmp; echo x > .env'
	stopped 126 'denied by the rule'
	agent 'x=$HOME; ls "$x"'
	stopped 126 'denied by the rule: Bash\(ls \$HOME\)'
	agent 'echo x >/tmp/env; ls'
	gives notes.txt
}

@test "rules that only a space or a semicolon parts are each denied" {
	policy 'allow = *' 'deny = cat head' '  wc -l;sort' '  uniq ; tac' '  cut -f1,2'
	local line
	for line in cat head 'wc -l' sort uniq tac 'cut -f1,2'; do
		agent "$line notes.txt"
		stopped 126 denied
	done
	agent 'wc -w <notes.txt'
	gives 3
}

@test "a denied program that appears during the command is denied" {
	policy 'allow = *' 'deny = ./later, /tmp/later, absent' 'writes = discard' 'exec_writable = yes'
	agent 'for x in ./later /tmp/later /tmp/absent ./other; do cp /usr/bin/true $x; $x; echo $?; done'
	gives 126 126 126 0
}
