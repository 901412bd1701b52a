#!/usr/bin/env bats
# The prompt on a terminal.
load ../harness/lib
load ../harness/shell

setup() { reset_host 'allow = @default, sleep, stty'; }

# Prints its pid, once it has said all that it has to say.
idle_editor() { await pgrep -x -r S sbsh-editor && pgrep -x sbsh-editor; }
has_read_all_keys() { ! read -rt 0 <>"$SCRATCH/keys" && ! read -rt 0 <"$(<"$SCRATCH/tty")"; }
has_unread_bytes() { ss -Hxp | grep -qE "ESTAB +[1-9].*pid=$1,"; }

@test "each command has its own record, the state carries over, and exit gives its status" {
	open_prompt
	enter 'cd /usr; x=4; echo 1 >/tmp/file'
	enter 'rm x' 'refused: rm'
	enter 'echo "$? $PWD $x" /tmp/f*' '^126 /usr 4 /tmp/f\*$'
	press 'if true\r'
	see '^> '
	enter 'then echo $((x * 2)); fi' '^8$'
	enter 'echo )' 'syntax error'
	enter 'x=5; echo ${unset?}' 'parameter not set'
	press 'exit $x\r'
	finish
	status_is 5
	logged start '.command == "if true\nthen echo $((x * 2)); fi" and .cwd == "/usr"'
}

@test "PIPESTATUS, ulimit and exec 2>&- carry over, and what cannot be kept fails" {
	only sandbox "the way in makes no difference"
	open_prompt
	enter 'ulimit -n 64; exec 3>&1; (exit 3) | true'
	enter 'echo "${PIPESTATUS[@]} $(ulimit -n)" >&3' '^3 0 64$'
	enter 'sleep 600 &' 'sbsh: at the prompt, jobs end with their command'
	enter 'echo "status $?"; exec >/tmp/log' '^status 125$'
	enter 'echo "status $?"; sleep 0 & wait' '^status 125$'
	enter 'echo "status $?"' '^status 0$'
}

@test "Ctrl-C ends a command or a line, and Ctrl-D the prompt" {
	open_prompt
	enter x=global
	press 'f() { local x=local; sleep 600; }; cd /usr; f; echo never\r'
	await pgrep -x sleep
	press '\003'
	see 'sbsh\$ '
	enter 'echo "$? $PWD $x"' '^130 /usr global$'
	press 'echo "open\r'
	see '^> '
	press '\003'
	see 'sbsh\$ '
	enter 'echo "status $?"; (exit 3)' '^status 130$'
	press '\004'
	finish
	status_is 3
	logged end '.status == 130'
}

@test "with an EXIT trap, an error in an expansion leaves the prompt open, and exit does not" {
	open_prompt
	enter 'x=4; trap "echo bye" EXIT; die() { exit 1; }'
	enter 'echo ${unset?}' 'parameter not set'
	press 'sleep 600\r'
	await pgrep -x sleep
	press '\003'
	see 'sbsh\$ '
	enter 'echo "still $x"' '^still 4$'
	not grep -q '^bye' "$OUT"
	press 'die\r'
	finish
	status_is 1
	same "$(screen | grep -c '^bye$')" 1
}

@test "exit 1 ends the prompt, and set -u does not" {
	only sandbox "the way in makes no difference"
	open_prompt
	enter 'set -u; echo $nope' 'unbound variable'
	press 'true; exit 1\r'
	finish
	status_is 1
}

@test "keys typed ahead reach the command that reads them, or the next prompt" {
	open_prompt
	press 'sleep 0.2\rread -r x\rfirst\rcat | tr a-z A-Z\rsecond\r\004echo "got $x"\r'
	see '^SECOND$'
	see '^got first$'
	press 'sleep 600\r'
	await pgrep -x sleep
	press 'echo "during $?"\recho hal'
	see 'echo hal'
	kill "$(pgrep -x sleep)"
	see '^during 143$'
	enter 'f$x' '^halffirst$'
}

@test "a long paste loses nothing" {
	only ssh "the way in makes no difference"
	open_prompt dumb
	local i padding
	padding=$(repeat x 1000)
	for i in {1..20}; do press "sum=\$((sum + $i)) # $padding\r"; done
	press 'echo "sum $sum"\r'
	see '^sum 210$'
	same "$(records start | wc -l)" 21
}

@test "no part of a paste that is too long runs, however it stalls" {
	only ssh sandbox "su makes no difference"
	local padding
	padding=$(repeat x 1000)
	open_prompt "$([[ $WAY == ssh ]] && echo dumb)"
	for start in "cat <<END\r$(repeat "echo $padding\r" 140)" "echo $(repeat "$padding" 140) '\r"; do
		press "$start"
		see 'limit is 128 KiB'
		see 'press Ctrl-C to go on'
		press "echo tail\rEND\r'\r\004echo after\r"
		await has_read_all_keys
		press '\003'
		see 'sbsh\$ '
		enter 'echo "status $?"' '^status 125$'
	done
	same "$(records start .command | uniq)$(records refuse)" 'echo "status $?"'
}

@test "lines are edited and recalled, and no file of the host is read or written for that" {
	echo 'bind -v' >/home/agent/.editrc
	local before
	before=$(find /home/agent -type f ! -path '*/agent-sandbox/*')
	open_prompt
	enter 'cho é$((1 + 1))x\177\001e' '^é2$'
	enter '\033[A again' '^é2 again$'
	enter '\033xbind -v' 'bind: |^set '
	logged start '.command == "bind -v"'
	press 'logout\r'
	finish
	same "$(find /home/agent -type f ! -path '*/agent-sandbox/*')" "$before"
	rm /home/agent/.editrc
}

@test "completion sees what a container sees" {
	put 'some dir/file one' inside
	put .env hidden
	put .envelope shown
	put note2 ''
	open_prompt
	enter 'base6\t<so\t\t' "^$(base64 <<<inside)"
	logged start '.command == "base64 <some\\ dir/file\\ one "'
	enter 'cat .en\t' '^shown$'
	enter 'echo "\t" | od -An -tx1' '^ 09 0a$'
	press 'cat note\t'
	see '^note2 +notes.txt$'
	logged start '.command | startswith("compgen")'
}

@test "a dumb terminal gets no escape sequence, and lines of any length" {
	open_prompt dumb
	enter "echo $(repeat x 6000)y\177 wrong\027| wc -c" '^6001$'
	not grep -q $'\033' "$OUT"
}

@test "PS1 is expanded in a container, and stty -echo lasts" {
	open_prompt
	press 'cd /usr; PS1='\''\\[\\e[1m\\]$(cat /etc/hostname; rm x)|\\w|$?\\[\\e[0m\\]: '\''; false\r'
	see 'sandbox\|/usr\|1'
	logged exec '.argv == ["rm", "x"] and .allowed == false'
	press 'stty -echo; PROMPT_COMMAND="PS1=quiet\\$((6 * 7))"\r'
	see quiet42
	press 'echo $((2 * 4))\r'
	see '^8$'
	out_lacks '2 \* 4'
}

@test "a prompt's hidden parts may touch each other, end a line, or come last" {
	open_prompt
	put prompt 'a\[<1>\]\n\[<2>\]\[<3>\]éb\[<4>\]'
	press 'PS1=$(cat prompt)\r'
	see 'a<1>'
	see '<2><3>é<4>b'
}

@test "a prompt may hold bytes that are not UTF-8" {
	open_prompt
	press 'PS1=$(printf "é\\377\\303: ")\r'
	see 'é\\xff\\xc3: '
	press 'echo $((6 * 7))\r'
	see '^42$'
}

@test "libedit gets no search, no rare key and no narrow window" {
	only sandbox "the way in makes no difference"
	open_prompt
	enter 'echo $((6 * 7))' '^42$'
	enter 'e.*o\033p\033P\022\025echo $((2 * 4))' '^8$'
	same "$(screen | grep -c '6 \* 7')" 1
	out_lacks 'bck'
	enter 'echo a\026\e9b\024\030\030' '^ab$'
	stty -F "$(<"$SCRATCH/tty")" cols 10
	enter true
	enter 'echo a\001b | od -An -tx1' '^ 61 01 62 0a$'
}

@test "the editor is confined, and has only the terminal and its socket" {
	open_prompt
	local editor
	editor=/proc/$(pgrep -x sbsh-editor)
	same "$(awk '/^(NoNewPrivs|Seccomp):/ { print $2 }' "$editor/status" | xargs)" '1 2'
	same "$(xargs -0 <"$editor/environ")" TERM=xterm
	same "$(readlink "$editor"/fd/* | tr -d 0-9 | xargs)" '/dev/pts/ /dev/pts/ /dev/null socket:[]'
	grep -E '^Max address space +[0-9]+ +[0-9]+' "$editor/limits"
}

@test "if the editor dies, half a line is not run and the prompt goes on" {
	only su "the way in makes no difference"
	open_prompt
	enter x=6
	press 'echo no'
	see 'echo no'
	kill -ILL "$(idle_editor)"
	enter ' half\001echo rest' '^sbsh: the line editor has ended with SIGILL; what was typed is dropped'
	enter 'echo $((x * 7))' '^42$'
	same "$(records start .command)" $'x=6\necho $((x * 7))'
}

@test "if the editor dies within a command of several lines, its other lines are not run" {
	only su "the way in makes no difference"
	open_prompt
	press 'cat <<EN'
	see 'cat <<EN'
	kill -ILL "$(idle_editor)"
	press 'D\r'
	see 'press Ctrl-C to go on'
	press 'echo body\rEND\r'
	await has_read_all_keys
	press '\003'
	see 'sbsh\$ '
	enter 'echo $((6 * 7))' '^42$'
	same "$(records start .command)" 'echo $((6 * 7))'
}

@test "an editor that hangs does not keep the prompt from ending" {
	only sandbox "the way in makes no difference"
	open_prompt
	local editor
	editor=$(idle_editor)
	kill -STOP "$editor"
	await pgrep -x -r T sbsh-editor
	press x
	await has_unread_bytes "$editor"
	kill "$(ps -o ppid= "$editor" | xargs)"
	finish
	status_is 143
	await nothing_left
}

@test "commands have the window's size, and less works" {
	[[ ${BACKEND-} != docker ]] || skip "not for this way: the image has no less"
	seq 1 200 | sed 's/^/row /' >"$WORKSPACE/rows"
	open_prompt
	enter 'stty size' '^30 100$'
	stty -F "$(<"$SCRATCH/tty")" cols 120
	enter 'until [[ $(stty size) == "30 120" ]]; do sleep 0.05; done; echo $((6 * 7))' '^42$'
	press 'less rows\r'
	see 'row 29'
	press G
	see 'row 200'
	press q
	see 'sbsh\$ '
	enter 'echo "status $?"' '^status 0$'
}

@test "an allowed bash is one container, with job control" {
	open_prompt
	press 'PS1=inner: bash --norc\r'
	see '^(.\[\?2004h)?inner:'
	press 'echo kept >/tmp/file; sleep 600\r'
	await pgrep -x sleep
	press '\032'
	see 'Stopped +sleep 600'
	press 'disown %1; rm x; tr a-z A-Z </tmp/file\r'
	see KEPT
	enter 'exit 4'
	enter 'echo "status $?"' '^status 4$'
}

@test "nothing inside types into the terminal of whoever called su" {
	only su "the other ways have no such caller"
	policy 'allow = *'
	local push='perl -e '\''ioctl(STDIN, 0x5412, $_) or die "denied\n" for split //, "typed\n"'\'
	mkfifo "$SCRATCH/keys"
	start_client env SHELL=/bin/bash script -qec \
		'stty -g; echo ready; su - agent; stty -g; echo left; read -r line; echo "caller got $line"' \
		/dev/null <>"$SCRATCH/keys"
	see 'sbsh\$ '
	enter "${push//\\/\\\\}" '^denied$'
	enter 'stty -echo raw'
	press 'exit\r'
	see left
	press 'own\r'
	see '^caller got own$'
	same "$(screen | grep -aoE '[0-9a-f]+(:[0-9a-f]+){20,}' | uniq | wc -l)" 1
}

@test "closing the terminal ends the prompt" {
	open_prompt
	enter true
	kill -KILL "$CLIENT"
	await nothing_left
}
