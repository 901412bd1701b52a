#!/usr/bin/env bats
# What `start` and `end` say of a real command, and what the report and the replay make of it.
load ../harness/lib
load ../harness/editing
load ../harness/shell

setup() {
	reset_host 'allow = *' 'writes = keep'
	restart_sbshd
	put src/a.c a
	put src/b.c b
	put old/c.c c
}

teardown() { drop_sessions; }

ctl() { try sbshctl "$@" - < <(new_lines); }
ended() { (($(records end .id | wc -l) == $1)); }

# changes LINE PATH...: the line's `end` lists just these.
changes() {
	local before
	before=$(records end .id | wc -l)
	agent "$1"
	status_is 0
	await ended $((before + 1))
	same "$(records end '[.files // 0] + (.paths // [] | sort) | join(" ")' | tail -n 1)" "$(($# - 1))${2:+ ${*:2}}"
}

@test "each end lists the files that its own command changed" {
	only su ssh "the work of an unnamed run of agent-sandbox does not reach the next"
	commit_workspace
	changes 'echo x >>src/a.c; rm notes.txt; mkdir -p new/deep; echo 1 >new/deep/f; echo t >tmp; rm tmp' \
		new/deep/f notes.txt src/a.c
	changes 'cat src/a.c new/deep/f; git status --short'
	changes 'echo 2 >new/deep/f' new/deep/f
	echo host >>"$WORKSPACE/src/b.c"
	changes 'grep host src/b.c'
	changes 'git checkout -q src/a.c' src/a.c
	changes 'mv old renamed' old/c.c renamed/c.c
	changes 'chmod +x renamed/c.c; rm -r new' new/deep/f renamed/c.c
	# Restoring the saved work is no change of the command's.
	stop sbshd
	pgrep -x sbsh-session | xargs -r kill
	await has_no_session
	start_sbshd
	changes 'test -f renamed/c.c'
}

@test "the list stops at 100 files, edits first, and the count goes on" {
	agent 'mkdir build; for i in {1..9000}; do echo >build/$i; done; echo x >>src/b.c; echo >$'\''odd\n\xff'\'
	logged end '.files == 9002 and (.paths | length) == 100 and .paths_encoding == "base64" and
		(.paths[:2] | sort) == ["b2RkCv8=", "c3JjL2IuYw=="] and (has("files_incomplete") | not)'
}

@test "a directory that is too deep to look into is owned up to" {
	agent 'mkdir -p "$(printf "d/%.0s" {1..110})"'
	logged end '.files_incomplete'
}

@test "each command of a script has its own list" {
	feed <<<$'sleep 0 &\necho 1 >one\n:\necho 2 >two'
	await ended 4
	same "$(records end '.paths // [] | join(" ")')" $'\none\n\ntwo'
}

@test "a job's end has its own files, and not those of later commands" {
	only su ssh "an unnamed run of agent-sandbox ends its jobs"
	policy 'allow = *' 'writes = keep' 'background = keep'
	agent 'echo >early; mkfifo /tmp/go; { read -r </tmp/go; until [[ -e /tmp/over ]]; do sleep .05; done; } &'
	logged detach
	changes 'echo >/tmp/go; echo >later' later
	same "$(records end 'select(.paths == ["early"])')" ''
	agent 'echo >/tmp/over'
	logged end '.paths == ["early"]'
	ctl report
	out_has 'Commands +3 ran, 0 failed, 0 refused, 1 left jobs running$'
}

@test "the report and the replay tell of real commands" {
	policy 'allow = ls, cat' 'writes = keep'
	agent 'echo x >>src/a.c; ls missing'
	agent 'rm -r src'
	find_entry -t -o ControlPath=none
	mkfifo "$SCRATCH/keys"
	SHELL=/bin/bash script -qec "stty rows 30 cols 100; exec ${ENTRY[*]@Q} 'printf \"\\e[31mred\\e]0;title\\a\\n\"'" \
		/dev/null <>"$SCRATCH/keys"
	await ended 2
	ctl report --user agent
	out_has '^ +1  status 2: echo x >>src/a.c; ls missing$'
	out_has '^ +1  allow = rm$'
	out_has '^ +1  src/a.c$'
	ctl replay --asciicast "$(records start 'select(.columns).id')"
	same "$(jq -c 'if type == "object" then [.width, .height] else .[2] end' "$OUT")" $'[100,30]\n"\\u001b[31mred\\r\\n"'
}
