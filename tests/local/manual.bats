#!/usr/bin/env bats
# The man pages name all that the programs take and write, and their examples load.
load ../harness/assert

# documented PAGE MACRO LEAST: each word on standard input, of which there are at least LEAST, is an
# argument of MACRO in man/PAGE, which may be a glob.
documented() {
	local wanted
	wanted=$(sort -u)
	(($(wc -l <<<"$wanted") >= $3)) || fail "found only: $wanted"
	# shellcheck disable=SC2086
	same "$(grep -vxFf <(grep -hE "^\.(.* )?$2[[:blank:]]" man/$1 | tr -s ' \t,' '\n') <<<"$wanted" | xargs)" ''
}

# rows FILE...: the string that opens each row of the tables there.
rows() { grep -hoP '^\t\{ "\K[^"]+' "$@"; }

# flags FILE...: the long options there, as the macro Fl takes them.
flags() { grep -hoP '"\K[a-z-]+(?=", \w+_argument)|"--\K[a-zA-Z-]+(?=")' "$@" | sed 's/^/-/'; }

@test "every key of the policy has an entry, which shows its default" {
	local key initial
	rows sbsh/policy/keys.c | documented 'sbsh[.-]*' 'It Cm' 50
	grep -hA1 'ruleset_tool_keys\[\] =' sbsh/verdict/*.c | grep -oP '"\K\w+(?=")' | documented sbsh-rules.5 'It Cm' 6
	tr -d '\n' <sbsh/policy/keys.c | grep -oP '\{ "\K\w+"[^{}]*initial = "[^"]+' | sed 's/".*"/ /' >"$SCRATCH/defaults"
	(($(wc -l <"$SCRATCH/defaults") >= 25))
	while read -r key initial; do
		grep -xF ".It Cm $key No = $initial" man/sbsh.conf.5 || fail "$key = $initial"
	done <"$SCRATCH/defaults"
}

@test "every built-in preset and tool set is described" {
	local set
	grep -oP '^\[preset \K\w+' conf/presets.conf | documented sbsh.conf.5 'It Cm' 5
	grep -oP '^\[set \K[\w-]+' conf/tools.conf >"$SCRATCH/sets"
	while read -r set; do
		grep -w "@$set" man/sbsh-rules.5 || fail "@$set"
	done <"$SCRATCH/sets"
}

@test "every flag, subcommand and MCP tool is in its program's page" {
	flags sbsh/launcher/options.c | documented agent-sandbox.1 Fl 15
	flags sbsh/monitor/main.c | documented sbshd.8 Fl 4
	flags sbsh/shell/invocation.c sbsh/diff/main.c | documented sbsh.1 Fl 6
	flags sbsh/ctl/main.c sbsh/ctl/{approve,log,policy,report,session}/*.c sbsh/ctl/image/image.c |
		documented sbshctl.8 Fl 30
	rows sbsh/ctl/main.c | grep -v ^- | documented sbshctl.8 'It Ic' 17
	rows sbsh/diff/main.c sbsh/mcp/tools.c | documented sbsh.1 'It Ic' 9
	grep -oP 'option\(call, "\K\w+' sbsh/pam/module.c | documented pam_sbsh.8 'It Cm' 3
}

@test "every event and field of the log is in sbsh-audit(5)" {
	# These stay in the logger's store of approvals, lie within `protections`, or go to `notify` alone.
	local unrecorded='at|approvers|ground|subject|until|apparmor|folded|shortened'
	local writers=(sbsh/{audit,daemon,handback,logger,pam,session,supervisor})
	{
		rows sbsh/logger/events.c | tr ' ' '\n'
		grep -rhoP 'record_(new|fields)\("\K\w+' sbsh
	} | documented sbsh-audit.5 'It Cm' 20
	{
		grep -rhoP 'record_(set|number|bytes|text|list)\([^,"]+, "\K\w+' "${writers[@]}"
		sed -n '/own_keys\[\] =/,/;/p' sbsh/logger/events.c | grep -oP '"\K[a-z_ ]+(?=")' | xargs -n 1
	} | grep -vxE "$unrecorded" | documented sbsh-audit.5 '(Cm|It)' 60
}

@test "the example policies load" {
	local examples example
	awk -v to="$SCRATCH" '/^\.Ed/ { file = "" } file { print >file } /^\.Bd/ { file = to "/" ++n ".example" }' man/*
	mapfile -t examples < <(grep -l '^\[' "$SCRATCH"/*.example)
	((${#examples[@]} >= 3))
	for example in "${examples[@]}"; do
		try "$BUILD/bin/sbshctl" check --config "$example"
		status_is 0
	done
}

@test "every page is referred to, and refers only to pages of sbsh that exist" {
	same "$(grep -hoP '^\.Xr \K\S*(sbsh|agent-sandbox)\S* \d' man/* | tr ' ' . | sort -u)" "$(cd man && printf '%s\n' * | sort)"
}
