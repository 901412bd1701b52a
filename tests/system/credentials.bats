#!/usr/bin/env bats
# What sbshctl doctor says of the credentials in an account's sight.
load ../harness/lib

@test "the doctor lists the credentials in sight, and its lines hide them" {
	local lines
	put .env.production A=1
	put .env.example A=
	put 'config/my db, [1].yml' 'password: "hunter2hunter2"'
	put config/plain.yml 'password: ${PASSWORD}'
	put deploy.py "key = 'ghp_$(repeat aB3 12)'"
	put tests/key.pem "$(openssl genpkey -algorithm ed25519)"
	install -m 600 "$WORKSPACE/config/my db, [1].yml" "$WORKSPACE/unreadable.yml"
	as agent git -C "$WORKSPACE" init -q
	as agent git -C "$WORKSPACE" add tests
	try sbshctl doctor agent
	same "$(grep -cE '^warn +credentials' "$OUT")" 3
	out_has "^warn +credentials +$WORKSPACE/tests/key.pem"
	mapfile -t lines < <(sed -n 's/^ *fix: *\(hide = \)/[user agent]\n\1/p' "$OUT")
	policy 'allow = @default' "${lines[@]}"
	agent 'find config tests deploy.py -type f'
	out_is config/plain.yml
	try sbshctl doctor agent
	out_has '^ok +credentials +nothing in sight'
	out_has '^ok +credentials +hidden by default, .*: \.env\.production$'
}
