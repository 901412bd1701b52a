# shellcheck shell=bash
# The scene of the manual's examples: the person ann, her project shop, and a host called server.
# Load it after lib.

# ann can log in as any account that add_account makes.
set_scene() {
	hostname server
	echo '127.0.0.1 server' >>/etc/hosts
	add_account ann -s /bin/bash
	echo "server $(</etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts
	install -o ann -m 600 /root/.ssh/id_ed25519 /home/ann/.ssh
	as ann git config --global user.name Test
	as ann git config --global user.email test@localhost
}

# make_shop DIRECTORY: a repository of ann's whose test fails.
make_shop() {
	rm -rf "$1"
	install -d -o ann -g ann "$1"
	as ann env -C "$1" bash -e <<-'END'
		printf '%s\n' 'def add(a, b):' '    return a - b' >calc.py
		printf '%s\n' 'from calc import add' 'assert add(2, 2) == 4' 'print("passed")' >test_calc.py
		printf 'test:\n\t@python3 -B test_calc.py\n' >Makefile
		printf '%s\n' .env '*.sqlite' >.gitignore
		echo PASSWORD=swordfish >.env
		git init -q -b main
		git add -A
		git commit -qm 'Add the calculator'
	END
}
