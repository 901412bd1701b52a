#!/usr/bin/env bats
# SSH keys that sign and log in from outside the container.
# shellcheck disable=SC2016
load ../harness/lib

DEPLOY=/etc/sbsh/secrets/deploy
KNOWN=/etc/ssh/ssh_known_hosts
SSH='ssh -o BatchMode=yes -o KexAlgorithms=curve25519-sha256'

# git.test is the host's own sshd. elsewhere.test:2222 is a second one, with another key, for
# which it also offers a certificate.
setup_file() {
	echo '127.0.0.1 git.test elsewhere.test' >>/etc/hosts
	ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/elsewhere
	ln -s /usr/sbin/sshd /run/test/sshd-elsewhere
	ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/authority
	ssh-keygen -q -s /etc/ssh/authority -h -I host -n elsewhere.test /etc/ssh/elsewhere.pub
	daemon /run/test/sshd-elsewhere -D -p 2222 -h /etc/ssh/elsewhere -c /etc/ssh/elsewhere-cert.pub -o PidFile=none
	await is_listening -t src 127.0.0.1:2222
	as other git init -q /home/other/shop
	as other git -C /home/other/shop -c user.name=A -c user.email=a@test commit -q --allow-empty -m first
}

setup() {
	reset_host
	make_key "$DEPLOY" -t ed25519
	cp "$DEPLOY.pub" /home/other/.ssh/authorized_keys
	printf '%s\n' "git.test $(</etc/ssh/ssh_host_ed25519_key.pub)" "[elsewhere.test]:2222 $(</etc/ssh/elsewhere.pub)" \
		"unrelated.test $(</etc/ssh/elsewhere.pub)" >"$KNOWN"
	rm -f /home/agent/.ssh/known_hosts
	with_key 'hosts = git.test'
}

make_key() {
	mkdir -p "${1%/*}"
	rm -f "$1"
	ssh-keygen -q -N '' -f "$@"
	[[ $WAY != sandbox ]] || chown agent "$1"
}

with_key() {
	policy 'allow = @default, @git, ssh, ssh-add, ssh-keygen' 'secrets = deploy' \
		'env = EMAIL=a@test, GIT_AUTHOR_NAME=A, GIT_COMMITTER_NAME=A' \
		"network = ${TUNNELS-tunnel git.test:22, tunnel elsewhere.test:2222}" \
		'[secret deploy]' "file = $DEPLOY" 'pass = ssh-agent' "$@"
}

# is_signed_by KEY: standard output is a commit that this key has signed.
is_signed_by() {
	git init -q "$SCRATCH/check"
	echo "a@test $(<"$1.pub")" >"$SCRATCH/signers"
	git -C "$SCRATCH/check" -c gpg.ssh.allowedSignersFile="$SCRATCH/signers" \
		verify-commit "$(git -C "$SCRATCH/check" hash-object -wt commit "$OUT")"
}

COMMIT='cd /tmp && git init -q && git commit -qS --allow-empty -m signed && git cat-file commit HEAD'

@test "git fetches with the key, which is nowhere inside, and the login is recorded" {
	agent "cd /tmp && git clone -q other@git.test:shop && git -C shop log --format=%s
		cat $DEPLOY; grep -rs 'PRIVATE KEY-' /run /etc /proc/self/environ; cut -d ' ' -f 1 $KNOWN"
	gives first git.test '[elsewhere.test]:2222'
	logged sign '.purpose == "login" and .allowed and .secret == "deploy" and .destination == "other@git.test"'
	not grep -F "$(sed -n 4p "$DEPLOY")" "$LOG" "$SYSLOG"
	await nothing_left
	not pgrep -x 'ssh-agent|sbsh-ssh-keys'
	not compgen -G '/tmp/sbsh-ssh-*'
}

@test "a commit is signed with no setting, and the key needs no host or network for that" {
	TUNNELS='' with_key
	agent "$COMMIT"
	status_is 0
	is_signed_by "$DEPLOY"
	logged sign ".purpose == \"git\" and .allowed and .secret == \"deploy\" and
		.digest == \"$(sed '/^gpgsig/,/END SSH/d' "$OUT" | sha512sum | cut -d ' ' -f 1)\""
}

@test "the key logs in to none but its own hosts" {
	local line="$SSH -o StrictHostKeyChecking=no -p 2222 other@elsewhere.test echo in"
	agent "$line"
	status_is 255
	err_has 'refused: no SSH key has the host .elsewhere.test.:2222 '
	not has_record sign .allowed
	with_key
	agent "$SSH -o StrictHostKeyChecking=no other@git.test echo in"
	status_is 255
	with_key 'hosts = git.test, elsewhere.test:2222'
	agent "$line"
	gives in
	logged sign '.destination == "other@[elsewhere.test]:2222"'
}

@test "nothing else is signed, and the agent cannot be changed" {
	local line='cd $(mktemp -d) && ssh-add -L >key.pub && ssh-keygen -q -t ed25519 -N "" -f own
		ssh-keygen -qY sign -n file -f key.pub <key.pub >/dev/null; echo $?
		ssh-keygen -qUs key.pub -I forged own.pub; echo $?
		ssh-add -q own; echo $?; ssh-add -qD; echo $?; ssh-add -L | grep -c ^ssh'
	agent "$line"
	out_is 255 255 1 1 1
	same "$(records sign '[.purpose, .allowed]' | uniq)" '["other",false]'
	same "$(records sign .reason | grep -c 'signs only logins')" 2
	logged sign '.reason == "keys cannot be added, removed or locked"'
	try ssh-agent bash -c "ssh-add -q $DEPLOY; $line"
	out_is 0 0 0 0 0
}

@test "a login cannot be signed for a host that was never bound" {
	only su "the proxy is the same for every way"
	policy 'allow = *' 'secrets = deploy' 'network = tunnel git.test:22' \
		'[secret deploy]' "file = $DEPLOY" 'pass = ssh-agent' 'hosts = git.test'
	[[ $BACKEND != docker ]] || skip "not for this way: the image has no Python"
	put login.py 'import paramiko' 'client = paramiko.SSHClient()' \
		'client.set_missing_host_key_policy(paramiko.AutoAddPolicy())' \
		'client.connect("git.test", username="other", look_for_keys=False)'
	agent '/usr/bin/python3 login.py'
	status_is 1
	logged sign '.purpose == "login" and .allowed == false'
	try ssh-agent bash -c "ssh-add -q $DEPLOY; /usr/bin/python3 $WORKSPACE/login.py"
	status_is 0
}

@test "the agent is not forwarded" {
	agent "$SSH -A other@git.test ssh-add -L"
	out_lacks ssh-ed25519
	err_has 'SSH keys are not forwarded'
	logged sign '.reason == "SSH keys are not forwarded"'
}

@test "hosts are found in the account's hashed known_hosts, and one that is missing is named" {
	mv "$KNOWN" "$SCRATCH/known"
	agent "$SSH -o StrictHostKeyChecking=no other@git.test echo in"
	status_is 255
	err_has 'no SSH key logs in to git.test until .*known_hosts has it'
	ssh-keygen -qHf "$SCRATCH/known"
	install -o agent -m 600 "$SCRATCH/known" /home/agent/.ssh/known_hosts
	agent "$SSH other@git.test echo in"
	gives in
}

@test "each of several keys has its own hosts, whatever its kind and line ends" {
	make_key "$DEPLOY-2" -t rsa -b 2048 -m PEM
	sed -i 's/$/\r/' "$DEPLOY" "$DEPLOY-2"
	cat "$DEPLOY-2.pub" >>/home/other/.ssh/authorized_keys
	with_key 'hosts = git.test' '[secret second]' "file = $DEPLOY-2" 'pass = ssh-agent' \
		'hosts = elsewhere.test:2222' '[default]' 'secrets = second'
	agent "$SSH other@git.test true && $SSH -p 2222 other@elsewhere.test true"
	status_is 0
	same "$(records sign .secret | xargs)" 'deploy second'
}

@test "a key with a passphrase, or a public one, is refused with the reason" {
	ssh-keygen -qp -N passphrase -f "$DEPLOY" >/dev/null
	agent true
	stopped 125 'secret deploy. has a passphrase'
	cat "$DEPLOY.pub" >"$DEPLOY"
	agent true
	stopped 125 'is no private key'
}

@test "a host may be known by its authority, on any port, and not once that is revoked" {
	local line="$SSH -p 2222 other@elsewhere.test echo in"
	echo "@cert-authority *.test $(</etc/ssh/authority.pub)" >"$KNOWN"
	with_key 'hosts = elsewhere.test:2222'
	agent "$line"
	gives in
	logged sign '.allowed and .destination == "other@[elsewhere.test]:2222"'
	with_key 'hosts = git.test'
	agent "$line"
	status_is 255
	with_key 'hosts = elsewhere.test:2222'
	echo "@revoked * $(</etc/ssh/authority.pub)" >>"$KNOWN"
	agent "${line/ssh/ssh -o GlobalKnownHostsFile=none -o StrictHostKeyChecking=no -o HostKeyAlgorithms=ssh-ed25519-cert-v01@openssh.com}"
	status_is 255
	err_has 'no SSH key logs in to .elsewhere.test.:2222'
}

@test "a tunnel's host is known without any key, and too large a file stops nothing" {
	policy 'allow = cut, echo, ssh' 'network = tunnel git.test:22'
	agent "cut -d ' ' -f 1 $KNOWN; echo \"\${SSH_AUTH_SOCK-none}\"; $SSH other@git.test true"
	out_is git.test none
	err_has 'Permission denied'
	truncate -s 2M /home/agent/.ssh/known_hosts
	agent 'echo ran'
	gives ran
}

@test "root follows no link from the account's known_hosts" {
	only su ssh docker "only sbshd reads it with more rights than the account has"
	install -m 600 <(echo '* private text') /root/notes
	ln -s /root/notes /home/agent/.ssh/known_hosts
	agent "cat $KNOWN"
	out_has '^git.test '
	out_lacks private
	cp --remove-destination /root/notes /home/agent/.ssh/known_hosts
	agent "cat $KNOWN"
	out_has private
}
