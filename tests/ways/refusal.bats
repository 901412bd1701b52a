#!/usr/bin/env bats
# What is not allowed does not run, and the agent is told what to do instead.
load ../harness/lib

@test "a line with a refused command runs not at all" {
	agent 'ls; rm x'
	stopped 126 '^sbsh: refused: rm x' 'sbsh help'
	logged refuse '.command == "ls; rm x" and .status == 126 and (.reason | contains("rm"))'
	same "$(records start)$(records end)$(records exec '.argv[0] | select(. == "ls")')" ''
}

@test "a refusal names the nearest thing allowed" {
	agent 'git push origin main'
	stopped 126 '^sbsh: refused: git push origin main' 'may run: .*git (diff|log)'
}

@test "a program that only shows at its exec is stopped there" {
	local line remove='echo >/tmp/x'
	for line in 'find /tmp/x -exec rm {} +' 'echo /tmp/x | xargs rm' 'x=rm; $x /tmp/x'; do
		policy 'allow = @default, rm'
		agent "$remove; $line; test -e /tmp/x || echo removed"
		gives removed
		policy 'allow = @default'
		mark_log
		agent "$remove; $line; test -e /tmp/x && echo kept"
		gives kept
		err_has '^sbsh: refused: rm /tmp/x'
		logged exec '.argv == ["rm", "/tmp/x"] and .allowed == false'
	done
}

@test "a program stopped at its exec ends with 126, and the line goes on" {
	agent 'x=rm; $x notes.txt; echo $?'
	gives 126
	agent 'x=rm; $x notes.txt'
	stopped 126
}

@test "a syntax error gives 2 and runs nothing" {
	agent $'echo first\nif then'
	stopped 2 syntax
	logged refuse '.status == 2'
}

@test "an allowed program that is not installed gives 127" {
	policy 'allow = not-installed'
	agent not-installed
	status_is 127
	err_has not-installed
}

@test "without any allow, only builtins run" {
	policy
	agent ls
	stopped 126
	agent 'echo hello'
	gives hello
}

@test "deny wins over allow" {
	policy 'allow = *' 'deny = cat notes.*'
	agent 'cat notes.txt'
	stopped 126
	agent 'cat /dev/null'
	gives
}

@test "a refusal does not pass on terminal controls" {
	agent $'rm "\e]0;title\a"'
	stopped 126
	err_lacks $'\e'
}

@test "sbsh help tells what may run and where" {
	policy 'allow = ls, git log *'
	agent 'sbsh help'
	status_is 0
	out_has 'git log'
	out_has "$WORKSPACE"
}

@test "the longest line that the kernel takes runs" {
	only su sandbox "sshd hands the line on in a variable, whose name counts too"
	agent "echo $(repeat x $((128 * 1024 - 6)))"
	status_is 0
	same "$(wc -c <"$OUT")" $((128 * 1024 - 5))
}

@test "a line of 127 KiB runs" {
	agent "echo $(repeat x $((127 * 1024))) | wc -c"
	gives $((127 * 1024 + 1))
}

@test "nesting past 200 is refused, with the limit" {
	agent "$(repeat '{ ' 150) echo deep; $(repeat '} ' 150)"
	gives deep
	agent "$(repeat '{ ' 201) echo deep; $(repeat '} ' 201)"
	stopped 125 200
	agent "echo $(repeat '$(echo ' 10000) $(repeat ')' 10000)"
	stopped 125 200
}

@test "a refusal is on the program's own standard error, and the caller hears of it once" {
	agent 'x=perl; said=$($x -pi -e s/b/c/ f 2>&1); echo "$? ${said%%$'"'\\n'"'*}"; $x -pi -e s/b/c/ f 2>/dev/null'
	status_is 126
	out_is '126 sbsh: refused: perl -pi -e s/b/c/ f'
	same "$(grep -c 'refused: perl' "$ERR")" 1
	same "$(records exec 'select(.allowed == false) | .argv[0]' | xargs)" 'perl perl'
	agent 'x=perl; $x'
	same "$(grep -c 'refused: perl' "$ERR")" 1
	agent 'x=perl; $x 2>&1'
	out_has '^sbsh: refused: perl'
	err_is
}

@test "a refused program ends with 126 though its standard error is closed or has no reader" {
	agent 'x=rm; $x a 2>&-; echo $?; exec 3> >(:); wait $!; $x b 2>&3; echo $?'
	gives 126 126
	err_has 'refused: rm a'
	err_has 'refused: rm b'
}
