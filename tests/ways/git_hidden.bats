#!/usr/bin/env bats
# Files that git tracks and `hide` hides.
load ../harness/lib
load ../harness/editing
load ../harness/parking

setup() {
	reset_host 'allow = *' 'writes = discard' 'hide = vault'
	put .env KEY=first
	put vault/key key
	put vault.txt shown
	commit_workspace
	on_host 'git config user.name Me && git config user.email me@example.org'
}

@test "git status is clean, whether or not the workspace takes writes" {
	local writes before
	on_host 'echo KEY=uncommitted >.env; git status --short'
	out_is ' M .env'
	before=$(snapshot)
	for writes in none discard; do
		policy 'allow = *' "writes = $writes" 'hide = vault'
		agent 'git status --short; git diff; git diff HEAD; git fsck; ls -A'
		gives .git notes.txt vault.txt
	done
	same "$(snapshot)" "$before"
}

@test "no command of git's deletes a hidden file, or shows it as deleted" {
	on_host 'git branch first && git checkout -qb other && echo KEY=other >.env &&
		git commit -qam Other && git checkout -q -'
	agent 'set -e
		check() { git status --short; git ls-tree -r --name-only HEAD | grep -c "^.env\|^vault/"; }
		echo 1 >>notes.txt; git commit -qam One; check
		echo 2 >new; git add -A; git commit -qm Two .; check
		echo 3 >>new; git stash -qu; git stash pop -q; git reset -q --hard HEAD~; check
		git checkout -q first; git checkout -q -; git reset -q; git restore .; check
		git checkout -q other; git rebase -q -; check
		sbsh diff --stat'
	gives 2 2 2 2 2 ' notes.txt | +1 -0' ' 1 file changed, 1 insertion(+), 0 deletions(-)'
}

@test "so it is with every form of index" {
	local form
	for form in '--index-version 4' --split-index --untracked-cache; do
		on_host "git update-index $form && echo x >>notes.txt && git commit -qam More"
		agent 'git status --short'
		gives
	done
	on_host 'rm -rf .git; mkdir far; touch far/away'
	commit_workspace --object-format=sha256
	on_host 'git sparse-checkout set --sparse-index vault && git add -N --sparse .env'
	agent 'git status --short; git ls-files --sparse far'
	gives far/
}

@test "and in submodules, nested repositories and linked worktrees" {
	on_host 'git clone -q . nested && git -c protocol.file.allow=always submodule -q add ./ libs/sub &&
		echo nested >.gitignore && git add -A && git commit -qm Sub'
	policy 'allow = *' 'hide = **/vault'
	agent 'for dir in . nested libs/sub; do git -C $dir status --short; ls -d $dir/vault*; done'
	gives ./vault.txt nested/vault.txt libs/sub/vault.txt

	rm -rf /srv/main
	mv "$WORKSPACE" /srv/main
	install -d -o agent -g agent "$WORKSPACE"
	on_host "git -C /srv/main worktree add -q $WORKSPACE"
	agent 'git status --short; ls -d vault*'
	gives vault.txt
}

@test "the index is the host's own while no tracked file is hidden" {
	on_host 'git rm -rq --cached .env vault && git commit -qm Untrack'
	like_bash 'cksum .git/index'
}

@test "a parked container follows the host's index" {
	only su 'parking is the same in each way'
	policy 'allow = *'
	park
	agent true
	ran_parked
	park
	on_host 'git rm -q --cached notes.txt'
	agent 'git status --short'
	gives 'D  notes.txt' '?? notes.txt'
}

@test "a kept session follows the host, and a file that is hidden later in the agent's own index" {
	only su ssh 'a session of agent-sandbox ends with its command'
	policy 'allow = *' 'writes = keep'
	agent 'git --no-optional-locks status --short'
	gives
	on_host 'git rm -q notes.txt && git commit -qm Fewer'
	agent 'git status --short; echo new >new; git add new'
	gives
	agent 'touch .git/index.lock'
	policy 'allow = *' 'writes = keep' 'hide = vault'
	agent 'rm .git/index.lock'
	agent 'git commit -qam New; git status --short; git show --format= --name-status; sbsh reset'
	gives $'A\tnew'
}

@test "the next command of a session marks the hidden files in an index that has lost its marks" {
	only su ssh 'a session of agent-sandbox ends with its command'
	local line
	policy 'allow = *' 'writes = keep' 'hide = vault'
	for line in 'git read-tree HEAD' 'rm .git/index; git reset -q'; do
		agent "$line; git status --short"
		gives ' D .env' ' D vault/key'
		agent 'echo more >>notes.txt; git commit -qam More; git show --format= --name-status'
		gives $'M\tnotes.txt'
	done
	agent 'sbsh reset'
}

@test "commits take edits of a file that is no longer hidden, unless someone else skipped it" {
	only su ssh 'a session of agent-sandbox ends with its command'
	put local text
	put vault/absent text
	on_host 'git add -A && git commit -qm More && git update-index --skip-worktree local'
	policy 'allow = *' 'writes = keep' 'hide = vault, local'
	agent 'git update-index --skip-worktree notes.txt'
	rm "$WORKSPACE/vault/absent"
	policy 'allow = *' 'writes = keep'
	agent 'echo more | tee -a local notes.txt >>vault/key; git commit -qam More
		git show --format= --name-status; sbsh reset'
	gives $'M\tvault/key'
}

@test "and of the agent's own file, where the host hides an untracked one" {
	only su ssh 'a session of agent-sandbox ends with its command'
	policy 'allow = *' 'writes = keep'
	agent 'echo KEY=own >test.env; git add test.env; git commit -qm Own'
	put test.env KEY=own
	agent 'echo KEY=next >test.env; git commit -qam Next; git show HEAD:test.env; sbsh reset'
	gives KEY=next
}

@test "a busy session's index is not replaced under git's lock" {
	only su 'sessions are the same in each way'
	policy 'allow = *' 'writes = keep'
	spawn 'git read-tree HEAD; touch .git/index.lock; echo ready; sleep infinity'
	agent 'git ls-files -t .env; rm .git/index.lock'
	gives 'H .env'
	agent 'git ls-files -t .env; sbsh reset'
	gives 'S .env'
}

@test "no commit deletes a hidden file that is in conflict, and the agent can resolve its own" {
	on_host 'git checkout -qb other && echo KEY=other >.env && git commit -qam Other &&
		git checkout -q - && echo KEY=ours >.env && git commit -qam Ours'
	if [[ $WAY != sandbox ]]; then
		policy 'allow = *' 'writes = keep'
		agent 'git merge other'
		status_is 1
		agent 'echo KEY=both >.env; git add .env; git commit -qm Merge; git show HEAD:.env; sbsh reset'
		gives KEY=both
	fi
	on_host '! git merge other'
	agent 'git status --short; git commit -qam Merge; git show HEAD:.env; sbsh reset'
	gives KEY=ours
}

@test "a busy session follows the host, and a file that is hidden later" {
	only su 'sessions are the same in each way'
	put tls/test.pem text
	on_host 'git add -A && git commit -qm Certificate'
	policy 'allow = *' 'writes = keep' 'hide = *.pem'
	spawn 'git --no-optional-locks status --short; echo ready; sleep infinity'
	on_host 'echo text >new.pem && git add -A && git commit -qm More'
	agent 'git --no-optional-locks status --short'
	gives
	agent 'blob=$(git rev-parse :notes.txt) && git update-index --add --cacheinfo "100644,$blob,own.pem"'
	put own.pem text
	agent 'git status --short; sbsh reset'
	gives 'A  own.pem'
}

@test "in another's workspace too, and no symlink of the agent's leads the change to the host" {
	only su "only root makes another's workspace take writes"
	local before
	on_host 'git clone -q . nested && git clone -q . /tmp/outside'
	chown -R nobody: "$WORKSPACE"
	before=$(cksum </tmp/outside/.git/index)
	policy 'allow = *' 'writes = keep'
	agent 'echo new >new; git add new; rm -rf nested/.git; ln -s /tmp/outside/.git nested/.git'
	gives
	policy 'allow = *' 'writes = keep' 'hide = **/vault'
	agent 'git commit -qam New; git show --format= --name-status; sbsh reset'
	gives $'A\tnew'
	same "$(cksum </tmp/outside/.git/index)" "$before"
}
