#!/usr/bin/env bats
# Commands that sshd forces on a login. `other`, whose shell is bash, shows what sshd would do.
load ../harness/lib

DROP_IN=/etc/ssh/sshd_config.d/10-sbsh.conf

setup_file() {
	DEBIAN_FRONTEND=noninteractive pam-auth-update --force --enable sbsh
	cp -a /etc/ssh "$BATS_FILE_TMPDIR"
}

setup() {
	reset_host 'allow = @default, @transfer'
	cp -a "$BATS_FILE_TMPDIR/ssh" /etc
	KEY=$SCRATCH/key
	ssh-keygen -q -t ed25519 -N '' -f "$KEY"
	ssh-keygen -q -t ecdsa -N '' -f "$SCRATCH/ca"
	OPTIONS=(-F /dev/null -o BatchMode=yes -o IdentitiesOnly=yes -o KexAlgorithms=curve25519-sha256 -i "$KEY")
	authorize "$(<"$KEY.pub")"
	configure
}

authorize() { printf '%s\n' "$@" | tee /home/{agent,other}/.ssh/authorized_keys >/dev/null; }
certify() { ssh-keygen -q -s "$SCRATCH/ca" -I test "$@" "$KEY.pub"; }
log_in() { try ssh "${OPTIONS[@]}" "$1@localhost" 'echo anything'; }

configure() {
	printf '%s\n' "$@" >>/etc/ssh/sshd_config
	stop sshd
	start_sshd
}

both_give() {
	log_in other
	gives "$1"
	log_in agent
	gives "$1"
}

# refused REGEX: sbsh cannot be sure, where it has to find the command itself.
refused() {
	grep -q ForceCommand "$DROP_IN" || return 0
	log_in agent
	stopped 125 'held to one command' "$1"
}

@test "a key's command holds, however its line is written" {
	local key line
	key=$(<"$KEY.pub")
	both_give anything
	for line in "restrict,command=\"echo only-this\" $key" \
		"  from=\"127.0.0.1,::1\",COMMAND=\"echo \\\"only-this\\\"\",no-pty"$'\t'"$key"$'\r' \
		"environment=\"A=,command=\\\"echo no\\\" \",command=\"echo only-this\" $key command=\"echo no\""; do
		authorize "# $key" "$(</root/.ssh/id_ed25519.pub) $key" "$line"
		both_give only-this
	done
	try ssh "${OPTIONS[@]}" agent@localhost <<<'echo anything'
	gives only-this
	try sftp "${OPTIONS[@]}" -b - agent@localhost <<<"get notes.txt $SCRATCH/notes"
	[[ ! -e $SCRATCH/notes ]]
	same "$(records start .command | grep -v only-this)" 'echo anything'
}

@test "a forced command is judged like any line, and can learn the client's" {
	policy 'allow = @default' 'env = SSH_ORIGINAL_COMMAND'
	authorize "command=\"echo \$SSH_ORIGINAL_COMMAND!\" $(<"$KEY.pub")"
	both_give 'echo anything!'
	authorize "command=\"rm notes.txt\" $(<"$KEY.pub")"
	log_in agent
	stopped 126 'refused: rm'
}

@test "a certificate's force-command holds, for each kind of key" {
	authorize "cert-authority $(<"$SCRATCH/ca.pub")"
	for type in ed25519 ecdsa rsa; do
		rm "$KEY"*
		ssh-keygen -q -t "$type" -N '' -f "$KEY"
		certify -n agent,other -O force-command='echo only-this' -O source-address=127.0.0.1
		both_give only-this
	done
	certify -n agent,other
	both_give anything
	authorize "cert-authority,command=\"echo authority\" $(<"$SCRATCH/ca.pub")"
	both_give authority
}

@test "a principal's command holds" {
	authorize
	certify -n agent,other,deploy
	install -m 600 "$SCRATCH/ca.pub" /etc/ssh/authority
	configure 'TrustedUserCAKeys /etc/ssh/authority'
	both_give anything
	configure 'AuthorizedPrincipalsFile /etc/ssh/principals-%u'
	printf '%s\n' admin 'command="echo only this" deploy # For releases.' |
		tee /etc/ssh/principals-{agent,other} >/dev/null
	both_give 'only this'
}

@test "keys are found where sshd's settings put them, and only there" {
	echo "command=\"echo only-this\" $(<"$KEY.pub")" | tee "/etc/ssh/keys "{agent,other} >/dev/null
	configure 'Match User nobody' 'AuthorizedKeysFile .ssh/authorized_keys' \
		'Match Group sbsh,other User=!root,*' 'authorizedkeysfile=none "/etc/ssh/keys %u" # Central.'
	both_give only-this
}

@test "an administrator's ForceCommand holds where its block matches" {
	configure 'Match Group staff' 'ForceCommand internal-sftp'
	both_give anything
	configure 'Match User agent,other' 'ForceCommand echo only-this'
	both_give only-this
}

@test "none has any case, and a block for invalid users is passed over" {
	configure 'ForceCommand echo no' 'Match User agent,other' 'ForceCommand None'
	both_give anything
	cp -a "$BATS_FILE_TMPDIR/ssh" /etc
	configure
	# Added behind the back of sshd, which knows this criterion only from 9.9.
	printf '%s\n' 'Match invalid-user' 'ForceCommand echo no' >>/etc/ssh/sshd_config
	log_in agent
	gives anything
}

@test "a key is not widened where a pattern names its file, as from OpenSSH 10.0" {
	echo "command=\"echo only-this\" $(<"$KEY.pub")" >/etc/ssh/held.keys
	configure 'AuthorizedKeysFile /etc/ssh/*.keys .ssh/authorized_keys'
	refused 'with a command= and without'
}

@test "a key whose command is not certain is refused, never widened" {
	local key
	key=$(<"$KEY.pub")
	authorize "from=\"192.0.2.1\" $key" "command=\"echo only-this\" $key"
	refused 'with a command= and without'
	authorize "command=\"echo one\" $key" "command=\"echo two\" $key"
	refused 'several commands'
	authorize "$key"
	chmod 600 /etc/ssh/sshd_config
	refused 'cannot read /etc/ssh/sshd_config'
	chmod 644 /etc/ssh/sshd_config
	configure 'Match Address 127.0.0.1' 'ForceCommand echo only-this'
	refused 'may or may not apply'
	not has_record start
}

@test "keys that come from a program work once the settings are written again" {
	authorize
	echo "command=\"echo only-this\" $(<"$KEY.pub")" >/etc/ssh/listed
	configure 'AuthorizedKeysCommand /usr/bin/grep -e ssh /etc/ssh/listed -e %u' 'AuthorizedKeysCommandUser nobody'
	refused 'none of the account'
	"$SOURCE/install/sshd-drop-in" "$DROP_IN"
	configure
	both_give only-this
}

@test "a line that sshd passes over does not widen a key that comes from a program" {
	local key authority line
	key=$(<"$KEY.pub") authority=$(<"$SCRATCH/ca.pub")
	printf '%s\n' "command=\"echo only-this\" $key" "cert-authority,command=\"echo only-this\" $authority" >/etc/ssh/listed
	configure 'AuthorizedKeysCommand /usr/bin/grep -e command /etc/ssh/listed -e %u' 'AuthorizedKeysCommandUser nobody'
	both_give anything
	for line in "from=\"192.0.2.1\" $key" "expiry-time=\"20000101\" $key" "cert-authority,principals=\"admin\" $authority"; do
		[[ $line != cert-* ]] || { certify -n agent,other && sed -i 1d /etc/ssh/listed; }
		authorize "$line"
		log_in other
		gives only-this
		refused "one of sshd's programs"
	done
}

@test "internal-sftp as a key's command reads nothing of the host" {
	local get="get $POLICY $SCRATCH/policy"
	authorize "command=\"internal-sftp\" $(<"$KEY.pub")"
	try sftp "${OPTIONS[@]}" -b - agent@localhost <<<"$get"
	# As from OpenSSH 9.5, where sshd applies the command itself.
	sed -i /ForceCommand/d "$DROP_IN"
	configure
	try sftp "${OPTIONS[@]}" -b - agent@localhost <<<"$get"
	status_is 255
	[[ ! -e $SCRATCH/policy ]]
	try sftp "${OPTIONS[@]}" -b - other@localhost <<<"$get"
	cmp "$POLICY" "$SCRATCH/policy"
}

@test "the prompt's editor runs beside the guard against internal-sftp" {
	try env TERM=xterm python3 -c '
import pexpect, sys
ssh = pexpect.spawn("ssh", sys.argv[1:], timeout=30)
ssh.expect_exact("sbsh$ ")
ssh.send("cho $((6 * 7))\x01e\r")
ssh.expect_exact("42")' "${OPTIONS[@]}" agent@localhost
	status_is 0
}
