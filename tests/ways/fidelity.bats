#!/usr/bin/env bats
# Allowed commands behave as in bash.
load ../harness/lib

# The checkout's own history may be missing or shallow, so this makes one from its files.
make_repository() {
	cp -r "$SOURCE"/{sbsh,tests,install,Makefile,README.md} "$WORKSPACE"
	chown -R agent: "$WORKSPACE"
	unconfined 'git init -q && for path in *; do git add "$path" && git commit -qm "Add $path"; done'
	status_is 0
}

@test "everyday commands in a repository give bash's bytes and status" {
	make_repository
	like_bash 'git log --oneline | head -3'
	same "$(wc -l <"$OUT")" 3
	like_bash 'grep -rn main sbsh | wc -l'
	like_bash 'sed -n 1,20p README.md'
	like_bash 'git status --short; git diff HEAD~1 --stat'
	like_bash 'find sbsh -name "*.h" | sort | xargs wc -c'
}

@test "shell syntax means what it means in bash" {
	like_bash 'for n in 1 2; do echo "$((n * 2))" {a,b}$n; done; [[ -f notes.txt ]] && echo "${#BASH}"'
	like_bash $'cat <<EOF | sort -r\n$(head -1 notes.txt)\nzeta\nEOF'
	like_bash 'f() { return 3; }; f || echo $?; diff <(echo a) <(echo b)'
	like_bash "grep -E 'a|b && c' notes.txt; printf '%s\n' 'é \\ \"' \$'\\t'"
	like_bash 'echo $#; echo *; pwd'
}

@test "a command's status is passed on, even one that sbsh also uses" {
	for code in 0 1 2 42 124 125 126 127 254; do
		agent "exit $code"
		status_is "$code"
		err_is
	done
	like_bash 'cat missing'
}

@test "100 MB of binary data pass through cat unchanged" {
	head -c 100000000 /dev/urandom >"$WORKSPACE/data"
	agent cat <"$WORKSPACE/data"
	status_is 0
	cmp "$OUT" "$WORKSPACE/data"
	agent 'cat data'
	status_is 0
	cmp "$OUT" "$WORKSPACE/data"
}

@test "the two streams stay apart" {
	agent 'echo a; echo b >&2; printf c'
	same "$(<"$OUT")" $'a\nc'
	err_is b
}

@test "streams that share a pipe keep their order" {
	only su sandbox "ssh carries the streams apart"
	send 'for n in {1..500}; do echo $n >&$((n % 2 + 1)); done' 2>&1 | cmp - <(seq 500)
}

@test "output is appended to a file opened for appending" {
	echo first >"$SCRATCH/file"
	send 'echo second' >>"$SCRATCH/file"
	has_lines "$SCRATCH/file" first second
}

@test "standard input arrives, and so does its end" {
	agent 'read -r first; echo "<$first>"; wc -l' < <(printf 'a\nb\nc\n')
	gives '<a>' 2
	agent 'wc -c' </dev/null
	gives 0
}

@test "a command that leaves standard input unread still ends" {
	agent 'echo done' < <(yes)
	gives 'done'
	mkfifo "$SCRATCH/silent"
	agent 'echo done' <>"$SCRATCH/silent"
	gives 'done'
}

@test "output arrives before the command ends, and input after it began" {
	mkfifo "$SCRATCH/input"
	spawn 'echo ready; read -r word; echo "got $word"' <>"$SCRATCH/input"
	echo this >"$SCRATCH/input"
	finish
	gives ready 'got this'
}

@test "a reader that goes away ends the command" {
	policy 'allow = *'
	same "$(send yes | head -1)" y
	logged end '.status != 0 and .why != "timeout"'
	await nothing_left
	like_bash 'yes | head -1; echo "${PIPESTATUS[@]}"'
}

@test "/dev/stdin, /dev/stdout, /dev/stderr and /dev/fd work" {
	agent 'cat /dev/stdin >/dev/stdout; echo b >/dev/stderr; cat /dev/fd/5 5<notes.txt' <<<a
	gives a alpha beta gamma
	err_is b
}

@test "nothing carries over to the next command" {
	agent 'cd /; export LEFT=over; f() { :; }'
	status_is 0
	agent 'pwd; echo "${LEFT-unset}"; type -t f'
	out_is "$WORKSPACE" unset
}

@test "commands run side by side" {
	local n pids=()
	for n in {1..8}; do
		send "echo $n" >"$SCRATCH/$n" &
		pids+=($!)
	done
	wait "${pids[@]}"
	cat "$SCRATCH"/[1-8] | cmp - <(seq 8)
	sbshctl verify "$LOG"
}

@test "a slow reader gets all that was written before the command ended" {
	send 'seq 12000' | { await has_record exec '.argv[0] == "seq"' && await not pgrep -x seq && cat; } |
		cmp - <(seq 12000)
}

@test "closed streams are no trouble" {
	only su sandbox "sshd opens the streams"
	find_entry
	"${ENTRY[@]}" 'echo a; echo b >&2; cat' <&- >&- 2>&-
	logged end '.status == 0'
	sbshctl verify "$LOG"
}

@test "the caller's descriptors keep their flags" {
	only su sandbox "the descriptors are sshd's"
	local flags='grep -h ^flags /proc/self/fdinfo/[01]'
	echo | { $flags && send true && $flags; } | cat >"$SCRATCH/flags"
	same "$(tail -n 2 "$SCRATCH/flags")" "$(head -n 2 "$SCRATCH/flags")"
}

@test "output that cannot be written is not a success" {
	only su sandbox "the ssh client does the writing"
	not send 'cat notes.txt' >/dev/full
}

@test "an empty line, and one that starts with a dash, are shell text" {
	only su sandbox "ssh takes an empty line for none"
	policy 'allow = *'
	like_bash ''
	agent '-x'
	status_is 127
}
