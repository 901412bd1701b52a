#!/usr/bin/env bats
# The policy's notify program.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/approve

GOT=/var/tmp/notified

# notifier LINE...: sets $NOTIFY to a policy line for a script of this test's own.
notifier() {
	local path=/usr/local/bin/notify-$BATS_TEST_NUMBER
	printf '%s\n' '#!/bin/bash' "$@" >"$path"
	chmod 755 "$path"
	rm -f "$GOT" "$GOT.who"
	install -m 666 /dev/null "$GOT"
	NOTIFY="notify = $path"
}

got() { [[ $(jq -c "select($1)" "$GOT") ]]; }

@test "notify gets each ask, refusal and limit as data, under a user of its own" {
	notifier "echo \"\$(id -un) \$# \$PWD \$(grep Seccomp: /proc/self/status | cut -f 2)\" >$GOT.who" "cat >>$GOT"
	policy 'allow = sleep' 'ask = cat' 'timeout = 2s' "$NOTIFY"
	agent 'sleep 0'
	agent 'rm "$(touch /var/tmp/x)"'
	await got '.event == "refuse" and .command == "rm \"$(touch /var/tmp/x)\"" and .approval'
	same "$(cat "$GOT.who")" "$([[ $WAY == sandbox ]] && echo agent || echo sbsh-notify) 0 / 2"
	agent 'x=rm; $x a; sleep 60'
	await got '.event == "end" and .why == "timeout"'
	hold 'cat notes.txt'
	await got ".event == \"ask\" and .approval == \"$ID\" and .argv == [\"cat\", \"notes.txt\"]"
	person "$ID"
	finish
	gives ready alpha beta gamma
	same "$(jq -r .event "$GOT" | xargs)" 'refuse exec end ask'
}

@test "a slow notify delays no command, and a flood is folded" {
	notifier "until [[ -e $GOT.who ]]; do sleep 0.1; done" "cat >>$GOT"
	policy "$NOTIFY"
	agent 'x=rm; for i in {1..200}; do $x "$i"; done 2>/dev/null; echo done'
	gives 'done'
	same "$(cat "$GOT")" ''
	touch "$GOT.who"
	all_told() { [[ $(jq -s 'map(1 + (.folded // 0)) | add' "$GOT") == 200 ]]; }
	await all_told
	(($(wc -l <"$GOT") <= 12))
}

@test "a broken notify changes no command, and is on record" {
	policy 'allow = ls' 'notify = /usr/local/bin/missing'
	agent 'rm x'
	stopped 126
	agent ls
	gives notes.txt
	logged notify '.reason | contains("status 127")'
}

@test "notify must be absolute and outside the workspace" {
	write_policy 'notify = bin/tell'
	try sbshctl check
	err_has absolute
	ln -sfn "$WORKSPACE" /srv/link
	local path
	for path in "$WORKSPACE/tell" /srv/link/tell; do
		policy "notify = $path"
		agent true
		stopped 125 'lies in the workspace'
	done
}

@test "the manual's recipe posts to a chat webhook" {
	cat >"$SCRATCH/chat.py" <<-'END'
		import http.server, sys
		class Chat(http.server.BaseHTTPRequestHandler):
		    def do_POST(self):
		        with open(sys.argv[1], "ab") as out:
		            out.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
		        self.send_response(200)
		        self.end_headers()
		http.server.HTTPServer(("127.0.0.1", 8099), Chat).serve_forever()
	END
	notifier
	daemon python3 "$SCRATCH/chat.py" "$GOT"
	await is_listening -t src 127.0.0.1:8099
	sed -n '/^#!\/bin\/sh/,/^```/p' "$SOURCE/docs/guides/server.md" | sed '$d' >"${NOTIFY#* = }"
	echo 'url = "http://127.0.0.1:8099/hook"' >/etc/sbsh/chat.curl
	policy 'ask = cat' "$NOTIFY"
	hold 'cat "<!channel> \`id\`"'
	await got ".text | contains(\"sbshctl approve $ID\") and contains(\"&lt;!channel\") and (contains(\"\`id\") | not)"
	stop python3
}
