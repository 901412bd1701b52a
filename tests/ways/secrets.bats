#!/usr/bin/env bats
# Keys that the agent uses and never sees.
# shellcheck disable=SC2016,SC2030,SC2031
load ../harness/lib
load ../harness/network

setup_file() { start_service; }
setup() { reset_network; }

@test "the container has a placeholder of the key's shape, and the service gets the key" {
	with_secret api.test 'hosts = api.test' 'header = X-Token'
	agent 'echo "$API_KEY"; get() { curl -so /dev/null "$@" https://api.test; }
		get -H "x-api-key: $API_KEY"; get -H "Authorization: Bearer $API_KEY"; get -H "X-Token: $API_KEY"
		get -u "me:$API_KEY"'
	out_has "^sk-ant-api03-[A-Za-z0-9]{$((${#KEY} - 13))}\$"
	same "$(served '.headers | .["x-api-key"] // .authorization // .["x-token"]')" \
		"$KEY"$'\n'"Bearer $KEY"$'\n'"$KEY"$'\n'"Basic $(printf me:%s "$KEY" | base64 -w0)"
	same "$(records http .secrets | xargs)" 'api api api api'
	key_is_nowhere
}

@test "a placeholder stays one in another header, a URL or a body, and for another host" {
	with_secret 'api.test, other.test' 'hosts = api.test'
	agent 'curl -s -H "User-Agent: $API_KEY" -d "$API_KEY" "https://api.test/sum?$API_KEY" | cmp - <(printf %s "$API_KEY" | sha256sum) &&
		curl -s -H "X-Api-Key: $API_KEY" https://other.test'
	gives hello
	same "$(served | grep -c sk-ant-api03-)" 2
	key_is_nowhere "$SERVICE/requests.jsonl"
}

@test "a placeholder stays one on the way to another secret's host" {
	cp -p "$KEY_FILE" "$KEY_FILE-2"
	echo another-value >"$KEY_FILE-2"
	network 'api.test, other.test' 'secrets = api, other' \
		'[secret api]' "file = $KEY_FILE" 'env = API_KEY' 'hosts = api.test' \
		'[secret other]' "file = $KEY_FILE-2" 'env = OTHER_KEY' 'hosts = other.test'
	agent 'curl -s -H "X-Api-Key: $API_KEY" -H "Authorization: $OTHER_KEY" https://other.test'
	gives hello
	same "$(served .headers.authorization)" another-value
	key_is_nowhere "$SERVICE/requests.jsonl"
}

@test "a key that the service echoes is taken out: in pieces, in headers, in base64" {
	with_secret api.test 'hosts = api.test'
	unconfined "curl -s --cacert $ROOTS -H 'X-Api-Key: $KEY' https://api.test/echo"
	out_has "^$KEY"
	agent 'curl -si -H "X-Api-Key: $API_KEY" https://api.test/echo >/tmp/reply; cat /tmp/reply
		grep -a ^a2V5 /tmp/reply | base64 -d; grep -c "$API_KEY" /tmp/reply >&2'
	err_is 3
	out_has 'key=sk-ant-api03-'
	key_is_nowhere
}

@test "compression hides no echoed key" {
	with_secret api.test 'hosts = api.test'
	agent 'curl -s --compressed -H "X-Api-Key: $API_KEY" https://api.test/gzip{,/always}'
	out_has '^packed sk-ant-api03-'
	out_has '^sbsh: failed: .*compressed its response unasked'
	key_is_nowhere
}

@test "no variable, file or process of the container has the key" {
	KEY_FILE=$WORKSPACE/key
	[[ $WAY == sandbox ]] || chown root "$WORKSPACE"
	write_key
	with_secret api.test 'hosts = api.test'
	agent 'env; cat /proc/*/environ /proc/*/cmdline key; grep -ras sk-ant- . /etc /run /tmp; ls'
	out_has 'API_KEY=sk-ant-'
	out_lacks '^key$'
	err_has 'key: No such file'
	key_is_nowhere
}

@test "pass = env hands over the key, and the log still lacks it" {
	with_secret api.test 'pass = env'
	agent 'printf %s "${API_KEY:0:20}"; sleep 0.4; echo "${API_KEY:20}"; /bin/true "$API_KEY"
		curl -s --compressed -H "X-Api-Key: $API_KEY" -d "$API_KEY" "https://api.test/gzip?$API_KEY"'
	gives "$KEY" "packed $KEY"
	agent "echo $KEY; no-such-word-$KEY"
	agent "echo $KEY ("
	logged http '(.url, .request_body, .response_body) | test("[*]{50}")'
	logged exec '.argv[1] // "" | test("^[*]+$")'
	: >"$OUT" 2>"$ERR"
	key_is_nowhere
}

@test "a key that the command is given is not in the memory of the monitor or the session" {
	only su 'one way shows it, and agent-sandbox has no monitor'
	holds_key() {
		python3 - "$(pgrep -x "$1")" "$KEY" <<-'END'
			import contextlib, sys
			memory = open(f"/proc/{sys.argv[1]}/mem", "rb", buffering=0)
			for line in open(f"/proc/{sys.argv[1]}/maps"):
			    start, end = (int(word, 16) for word in line.split()[0].split("-"))
			    if end - start > 1 << 26:  # A sanitiser's shadow, or space that is only reserved.
			        continue
			    with contextlib.suppress(OSError, OverflowError, ValueError):
			        memory.seek(start)
			        if sys.argv[2].encode() in memory.read(end - start):
			            print("yes")
			            break
			else:
			    print("no")
		END
	}
	network api.test 'writes = keep' 'secrets = api' '[secret api]' "file = $KEY_FILE" 'env = API_KEY' 'pass = env'
	spawn 'echo ready; sleep 600'
	same "$(holds_key sbsh-runner) $(holds_key sbsh-monitor) $(holds_key sbsh-session)" 'yes no no'
}

@test "a key that lies across the end of what is captured leaves no part in the log" {
	network api.test 'capture = 40' 'secrets = api' '[secret api]' "file = $KEY_FILE" 'env = API_KEY' 'pass = env'
	agent 'echo "12345$API_KEY"; curl -so /dev/null -d "12345$API_KEY" https://api.test'
	logged http '.request_body | test("^12345[*]{35}$")'
	: >"$OUT"
	key_is_nowhere
}

@test "a secret file that others can read, or that has another name, is refused" {
	with_secret api.test 'hosts = api.test'
	chmod 640 "$KEY_FILE"
	agent 'echo ran'
	stopped 125 "others can read or change the secret file $KEY_FILE; chmod 600"
	chmod 600 "$KEY_FILE"
	ln "$KEY_FILE" "$KEY_FILE.link"
	agent 'echo ran'
	stopped 125 'has another name'
	rm "$KEY_FILE" "$KEY_FILE.link"
	agent 'echo ran'
	stopped 125 "cannot read the secret file $KEY_FILE"
}

@test "from_env serves agent-sandbox, and no variable of the caller's brings the key in" {
	network api.test 'env = MY_*' 'secrets = api' '[secret api]' 'from_env = MY_KEY' 'env = API_KEY' 'hosts = api.test'
	MY_KEY=$KEY MY_COPY="x $KEY" agent 'env; curl -s -H "X-Api-Key: $API_KEY" https://api.test'
	if [[ $WAY != sandbox ]]; then
		stopped 125 'give \[secret api\] a file'
		return
	fi
	out_has '^MY_COPY=x sk-ant-'
	same "$(served '.headers["x-api-key"]')" "$KEY"
	key_is_nowhere
	agent 'echo ran'
	stopped 125 'MY_KEY, which is not set'
}
