#!/usr/bin/env bats
# Scripts on standard input: a container for each command, unless jobs or descriptors keep it.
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
}

@test "fatal errors end a script with bash's status, and other errors do not" {
	only sandbox "the way in makes no difference"
	for error in 'echo ${unset?}' $'set -u\necho $nope' 'echo $((1 / 0)); echo same line' 'echo ${a b}' \
		$'readonly r=1\nr=2; echo same line' $'set -o posix\nshift 5 || :\nunset -v 1x' 'return' \
		$'shopt -s failglob\necho *.none' $'sleep 0 &\nset -u\necho $nope'; do
		script_like_bash <<<"$error"$'\necho "next $?"'
	done
}

@test "traps and exec's redirections do not get in the way" {
	script_like_bash <<<$'trap "echo bye" EXIT; trap "echo failed" ERR; x=1\nfalse\necho $x'
	script_like_bash <<<$'x=1; exec 4>&1 >/dev/null 2>&1 3>&-; set -C; ulimit -n 16\necho $x\necho $x >&4'
	script_like_bash <<<$'umask 777; ulimit -f 0; x=1\nsleep 0 &\necho $x >/dev/null; exit $x'
}

@test "PIPESTATUS, ulimit and copies of the standard streams carry over to a new container" {
	script_like_bash <<-'END'
		false | true
		echo $? ${PIPESTATUS[@]}; ! (exit 3) | (exit 4)
		echo $? ${PIPESTATUS[@]}; set -o pipefail; (exit 5) | true
		echo $? ${PIPESTATUS[@]}; if true | false; then :; fi
		echo $? ${PIPESTATUS[@]}; ulimit -Sn 64; ulimit -Hn 100; ulimit -t 600; SECONDS=5000
		ulimit -Sn; ulimit -Hn; bash -c 'ulimit -t'; ulimit -n 101; echo $((SECONDS / 1000))
		exec 3>&1 1>&2; hash -p /usr/bin/echo say
		hash -t say; echo to stdout >&3
		exec 1>&3 3>&- 2>&-
		echo back; cat missing; echo closed >&3
	END
	feed <<<$'exec 2>&1; ulimit -n 64; false | true; : >/tmp/file\nls /tmp'
	gives
}

@test "jobs last, and wait gives their statuses" {
	script_like_bash <<<$'set -e\n(exit 3) &\nwait $!\necho passed'
	status_is 3
	policy 'allow = @default, sleep'
	script_like_bash <<-'END'
		(exit 3) & first=$!
		sleep 600 & second=$!
		coproc cat
		echo hello >&"${COPROC[1]}"
		read -r reply <&"${COPROC[0]}"; echo "$reply $LINENO"; false | true
		echo "${PIPESTATUS[@]} $_"
		kill $second $COPROC_PID; wait $COPROC_PID 2>/dev/null
		wait $second 2>/dev/null; echo $?

		wait $first; echo "$? $LINENO"
		trap 'echo "bye $?"' EXIT
		(exit 4)
	END
	feed <<<$'sleep 600 &\necho over'
	gives over
	await nothing_left
}

@test "wait gives the status of a process substitution, and of a function's killed job" {
	policy 'allow = @default, sleep'
	# Bash itself loses the status of one that ends before bash has noted its start.
	script_like_bash <<-'END'
		set -e
		mapfile -t lines < <(sleep 0.3; echo a)
		wait $!
		mapfile < <(sleep 0.3; exit 3)
		pid=$!
		wait $pid
	END
	status_is 3
	feed <<<$'f() { sleep 600 & kill -9 $!; while kill -0 $! 2>&-; do :; done; }\nf\nwait $!'
	status_is 137
	feed <<<$'mapfile < <(:); while kill -0 $! 2>&-; do :; done\n: >/tmp/file\nls /tmp'
	gives
}

@test "files opened by exec stay open" {
	script_like_bash <<-'END'
		log=/tmp/log.$PPID; exec 3>&1 >|$log 4<notes.txt {fd}< <(echo one; echo two)
		echo hi; read -r -u 4 a; read -r -u $fd b
		read -r -u 4 c; read -r -u $fd d; echo $a $b $c $d
		exec >&3 3>&- 4<&- {fd}<&-
		cat $log; exec > >(tr a-z A-Z)
		echo last
	END
	gives hi 'alpha one beta two' LAST
}

@test "a script's end waits for the filters of its output, and for no job" {
	policy 'allow = @default, sleep'
	feed <<<$'exec > >(sleep 0.5; cat) 2> >(sleep 1; cat >&2)\nsleep 600 &>/dev/null &\necho out; echo err >&2\nexit 3'
	status_is 3
	out_is out
	err_is err 'sbsh: a background job was ended with its command; with background = keep in the policy, jobs go on'
	feed <<<$'exec > >(cat)\nsleep 600 &\nexit 4'
	status_is 4
	await nothing_left
}

@test "a script starts as bash does, and keeps what bash cannot print" {
	only sandbox "the way in makes no difference"
	policy 'allow = @default, mkdir, rmdir, sleep'
	script_like_bash <<<$'echo $# $0 $LINENO; shopt extglob sourcepath\necho $#'
	script_like_bash <<<$'RANDOM=7\necho $RANDOM\necho $RANDOM'
	script_like_bash <<<$'getopts ab o -ab\ngetopts ab o -ab\necho $o'
	script_like_bash <<<$'trap "echo \\$LINENO; ((++n))" DEBUG\nfalse | true\n\ntrap - DEBUG\necho $n'
	script_like_bash <<<$'mkdir /tmp/gone; cd /tmp/gone; rmdir /tmp/gone\npwd'
	script_like_bash <<<$'sleep 600 & job=$!; kill $job; while kill -0 $job 2>&-; do :; done\nwait $job'
}

@test "a script can tell that it is piped, and not in a file" {
	put lib.sh 'echo "${BASH_SOURCE[*]} / ${FUNCNAME[*]} / ${BASH_LINENO[*]}"'
	script_like_bash <<-'END'
		[[ -z ${BASH_SOURCE-} ]] && echo piped
		main() { echo "${FUNCNAME[*]} / ${BASH_SOURCE[*]} / ${BASH_LINENO[*]}"; caller; }
		[[ ${BASH_SOURCE[0]} == "$0" ]] && echo in a file
		main; . ./lib.sh; declare -p BASH_SOURCE BASH_LINENO FUNCNAME
	END
	out_has '^piped$'
}

@test "a script whose state cannot be saved does not end in success" {
	feed <<<$'builtin() { :; }\necho next'
	stopped 125 'could not save'
}

@test "a job that floods the output does not hold up the next command" {
	only su "the way in makes no difference"
	find_shell
	try bash -c 'set -o pipefail; "$@" | cat >/dev/null' bash "${ENTRY[@]}" <<<$'seq inf &\necho next >&2\nkill $!; wait $!'
	status_is 143
	err_is next
}

@test "the container is left once nothing is kept in it" {
	feed <<<$'true &\nwait\n: >/tmp/file\nls /tmp\nwait $!'
	status_is 127
	out_is
	feed <<<$'echo result >/tmp/out &\nwait\ncat /tmp/out'
	gives result
}

@test "in a kept container each command is checked, gated and recorded on its own" {
	feed <<<$'exec 3<notes.txt; cd /usr\necho one; rm x\necho "$? two"; (exit 5)\nx=rm; $x y\nseq 20000'
	status_is 0
	same "$(head -n 2 "$OUT" | xargs)" '126 two 1'
	same "$(records refuse .command)" 'echo one; rm x'
	same "$(records start .cwd | xargs)" '/srv/project /usr /usr /usr'
	same "$(records end .status | xargs)" '0 5 126 0'
	same "$(records end .id)" "$(records start .id | uniq)"
	local ids
	mapfile -t ids < <(records start .id)
	logged output ".id == \"${ids[1]}\" and .data == \"126 two\\n\""
	logged exec ".id == \"${ids[2]}\" and .argv == [\"rm\", \"y\"] and .allowed == false"
	same "$(records output "select(.id == \"${ids[3]}\") | .data" | tr -d '\n')" "$(seq 20000 | tr -d '\n')"
}

@test "a timeout ends the jobs, and ends the script if it has files open" {
	only su "the way in makes no difference"
	policy 'allow = @default, sleep' 'timeout = 2s'
	feed <<<$'x=1; sleep 600 &\nsleep 600\necho "$? $x"\nwait $!'
	status_is 127
	out_is '124 1'
	err_has "jobs have ended"
	feed <<<$'exec >/tmp/log\nsleep 600\necho never'
	stopped 124 'files that it opened by exec are closed'
}

# Starts a script that keeps its container, and waits for more on descriptor 7.
start_kept_script() {
	find_shell -T -o ControlPath=none
	rm -f "$SCRATCH/script"
	mkfifo "$SCRATCH/script"
	exec 7<>"$SCRATCH/script"
	printf '%s\n' 'exec 3<notes.txt' 'echo ready' >&7
	start_client "${ENTRY[@]}" <&7
}

@test "a kept container takes no command once a hidden file appears or the policy changes" {
	policy 'allow = @default' 'hide = *.pem'
	start_kept_script
	put new.pem secret
	echo 'cat new.pem' >&7
	finish
	status_is 125
	out_is ready
	err_has 'a file that must be hidden has appeared'
	logged refuse '.command == "cat new.pem"'
	start_kept_script
	as agent git init -q "$WORKSPACE/new"
	echo 'cat new/.git/config' >&7
	finish
	status_is 125
	err_has 'a git repository has appeared'
	[[ $WAY != sandbox ]] || return 0
	start_kept_script
	reload
	echo 'echo same policy' >&7
	await grep -q 'same policy' "$OUT"
	policy 'allow = @default' 'deny = cat'
	echo 'cat notes.txt' >&7
	finish
	status_is 125
	out_is ready 'same policy'
	err_has 'the policy has changed'
}

@test "a kept container takes no command once git's settings gain a credential" {
	as agent git init -q "$WORKSPACE"
	start_kept_script
	as agent git -C "$WORKSPACE" remote add plain https://git.test/plain
	echo 'echo no credential' >&7
	await grep -q 'no credential' "$OUT"
	as agent git -C "$WORKSPACE" remote add origin https://me:hunter2@git.test/shop
	echo 'grep shop .git/config' >&7
	finish
	status_is 125
	out_is ready 'no credential'
	err_has "a credential has appeared in git's files"
	feed <<<$'exec 3<notes.txt\ngrep -o "https.*shop" .git/config'
	gives https://git.test/shop
}

@test "a kept container takes no command of a closed account, and holds its one place" {
	only su "it needs sbshd"
	policy 'allow = @default' 'max_commands = 1'
	start_kept_script
	not send 'echo second'
	echo 'echo same place' >&7
	await grep -q 'same place' "$OUT"
	usermod -e 1 agent
	echo 'echo never' >&7
	finish
	usermod -e '' agent
	status_is 125
	out_is ready 'same place'
	same "$(records end .id)" "$(records start .id | uniq)"
	await nothing_left
}

@test "a kept container is listed, stopped and swept under its latest command" {
	only su "it needs sbshd"
	local id
	start_kept_script
	id=$(records start 'select(.command == "echo ready") | .id')
	try sbshctl ps
	out_has " $id .*echo ready"
	kill -KILL "$(sbshctl ps --json | jq .pid)"
	logged end ".id == \"$id\" and .why == \"lost\""
	echo 'echo never' >&7
	finish
	status_is 125
	out_is ready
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
	feed <<<$'printf -v x %2000000s\necho $?; set -e\nprintf -v x %2000000s\necho never'
	status_is 125
	out_is 125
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
