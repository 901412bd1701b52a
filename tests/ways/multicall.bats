#!/usr/bin/env bats
# Files that act as several programs, and go by the path that they are run by.
# shellcheck disable=SC2016
load ../harness/lib

# In the workspace, which both backends show.
setup() {
	reset_host
	BIN=$WORKSPACE/bin
	mkdir "$BIN"
	install "$PROBES/multicall" "$BIN/coreutils"
	ln "$BIN/coreutils" "$BIN/look"
	ln "$BIN/coreutils" "$BIN/wipe"
	ln -s coreutils "$BIN/erase"
	ON_PATH="env = PATH=$BIN:/usr/bin:/bin"
}

@test "a denied program does not run under another's argv[0]" {
	policy 'allow = *' 'deny = wipe, erase' "$ON_PATH"
	agent look
	gives 'as look'
	local name
	for name in wipe erase; do
		unconfined "x=$BIN/$name; (exec -a look \$x f)"
		gives "as $name"
		agent "(exec -a look $BIN/$name f)"
		stopped 126 "denied by the rule: $name"
		agent "x=$BIN/$name; (exec -a look \$x f)"
		stopped 126 "denied by the rule: $name"
		logged exec ".argv == [\"$BIN/$name\", \"f\"] and .allowed == false"
	done
}

@test "an allowed program's argv[0] or file starts no other" {
	policy "allow = look, ln, $PROBES/launch" "$ON_PATH"
	local line
	for line in 'x=bin/wipe; (exec -a look $x)' 'x=bin/erase; (exec -a look $x)' \
		'ln -sf "$PWD/bin/look" /tmp/wipe; (exec -a look /tmp/wipe)'; do
		unconfined "$line"
		out_has '^as (wipe|erase)$'
		agent "$line"
		stopped 126
	done
}

@test "the record names the program that ran" {
	policy 'allow = *' "$ON_PATH"
	agent '(exec -a look bin/erase f)'
	gives 'as erase'
	logged exec '.allowed and (.argv[0] | endswith("/erase")) and .argv[1] == "f"'
}

@test "as a script's interpreter it does not take the name of a link to the script" {
	put script "#!$BIN/look"
	chmod +x "$WORKSPACE/script"
	policy 'allow = *' 'deny = wipe' "$ON_PATH"
	unconfined 'ln -sf "$PWD/script" /tmp/xwipe; /tmp/xwipe'
	gives 'as xwipe'
	agent 'ln -sf "$PWD/script" /tmp/xwipe; /tmp/xwipe'
	gives 'as look'
}

@test "run by a descriptor, a hard link is judged by its own name too" {
	policy 'allow = *' 'deny = wipe' "$ON_PATH"
	agent '(exec 3<bin/look; exec -a look /proc/self/fd/3)'
	gives 'as look'
	agent '(exec 3<bin/wipe; exec -a look /proc/self/fd/3)'
	stopped 126 'denied by the rule: wipe'
}
