#!/usr/bin/env bats
# The key in each `start` is the one that sshd accepted.
load ../harness/lib

DROP_IN=/etc/ssh/sshd_config.d/10-sbsh.conf

setup() {
	reset_host 'allow = @default'
	KEY=$SCRATCH/key
	ssh-keygen -q -t ecdsa -N '' -f "$KEY"
	ssh-keygen -q -t ed25519 -N '' -f "$SCRATCH/ca"
	{ cat "$KEY.pub" && echo "cert-authority $(<"$SCRATCH/ca.pub")"; } >/home/agent/.ssh/authorized_keys
	FINGERPRINT=$(ssh-keygen -lf "$KEY.pub" | cut -d' ' -f2)
}

log_in() {
	try ssh -F /dev/null -o BatchMode=yes -o IdentitiesOnly=yes -o KexAlgorithms=curve25519-sha256 \
		-i "$KEY" "${@:2}" agent@localhost "$1"
}

@test "start and refuse have the key's fingerprint, and log filters by it" {
	log_in 'echo by-key'
	log_in 'rm x'
	WAY=su agent 'echo by-su'
	logged start ".key == \"$FINGERPRINT\""
	logged refuse ".key == \"$FINGERPRINT\""
	logged start '.command == "echo by-su" and has("key") and .key == null'
	try sbshctl log --key "$FINGERPRINT"
	same "$(awk '{ print $NF }' "$OUT")" $'by-key\nx'
}

@test "a certificate is known by its id, or without one by its key" {
	echo "cert-authority $(<"$SCRATCH/ca.pub")" >/home/agent/.ssh/authorized_keys
	ssh-keygen -q -s "$SCRATCH/ca" -I 'build 7' -n agent "$KEY.pub"
	log_in 'echo named'
	logged start '.key == "build 7"'
	ssh-keygen -q -s "$SCRATCH/ca" -I '' -n agent "$KEY.pub"
	log_in 'echo nameless'
	logged start ".key == \"$FINGERPRINT\""
}

@test "a client cannot choose the key on record, even where sshd takes its variables" {
	local forged=/srv/project/forged
	echo "publickey $(<"$SCRATCH/ca.pub")" >"$forged"
	chown agent "$forged"
	sed -i 's/AcceptEnv .*/AcceptEnv */; /ForceCommand/d' "$DROP_IN"
	stop sshd && start_sshd
	log_in 'echo exposed; ls -A /tmp' -o "SetEnv SSH_USER_AUTH=$forged"
	out_has exposed
	out_lacks sshauth
	logged start ".key == \"$FINGERPRINT\""
	sed -i /ExposeAuthInfo/d "$DROP_IN"
	stop sshd && start_sshd
	log_in 'echo unexposed' -o "SetEnv SSH_USER_AUTH=$forged"
	logged start '.command == "echo unexposed" and .key == null'
}

@test "ps and kill say that an account is unknown" {
	log_in 'echo a logger runs'
	for command in ps kill; do
		try sbshctl "$command" --user nobody-here
		stopped 1 "unknown account 'nobody-here'"
	done
}
