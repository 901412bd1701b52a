#!/usr/bin/env bats
# Tokens, private keys and wrapped secrets are in no record, and the caller's streams stay as they are.
load ../harness/lib
load ../harness/network

setup_file() { start_service; }

setup() {
	reset_network
	RANDOM_PART=$(openssl rand -hex 18)
	TOKEN=ghp_$RANDOM_PART
}

# in_no_log FILE_OF_TEXTS, once syslog has the command's end.
in_no_log() {
	local file
	for file in "$SYSLOG" /var/log/syslog; do
		await grep -q "\"end\".*$(records end .id | tail -n 1)" "$file"
	done
	not grep -aFf "$1" "$LOG" "$SYSLOG" /var/log/syslog
}

recorded() { new_lines | jq -j "select(.event == \"$1\") | .data"; }

@test "a token is masked in the line, arguments, input, output, URL and bodies" {
	network api.test
	echo "{\"access_token\": \"$RANDOM_PART\", \"expires_in\": 60}" >"$SERVICE/files/login"
	agent "cat; /bin/echo $TOKEN >&2; curl -s 'https://api.test/files/login?t=$TOKEN'
		curl -so /dev/null -d $TOKEN https://api.test/hello" <<<"in $TOKEN"
	gives "in $TOKEN" "$(<"$SERVICE/files/login")"
	err_is "$TOKEN"
	logged http '.response_body | test("^{\"access_token\": \"[*]{36}\", \"expires_in\": 60}")'
	logged exec '.argv[1] == "ghp_" + "*" * 36'
	same "$(recorded input)" "in ghp_$(repeat '*' 36)"
	agent "echo $TOKEN (; $TOKEN"
	logged refuse
	in_no_log <(echo "${RANDOM_PART:0:12}")
}

@test "a token is masked across records, and across the end of what is captured" {
	policy 'allow = *' 'capture = 64'
	put token "$TOKEN"
	spawn 'echo ready; head -c 20 token; read -r; tail -c +21 token; cat token' < <(
		await has_record output '.data | contains("ghp")' >&2
		echo
	)
	finish
	gives ready "$TOKEN" "$TOKEN"
	same "$(recorded output)" "ready"$'\n'"ghp_$(repeat '*' 36)"$'\n'"ghp_$(repeat '*' 13)"
}

@test "private keys are masked, and a command between their markers is not" {
	policy 'allow = *'
	{
		openssl genpkey -quiet -algorithm RSA
		openssl ecparam -genkey -noout -name prime256v1
		cat /root/.ssh/id_ed25519
	} >"$SCRATCH/keys"
	agent "cat; cat <<'END'"$'\n'"$(<"$SCRATCH/keys")"$'\nEND' <"$SCRATCH/keys"
	cat "$SCRATCH"/{keys,keys} | cmp - "$OUT"
	in_no_log <(grep -E '^[^-]{12}' "$SCRATCH/keys")
	local line=$': -----BEGIN PRIVATE KEY-----\n/usr/bin/id\nwhoami\n: -----END PRIVATE KEY-----'
	mark_log
	agent "$line"
	same "$(records start .command)" "$line"
}

@test "a secret that its host sends as MIME base64 reaches neither the agent nor the log" {
	KEY=$(openssl rand -hex 54)
	write_key
	with_secret api.test 'hosts = api.test'
	printf 'key=%s.' "$KEY" | base64 | sed 's/$/\r/' >"$SERVICE/files/mime"
	agent 'curl -s https://api.test/files/mime | base64 -di | cut -c 6-111; echo "${API_KEY:1:106}"'
	same "$(uniq "$OUT" | wc -l)" 1
	out_lacks "${KEY:10:12}"
	in_no_log <(cut -c 9-24 "$SERVICE/files/mime" | tr -d '\r' | grep .)
}

@test "under pass = env, base64 of any width and alignment is masked in the log" {
	KEY=$(openssl rand -hex 54)
	write_key
	with_secret api.test 'pass = env'
	agent 'for n in 1 2 3; do printf "%${n}s$API_KEY" "" | base64 -w $((n * 19 + 19)); done'
	same "$(base64 -d "$OUT" | grep -oF "$KEY" | wc -l)" 3
	in_no_log <(cut -c 9-24 "$OUT" | grep -E '.{16}')
}
