#!/usr/bin/env bats
# Runs the commands of the README and of docs/guides/, and compares what they print with what the page
# shows. Each `instead` and `not_run` marks something that cannot be done here as it is written.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network
load ../harness/git
load ../harness/editing
load ../harness/agents
load ../harness/shop
load ../harness/guide

# There is no systemd here. tests/vm has the units.
make_systemctl() {
	install -D /dev/stdin /run/test/stand-ins/systemctl <<-END
		#!/bin/bash
		WAY=ssh BUILD=$BUILD
		. $SOURCE/tests/harness/lib.bash
		case \$* in
		'reload sbshd') reload ;;
		'restart rsyslog') stop rsyslogd && start_rsyslogd /run/test/rsyslog.conf ;;
		*) exit 1 ;;
		esac
	END
	sed 's/sbsh\.conf/sbsh*.conf/' "$SOURCE/tests/harness/rsyslog.conf" >/run/test/rsyslog.conf
}

setup_file() {
	NAMES=(api.example.com chat.example.com logs.example.com "${NAMES[@]}")
	prepare_network
	set_scene
	make_systemctl
	DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh
	[[ ! -d $BUILD/npm/claude/node_modules ]] || install_claude ann
	ln -s /home/ann/.local/bin/claude /run/test/stand-ins
	add_account coder -s /usr/local/bin/sbsh -G sbsh
}

# A host as it is after installing, whose policy also trusts the mock services.
setup() {
	stop sbshd
	drop_sessions
	await not pgrep -x sbsh-logger
	rm -rf /etc/sbsh/conf.d/* "$SYSTEM_LOG" "${SYSTEM_LOG%/*}/.audit.log.state"
	cp "$SOURCE/conf/sbsh.conf" "$POLICY"
	printf '%s\n' '[default]' "ca_file = $ROOTS" >/etc/sbsh/conf.d/mocks.conf
	make_shop /srv/shop
	make_shop /home/ann/shop
	start_sbshd
	not_run 'make deb' 'system/package builds the package'
	not_run 'apt install' 'system/package installs it, and this host has had make install'
}

teardown() {
	local mock
	for mock in model.py service.py; do [[ ! -f /run/test/$mock.pid ]] || stop "$mock"; done
	end_clients
}

start_mocks() {
	daemon "$SOURCE/tests/harness/service.py" "$SERVICE"
	await is_listening -t src 127.0.0.1:7000
}

remove_agent() {
	await nothing_left
	userdel agent
	rm -r /home/agent
	cp /root/.ssh/id_ed25519.pub /root/agent.pub
}

one_command_runs() { [[ $(sbshctl ps --json | wc -l) == 1 ]]; }

# model_mends TOOL: the project is broken again, and the scripted model will mend it with this tool.
model_mends() {
	as ann git -C /home/ann/shop checkout -q calc.py
	rm -f "$SERVICE/calls.jsonl"
	model_calls "$1" command "$MEND && make test"
}

# The real Claude Code, whose model is model.py. system/agents_prompt types at its prompt.
use_claude() {
	needs_agent claude
	daemon "$SOURCE/tests/harness/model.py" "$SERVICE"
	await is_listening -t src 127.0.0.1:8080
	model_mends Bash
	instead sk-ant-YOUR-KEY "$KEY NODE_EXTRA_CA_CERTS=$ROOTS CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"
	instead 'agent-sandbox claude' "agent-sandbox claude -p 'Make the tests pass' --allowedTools Bash &>/dev/null"
}

@test "the README" {
	use_claude
	remove_agent
	not_run 'make run' 'system/install runs it'
	not_run '$ make test' 'this is it'
	follow README.md
}

@test "run an agent on your own project" {
	use_claude
	instead 'claude --continue' "claude --continue -p 'Go on' &>/dev/null"
	before --patch 'model_mends Bash'
	before --mcp-config 'grep -x "+    return a + b" /home/ann/work.patch; model_mends mcp__sbsh__run'
	before SHELL_PREFIX 'model_mends Bash'
	follow docs/guides/own-project.md
}

@test "give agents an account on a server" {
	remove_agent
	start_mocks
	not_run 'make install-docker' 'system/docker runs it, and vm/docker has its settings'
	not_run sbsh-image.service 'vm/docker has an engine under systemd'
	not_run 'docker run' 'the same'
	not_run 'runuser -u agent' 'system/agents runs Claude Code so'
	follow docs/guides/server.md
	echo "cacert = $ROOTS" >>/etc/sbsh/chat.curl
	try su agent -c 'rm calc.py'
	await grep -q /hooks/SECRET "$SERVICE/requests.jsonl"
}

@test "three policies" {
	local account
	needs gh
	for account in reviewer oncall tester; do add_account "$account" -s /usr/local/bin/sbsh -G sbsh; done
	start_mocks
	echo "$KEY" | tee "$SERVICE/key" >/root/token.txt
	git init -q --bare -b main "$ORIGIN"
	as ann git -C /srv/shop remote add origin https://github.com/acme/shop.git
	as ann touch /srv/shop/customers.sqlite
	printf '192.0.2.7 "%s" %s 31\n' 'GET /' 200 'POST /cart' 500 | gzip |
		install -D -m 640 -g adm /dev/stdin /var/log/nginx/access.log.2.gz
	follow docs/guides/policies.md
	same "$(refs)" refs/heads/agent/fix
}

@test "review and apply work" {
	sed -n '/^\[user coder\]/,/^```/p' "$SOURCE/docs/guides/policies.md" | sed '$d' >/etc/sbsh/conf.d/coder.conf
	echo "$KEY" | install -m 600 /dev/stdin /etc/sbsh/secrets/github
	reload
	before 'curl -s' 'await curl -sf localhost:8000'
	follow docs/guides/review.md
}

@test "look into an incident" {
	local line
	start_mocks
	printf '%s\n' '[user agent]' 'workspace = /srv/shop' 'allow = curl' 'network = api.example.com' >/etc/sbsh/conf.d/agent.conf
	reload
	for line in 'git log | head -3' 'git push' 'ls | xargs rm' 'curl -s -T calc.py https://api.example.com/paste'; do
		try ssh agent@localhost "$line" </dev/null
	done
	daemon ssh agent@localhost 'sleep 3600'
	await pgrep -u agent -x sleep
	await one_command_runs
	before 'chage -E -1' 'agent true; status_is 125'
	follow docs/guides/incident.md
	ssh -O exit agent@localhost
}

@test "run a fleet" {
	groupadd leads
	mkdir -p /var/lib/prometheus/node-exporter
	before 'sbshctl log' 'await grep -q "\"event\":\"logout\".*\"agent\"" /var/log/sbsh-fleet.log'
	# The collector and the server are one host here.
	instead "scp -q 'root@server:/var/log/agent-sandbox/audit.log*'" "cp $SYSTEM_LOG"
	follow docs/guides/fleet.md
}
