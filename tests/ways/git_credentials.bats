#!/usr/bin/env bats
# Credentials in git's own files.
load ../harness/lib
load ../harness/editing
load ../harness/parking

URL=https://me:SECRET@git.test/shop.git
PLAIN_URL=https://git.test/shop.git

setup() {
	reset_host 'allow = *'
	commit_workspace
	on_host 'git config user.name Me && git config user.email me@example.org'
}

# hides_in FILE...: each has the secret on the host, and inside is there without it.
hides_in() {
	unconfined "grep -l SECRET $*"
	gives "$@"
	agent "grep -L SECRET $*; grep -rls SECRET . /run/sbsh/changes/base; true"
	gives "$@"
}

@test "a remote's URL is shown without its token, and the other settings as they are" {
	local writes before
	on_host "git remote add origin $URL && git remote add ssh git@git.test:shop &&
		git config http.https://git.test/.extraheader 'AUTHORIZATION: basic SECRET' &&
		git config url.https://SECRET@git.test/.insteadOf short: && chmod 640 .git/config"
	before=$(snapshot)
	for writes in none discard; do
		policy 'allow = *' "writes = $writes"
		agent 'git remote -v | cut -f2; git ls-remote --get-url short:shop.git; stat -c %a .git/config'
		gives "$PLAIN_URL "{'(fetch)','(push)'} 'git@git.test:shop '{'(fetch)','(push)'} "$PLAIN_URL" 640
		hides_in .git/config
	done
	same "$(snapshot)" "$before"
}

@test "a token of a well-known shape is masked under any key" {
	on_host "git config alias.up '!deploy ghp_SECRET$(repeat aB3 10) now'"
	hides_in .git/config
	agent 'git config alias.up'
	gives "!deploy ghp_$(repeat '*' 36) now"
}

@test "credentials go from every repository, and from each file that git keeps such things in" {
	on_host "set -e; git clone -q . deep/nested; git clone -q --bare . deep/bare
		git -c protocol.file.allow=always submodule -q add ./ libs/sub; git worktree add -q linked
		for dir in deep/nested deep/bare libs/sub; do git -C \$dir remote set-url origin $URL; done
		git config extensions.worktreeConfig true; git -C linked config --worktree github.token SECRET
		git config includeIf.onbranch:none.path ../deep/mail; git config -f deep/mail include.path link
		git config -f deep/more sendemail.smtpPass SECRET; ln -s more deep/link
		git config credential.helper 'store --file=deep/store'; echo $URL >deep/store
		cp deep/bare/config .git/config.bak; echo 'of $URL' >.git/FETCH_HEAD
		install -D deep/store .git/lfs/logs/last.log
		GIT_REFLOG_ACTION='pull $URL' git -C linked commit -q --allow-empty -m Pulled"
	hides_in deep/{nested/.git/config,bare/config,more,store} \
		.git/{modules/libs/sub/config,worktrees/linked/{config.worktree,logs/HEAD},config.bak,FETCH_HEAD} \
		.git/{logs/refs/heads/linked,lfs/logs/last.log}
	agent 'git -C linked reflog -1 --format=%gs'
	gives "pull $PLAIN_URL: Pulled"
}

@test "a branch's reflog loses its token where no other file has one, even after a crash" {
	on_host "git clone -q --bare . /tmp/far && git -c url./tmp/far.insteadOf=$URL pull -q $URL HEAD:team/new"
	hides_in .git/logs/refs/heads/team/new
	on_host 'truncate -s +8 .git/logs/refs/heads/team/new'
	hides_in .git/logs/refs/heads/team/new
}

@test "a linked worktree's repository, and a settings file among the mounts" {
	on_host "git remote add origin $URL"
	rm -rf /srv/main
	mv "$WORKSPACE" /srv/main
	install -d -o agent -g agent "$WORKSPACE"
	on_host "git -C /srv/main worktree add -q $WORKSPACE &&
		git config -f /srv/main/.gitconfig github.token SECRET &&
		git config -f /srv/main/.gitconfig github.user me"
	policy 'allow = *' 'mounts = /srv/main/.gitconfig'
	hides_in /srv/main/.git/config /srv/main/.gitconfig
	agent 'git remote get-url origin; git config -f /srv/main/.gitconfig github.user'
	gives "$PLAIN_URL" me
}

@test "untracked settings for a directory of projects, at any depth" {
	on_host 'set -e; mkdir -p work/client; git config -f work/.gitconfig include.path client/mail
		git config -f work/client/mail sendemail.smtpPass SECRET
		git config -f work/client/.gitconfig-client github.token SECRET'
	hides_in work/client/{mail,.gitconfig-client}
}

@test "no commit or patch carries a replacement back" {
	on_host "git config -f shared.conf user.name Me && git add -A && git commit -qm Shared &&
		git config -f shared.conf github.token SECRET && git config include.path ../shared.conf"
	policy 'allow = *' 'writes = discard'
	agent 'git status --short; echo "# more" | tee -a shared.conf >>notes.txt; git commit -qam More
		git show --format= --name-only; sbsh diff --stat'
	gives notes.txt ' notes.txt | +1 -0' ' 1 file changed, 1 insertion(+), 0 deletions(-)'
	err_has 'as hidden by the policy: shared.conf$'
}

@test "a replacement is no easier to read than its file, and a hidden one stays hidden" {
	only su ssh "only root makes another's workspace take writes"
	local writes
	on_host "git remote add origin $URL"
	cp -a "$WORKSPACE/.git/config" "$WORKSPACE/.git/config.old"
	chown -R nobody: "$WORKSPACE"
	install -m 600 "$WORKSPACE/.git/config" /srv/closed
	ln -s /srv/closed "$WORKSPACE/.git/config.worktree"
	install -m 600 -o nobody "$WORKSPACE/.git/config" "$WORKSPACE/.git/config.bak"
	for writes in none discard; do
		policy 'allow = *' "writes = $writes" 'hide = .git/config.old'
		agent 'grep -sh git.test .git/config*; test ! -e .git/config.old'
		gives $'\t'"url = $PLAIN_URL"
	done
}

@test "a token that the host adds is out of sight for the next command, parked or in a session" {
	only su 'parking and sessions are the same in each way'
	local writes
	for writes in none keep; do
		policy 'allow = *' "writes = $writes"
		park
		on_host "git remote add origin $URL"
		hides_in .git/config
		park
		on_host 'git remote set-url origin https://SECRET@other.test/'
		agent 'git remote get-url origin'
		gives https://other.test/
		on_host 'git remote remove origin'
		agent 'git remote; sbsh reset'
		gives
		await has_no_session
	done
}

@test "and in a busy session" {
	only su 'sessions are the same in each way'
	policy 'allow = *' 'writes = keep'
	spawn 'cat .git/config >/dev/null; echo ready; sleep infinity'
	on_host "git remote add origin $URL"
	agent 'git remote get-url origin; sbsh reset'
	gives "$PLAIN_URL"
}
