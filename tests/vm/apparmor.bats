#!/usr/bin/env bats
# The namespace backend and sbshd under enforcing profiles. Each test also asserts that AppArmor
# denied nothing but what the test names.
load ../harness/lib
load ../harness/parking
load ../harness/image
load ../harness/network

PROFILES=/etc/apparmor.d

setup() {
	reset_host 'allow = *' 'apparmor = required'
	forget_denials
}

teardown() {
	[[ -z ${changed-} ]] || apparmor_parser -r -W "$PROFILES/$changed"
	end_clients
	no_denials
}

without_profile() {
	changed=$1
	apparmor_parser --remove "$PROFILES/$1"
}

label_of() { cat "/proc/$1/attr/apparmor/current"; }

@test "every process of a command is under its profile, on the record" {
	spawn 'echo ready; exec sleep 600'
	same "$(label_of "$(pid_of sbshd)")" 'sbshd (enforce)'
	same "$(label_of "$(pgrep -nx sbsh-supervisor)")" 'sbshd (enforce)'
	same "$(label_of "$(pgrep -nx sbsh-runner)")" 'sbshd//runner (enforce)'
	local init
	init=$(pgrep -P "$(pgrep -nx sbsh-runner)")
	same "$(label_of "$init")" 'sbsh-container (enforce)'
	same "$(label_of "$(pgrep -P "$init")")" 'sbsh-container (enforce)'
	same "$(grep -cE '^(NoNewPrivs:\s1|Cap(Inh|Prm|Eff|Bnd|Amb):\s0+)$' "/proc/$init/status")" 6
	logged start '.protections.apparmor == "sbsh-container (enforce)"'
}

@test "a parked container and its bash are under the profile too" {
	park
	same "$(label_of "$(spare)")" 'sbsh-container (enforce)'
	agent 'cat notes.txt'
	gives alpha beta gamma
	ran_parked
}

@test "ordinary work meets no denial, whichever way it comes" {
	as agent env -C "$WORKSPACE" sh -c 'git init -q && git add . && git -c user.name=T -c user.email=t@localhost commit -qm First'
	put .env secret
	for way in ssh su sandbox; do
		WAY=$way agent 'git log --format=%s; ls .env; sort -r notes.txt >/tmp/a; xargs </tmp/a; whoami
			sleep 600 & ps -o comm= -p $!; kill $!; ss -l >/dev/null; cat'  <<<input
		out_has '^First$'
		out_has '^gamma beta alpha$'
		out_has '^input$'
		err_has '.env.: No such file'
	done
	try ssh -tt agent@localhost tty
	out_has '^/dev/pts/'
}

@test "an SSH key logs in and signs with no denial" {
	rm -f /etc/sbsh/deploy
	ssh-keygen -q -t ed25519 -N '' -f /etc/sbsh/deploy
	cat /etc/sbsh/deploy.pub >>/home/other/.ssh/authorized_keys
	echo "localhost $(</etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts
	policy 'allow = *' 'apparmor = required' 'network = tunnel localhost:22' 'secrets = deploy' \
		'[secret deploy]' 'file = /etc/sbsh/deploy' 'pass = ssh-agent' 'hosts = localhost'
	agent 'ssh -o KexAlgorithms=curve25519-sha256 other@localhost echo in && cd /tmp && git init -q &&
		git -c user.name=T -c user.email=t@localhost commit -qS --allow-empty -m signed'
	gives in
	same "$(records sign .purpose | xargs)" 'login git'
	await not pgrep -x ssh-agent
}

@test "the gate, a script on standard input and PAM meet no denial" {
	policy 'allow = @default'
	echo 'session required pam_sbsh.so recorder=/usr/local/libexec/sbsh/sbsh-record' >>/etc/pam.d/su-l
	try su - agent <<<$'cd /usr\nx=rm\npwd\n$x notes.txt'
	sed -i /pam_sbsh/d /etc/pam.d/su-l
	status_is 126
	out_is /usr
	err_has '^sbsh: refused: rm'
	logged login '.service == "su-l"'
}

@test "the proxy carries a secret over TLS, under its own user and profile" {
	prepare_network
	write_key
	printf 'HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nknown\n' >"$SCRATCH/answer"
	echo "grep -qm 1 -e $KEY && cat $SCRATCH/answer" >"$SCRATCH/serve"
	daemon socat "OPENSSL-LISTEN:443,bind=127.0.0.1,reuseaddr,verify=0,cert=$SERVICE/server.pem" \
		"EXEC:sh $SCRATCH/serve"
	await is_listening -t src 127.0.0.1:443
	with_secret api.test 'hosts = api.test'
	spawn 'curl -sS -H "X-Api-Key: $API_KEY" https://api.test; curl -s api.test:81; echo ready; exec sleep 600'
	out_is known ready
	logged connect '.port == 81 and .allowed == false'
	same "$(label_of "$(pgrep -u sbsh-proxy)")" 'sbshd//proxy (enforce)'
}

@test "an imported image meets no denial" {
	make_root "$SCRATCH/root" bash
	tar -c -C "$SCRATCH/root" . | sbshctl image import small -
	policy 'allow = *' 'apparmor = required' 'image = small'
	agent 'echo /usr/bin/*'
	sbshctl image remove small
	gives /usr/bin/bash
}

@test "only AppArmor keeps the kernel's symbols from a command" {
	local line='head -n 1 /proc/kallsyms'
	agent "$line"
	err_has 'Permission denied'
	denied 'profile="sbsh-container" name="/proc/kallsyms"'
	policy 'allow = *'
	without_profile sbsh-container
	WAY=sandbox agent "$line"
	status_is 0
	out_has '^0+ '
	same "$(grep '"start"' ~agent/.local/state/agent-sandbox/audit.log | tail -n 1 |
		jq -r .protections.apparmor)" none
}

@test "required refuses a profile that only complains, or is not loaded" {
	changed=sbsh-container
	apparmor_parser --replace --skip-cache --complain "$PROFILES/sbsh-container"
	agent ls
	stopped 125 'apparmor = required' complain
	same "$(records start)" ''
	without_profile sbsh-container
	for way in ssh sandbox; do
		WAY=$way agent ls
		stopped 125 'sbsh-container is required, but not loaded' apparmor_parser
	done
}

@test "sbshd's profile lets root write its log, and no other file" {
	try aa-exec -p sbshd bash -c "echo >>$SYSTEM_LOG.probe; echo >>/etc/probe; /usr/bin/true"
	rm "$SYSTEM_LOG.probe"
	[[ ! -e /etc/probe ]]
	err_has '/etc/probe: Permission denied'
	err_has '/usr/bin/true: Permission denied'
	forget_denials
}

@test "agent-sandbox gets the profile that Ubuntu asks for" {
	WAY=sandbox spawn 'echo ready; exec sleep 600'
	same "$(label_of "$CLIENT")" 'agent-sandbox (unconfined)'
}
