# shellcheck shell=bash
# What the tests of git over HTTPS add to network.bash: the repositories that service.py serves.

ORIGIN=$SERVICE/acme/shop.git

origin() { git -C "$ORIGIN" -c user.name=Test -c user.email=test@localhost "$@"; }
refs() { origin for-each-ref --format='%(refname)' | xargs; }

# acme/shop and acme/other each get one commit, on main.
reset_git() {
	reset_network
	echo "$KEY" >"$SERVICE/key"
	rm -rf "$SERVICE/acme"
	git init -q --bare -b main "$ORIGIN"
	COMMIT=$(origin commit-tree -m first "$(origin mktree </dev/null)")
	origin update-ref refs/heads/main "$COMMIT"
	cp -r "$ORIGIN" "$SERVICE/acme/other.git"
}

# git_policy LINE...: git.test is open and has the secret.
git_policy() { network git.test "$@" 'secrets = git' '[secret git]' "file = $KEY_FILE" 'env = TOKEN' 'hosts = git.test'; }

# in_clone HOST LINE: runs the line in a clone of acme/shop that has one more commit.
in_clone() {
	agent "git clone -q https://$1/acme/shop.git /tmp/shop && cd /tmp/shop &&
		git config user.name A && git config user.email a@localhost && git commit -q --allow-empty -m second && $2"
}
