#!/usr/bin/env bats
# sbshctl explain --json, which programs read.
# shellcheck disable=SC2016
load ../harness/assert

CONF=$SCRATCH/sbsh.conf

setup() { printf '%s\n' '[default]' 'allow = @shell, ls, git log *' 'deny = rm' >"$CONF"; }
explain() { try "$BUILD/bin/sbshctl" explain --config "$CONF" --user root --json "$1"; }
field() { jq -c "$1" "$OUT"; }

@test "programs has each literal first word once, and nested those within strings" {
	explain 'ls | ls; cd /; f() { git log; }; $x; sh -c "echo a"'
	status_is 0
	same "$(field '[.valid, .allowed, .dynamic, .status]')" '[true,true,true,0]'
	same "$(field '[.programs, .nested]')" '[["cd","git","ls","sh"],["echo"]]'
}

@test "a refusal names its rule and the rule's line" {
	explain 'ls && rm x'
	status_is 126
	same "$(field '[.valid, .allowed, .dynamic, .status]')" '[true,false,false,126]'
	same "$(field '.commands[1] | [.command, .rule, .file, .line]')" "[\"rm x\",\"rm\",\"$CONF\",3]"
}

@test "bad syntax, and bytes that are not UTF-8, still give JSON" {
	explain 'ls |'
	status_is 2
	same "$(field '[.valid, .allowed]')" '[false,false]'
	explain $'a\xff'
	status_is 126
	same "$(field .programs)" '["a\\xff"]'
}
