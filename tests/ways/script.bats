#!/usr/bin/env bats
# Scripts on standard input: a container for each command, with the shell's state carried over.
load ../harness/lib
load ../harness/shell

# The script gives the same streams and status as in plain bash.
script_like_bash() {
	cat >"$SCRATCH/script"
	try as agent env -C "$WORKSPACE" bash <"$SCRATCH/script"
	local expected=$status
	mv "$OUT" "$OUT.bash"
	mv "$ERR" "$ERR.bash"
	feed <"$SCRATCH/script"
	diff "$OUT.bash" "$OUT" && diff "$ERR.bash" "$ERR" && status_is "$expected"
}

@test "the shell's state carries over as in bash" {
	put sub/file text
	script_like_bash <<-'END'
		cd sub; word=$'two\nlines "\' $x `x`'; export SHARED=1; declare -A table; declare -i sum
		table[a b]=c; list=(x 'y z'); sum=1+2; readonly fixed=1; unset LOGNAME; HOME=/nowhere
		greet() { echo "hello $1"; }; export -f greet; shopt -s expand_aliases extglob; alias hi='greet you'
		set -o pipefail -f -- one 'two three'; umask 027; pushd /usr >/dev/null; IFS=,
		echo() { builtin echo "<$*>"; }; printf() { :; }; set() { :; }; cd() { :; }
		hi; echo "$word" "${table[a b]}" "${list[1]}" "$sum" "$#" "$2" "${LOGNAME-none}" ~ *
		case x in @(x|y)) bash -c 'greet $SHARED';; esac; umask; popd; cat file; false | true
		builtin echo $? "$OLDPWD" $LINENO; : last
		builtin echo "$_"; fixed=2
		cat missing
	END
}

@test "commands of several lines, comments and a missing last newline" {
	script_like_bash < <(printf '%s\n' '# comment' '' 'for i in 1 2' 'do echo `echo $i' 'echo b`' \
		'done # ( "' "echo a \\" 'b |' 'cat - <(echo c)' 'cat <<A; cat <<-B' a A $'\tb' B 'echo "x' 'y"'; printf 'echo end')
	same "$(records start | wc -l)" 5
}

@test "each command has its own container, and its record has what was written and where" {
	feed <<<$'cd /usr; echo 1 >/tmp/file\ntest -e /tmp/file ||\necho gone'
	gives gone
	same "$(records start '[.command, .cwd]')" '["cd /usr; echo 1 >/tmp/file","/srv/project"]
["test -e /tmp/file ||\necho gone","/usr"]'
}

@test "commands read /dev/null, and see nothing of the state" {
	feed <<<$'x=1\ncat; ls /proc/self/fd; ls -A /tmp; env | grep -c BASH; trap; declare -F; set | grep -c ^__\necho next'
	gives 0 1 2 3 .home 0 0 next
	err_is
}

@test "exit, set -e, exec and a fatal error end a script" {
	only sandbox "the way in makes no difference"
	for ending in 'exit 3' $'false\nexit' $'set -e\nfalse && true\necho on\nfalse' 'exec cat missing' \
		$'set -x\necho traced\nf() { exit 4; }; f' $'trap "echo bye \\$?" EXIT\necho on\nexit 5'; do
		script_like_bash <<<"$ending"$'\necho never'
	done
	feed <<<$'echo ${unset?}\necho never'
	not status_is 0
	out_is
}

@test "traps and exec's redirections do not get in the way" {
	script_like_bash <<<$'trap "echo bye" EXIT; trap "echo failed" ERR; x=1\nfalse\necho $x'
	feed <<<$'x=1; exec >/dev/null 2>&1 <&- 3>&-; set -C; ulimit -n 16\necho $x'
	gives 1
}

@test "a refusal sets \$? to 126, and ends the script under set -e" {
	feed <<<$'rm notes.txt\necho $?\nset -e\nrm notes.txt\necho never'
	status_is 126
	out_is 126
	same "$(records refuse .command | uniq -c | xargs)" '2 rm notes.txt'
}

@test "a syntax error ends the script, after what came before it" {
	feed <<<$'echo before\n\necho )\necho never'
	status_is 2
	out_is before
	err_has 'line 3: syntax error'
	feed <<<'echo "open'
	stopped 2 'unexpected EOF'
	feed <<<$'cat <<END\nbody'
	gives body
}

@test "the line check knows the directory, and the gate still holds" {
	put tools/run '#!/bin/sh' 'echo ran'
	chmod +x "$WORKSPACE/tools/run"
	policy 'allow = @default, tools/run'
	feed <<<$'cd tools\n./run\nalias gone=rm\ngone x\necho $?'
	gives ran 126
	logged exec '.argv == ["rm", "x"] and .allowed == false'
}

@test "a directory that went with its container gives way to the nearest one left" {
	policy 'allow = @default, mkdir'
	feed <<<$'mkdir -p /tmp/a/b; cd /tmp/a/b\npwd'
	gives /tmp
	err_has '^sbsh: /tmp/a/b is gone'
}

@test "a plain shell carries a listed cd, and nothing that a tool has planted" {
	put sub/file text
	put planted 'echo opened >&2' 'echo opened >/proc/$PPID/fd/2' 'exit 9'
	policy 'shell = plain' 'allow = cp, cat, cd, export, printenv'
	feed <<-'END'
		cp -f planted /dev/shm/.sbsh/save
		export KEPT=1
		printenv KEPT
		cd sub
		cat file
		exit 7
	END
	status_is 7
	out_is text
	err_is
	policy 'allow = cp, cat'
	feed <<<'cp -f planted /dev/shm/.sbsh/save'
	status_is 9
}

@test "state and commands past their limits are refused" {
	feed <<<$'x=small\nprintf -v x %2000000s\necho ${#x}'
	gives 5
	err_has 'limit of 1 MiB'
	feed < <(echo 'cat <<END'; repeat 'echo never\n' 20000; echo END)
	stopped 125 '128 KiB'
}

@test "a signal between commands ends the script" {
	find_shell -T -o ControlPath=none
	mkfifo "$SCRATCH/script"
	exec 7<>"$SCRATCH/script"
	echo 'echo ready' >&7
	start_client "${ENTRY[@]}" <&7
	logged end
	kill "$(shell_pid)"
	finish
	not status_is 0
}

@test "a script ends on a signal that its command outlived, unless it traps that" {
	only sandbox "the way in makes no difference"
	local waits='echo ready; until [[ $got ]]; do :; done'
	find_shell
	start_client "${ENTRY[@]}" <<<"trap got=1 TERM; $waits"$'\necho next'
	kill "$CLIENT"
	finish
	gives ready next
	start_client "${ENTRY[@]}" <<<"trap got=1 TERM; $waits; trap - TERM"$'\necho next'
	kill "$CLIENT"
	finish
	status_is 143
	out_is ready
}
