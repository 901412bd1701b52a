#!/usr/bin/env bats
# Ordinary SSH clients: file transfer, Ansible, paramiko and pexpect.
# shellcheck disable=SC2086 # A client is given as its words.
load ../harness/lib

setup() {
	reset_host 'allow = @default, @transfer'
	cd "$SCRATCH" || return
}

drive() { try timeout $((4 * PATIENCE)) /usr/bin/python3 "$SOURCE/tests/harness/drivers.py" "$1"; }
sftp_get() { sftp -q -b - agent@localhost <<<"get $1 $2"; }

make_repository() {
	as agent git -C "$WORKSPACE" init -q
	as agent git -C "$WORKSPACE" add .
	as agent git -C "$WORKSPACE" commit -qm first
}

@test "scp in both protocols, sftp and rsync fetch files, and are recorded" {
	put 'sub/a b' text
	head -c 3000000 /dev/urandom >"$WORKSPACE/sub/large"
	scp -r agent@localhost:sub new
	scp -O -r agent@localhost:sub old
	sftp_get '-r sub' batch
	rsync -a agent@localhost:sub/ synced
	for copy in new old batch synced; do diff -r "$WORKSPACE/sub" "$copy"; done
	for program in sftp-server scp rsync; do
		logged exec ".allowed and (.path | endswith(\"/$program\"))"
	done
}

@test "git clone and git archive read the workspace" {
	make_repository
	git clone -q "agent@localhost:$WORKSPACE" clone
	cmp clone/notes.txt "$WORKSPACE/notes.txt"
	same "$(git archive --remote agent@localhost:. HEAD | tar -t)" notes.txt
	logged start '.command | startswith("git-upload-pack")'
	try git -C clone push origin HEAD:other
	err_has '^sbsh: refused: git-receive-pack'
}

@test "a transfer reads no hidden or host file, and writes nothing" {
	put .env secret
	echo upload >upload
	for copy in scp 'scp -O' rsync; do
		for path in "$WORKSPACE/.env" "$POLICY"; do
			$copy "other@localhost:$path" copy
			rm copy
			not $copy "agent@localhost:$path" copy
			[[ ! -e copy ]]
		done
		not $copy upload agent@localhost:
	done
	[[ ! -e $WORKSPACE/upload ]]
}

@test "without @transfer, each client shows the refusal" {
	make_repository
	policy 'allow = @default'
	for client in 'scp -O' rsync 'git clone'; do
		try $client "agent@localhost:$WORKSPACE" copy
		not status_is 0
		err_has '^sbsh: refused'
	done
	for client in 'scp agent@localhost:notes.txt copy' 'sftp_get notes.txt copy' \
		"scp $POLICY agent@localhost:"; do
		try $client
		not status_is 0
		err_has 'Permission denied|sbsh: refused'
	done
	drive open_sftp
	out_has 'sbsh: refused: .*@transfer'
	[[ ! -e copy ]]
	same "$(records refuse | wc -l)" 7
}

@test "paramiko: exec_command, invoke_shell and open_sftp" {
	drive exec_command
	gives "b'A\\n' b'b\\n' 3" "b'' 126"
	drive invoke_shell
	out_has '^/usr 42$'
	out_has '^status 5$'
	drive open_sftp
	gives "['notes.txt'] alpha" Failure
}

@test "pexpect sets PS1 and asks for \$?" {
	for TERM in dumb xterm; do
		TERM=$TERM drive prompt
		gives "['echo', '\$?', '0']" "['echo', '\$?', '1']" "['echo', '\$?', '126']"
	done
	drive pxssh
	gives 42
}

@test "Ansible with pipelining works where Python is allowed" {
	local ping=(env ANSIBLE_PIPELINING=1 'ANSIBLE_SSH_ARGS=-S none' ansible all -i 'localhost,' -u agent -m ping)
	policy 'allow = @default, @python'
	try "${ping[@]}" </dev/null
	status_is 0
	out_has '"ping": "pong"'
	policy 'allow = @default'
	try "${ping[@]}" -e ansible_python_interpreter=/usr/bin/python3 </dev/null
	not status_is 0
	out_has 'sbsh: refused'
}
