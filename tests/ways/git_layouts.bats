#!/usr/bin/env bats
# Git as people have it, as the agent finds it in a workspace that takes writes.
# shellcheck disable=SC2030,SC2031 # Two tests have a WORKSPACE of their own.
load ../harness/lib
load ../harness/editing

MAIN=/srv/main
KEEP=('allow = *' 'writes = keep')

setup() {
	restart_sbshd
	reset_host "${KEEP[@]}"
	as agent git config --global user.name Me
	as agent git config --global user.email me@example.org
	rm -rf "$MAIN"
	put apps/web/page page
	put lib/code code
	put .gitignore node_modules
}

teardown() { rm -f ~agent/.gitconfig; }

COMMIT='git -c user.name=A -c user.email=a@example.org commit -q'
# The session holds too few files to have copied node_modules.
IS_SMALL='(($(df --output=iused . | tail -n 1) < 200))'

# Moves the workspace's repository to $MAIN, and leaves an empty directory.
move_out() {
	mv "$WORKSPACE" "$MAIN"
	install -d -o agent -g agent "$WORKSPACE"
}

# stays_whole DIR: the repository follows the host until the agent commits, and is then merged.
stays_whole() {
	agent "cd $1; touch lib/code; git status --short"
	gives
	on_host "cd $1; echo >lib/first; git add lib; git commit -qm Second"
	agent "cd $1; git mv lib src && $COMMIT -m Agent && git show --format= --name-only"
	gives src/code src/first
	[[ $WAY != sandbox ]] || return 0
	on_host "cd $1; echo >later; git add later; git commit -qm Third"
	agent "cd $1; git status --short; test ! -e later"
	status_is 0
	out_is
	err_has 'the host has moved on'
	agent "cd $1; sbsh sync && git status --short && git ls-files later src"
	gives later src/code src/first
}

@test "a split index" {
	commit_workspace
	on_host 'git config core.splitIndex true && git update-index --split-index'
	stays_whole .
}

@test "a sparse index, with SHA-256" {
	commit_workspace --object-format=sha256
	on_host 'git sparse-checkout set --sparse-index lib src'
	stays_whole .
}

@test "a nested repository, while the outer one follows the host" {
	commit_workspace
	on_host 'git clone -q . nested; echo nested >>.git/info/exclude'
	stays_whole nested
	on_host 'echo more >>lib/code; git commit -qam Outer'
	agent 'git log -1 --format=%s'
	out_is Outer
}

@test "a submodule" {
	commit_workspace
	on_host 'git -c protocol.file.allow=always submodule -q add ./ libs/sub && git commit -qm Sub'
	stays_whole libs/sub
}

@test "a workspace that is a submodule" {
	commit_workspace
	on_host 'git -c protocol.file.allow=always submodule -q add ./ sub && git commit -qm Sub'
	local WORKSPACE=$WORKSPACE/sub
	policy "${KEEP[@]}"
	stays_whole .
	agent 'ls ../lib ../.git/HEAD'
	out_is
}

@test "a linked worktree, which leaves the host's repository as it is" {
	commit_workspace
	move_out
	on_host "git -C $MAIN worktree add -q $WORKSPACE"
	stays_whole .
	on_host 'git log --all --format=%s'
	out_lacks Agent
}

@test "someone else's linked worktree" {
	only su ssh 'needs root'
	commit_workspace
	move_out
	on_host "git -C $MAIN worktree add -q $WORKSPACE"
	chown -R other: "$MAIN" "$WORKSPACE"
	agent "git mv lib src && echo >new && git add new && $COMMIT -m Agent && git log --format=%s"
	gives Agent First
}

@test "a subdirectory has its history only where mounts names the repository" {
	put apps/web/lib/code code
	commit_workspace
	local top=$WORKSPACE
	local WORKSPACE=$top/apps/web
	on_host 'mkdir node_modules; touch node_modules/{1..300}'
	policy "${KEEP[@]}"
	agent "ls . ../..; $IS_SMALL && git log"
	out_is .: lib node_modules page '' ../..: apps
	err_has 'not a git repository'
	policy "${KEEP[@]}" "mounts = $top"
	agent "git status --short; git mv lib src; $COMMIT -m Agent; git log --format=%s; git status --short"
	gives Agent First
	[[ $WAY != sandbox ]] || return 0
	on_host 'echo more | tee -a page >>../../lib/code; git commit -qam Second'
	agent 'cat page ../../lib/code; sbsh sync; cat page ../../lib/code; git status --short'
	out_is page code page more code more
}

@test "agent-sandbox with dev shows the repository around the workspace, unless that is a home" {
	only sandbox 'only agent-sandbox does this'
	commit_workspace
	policy 'allow = *'
	try as agent agent-sandbox --dir "$WORKSPACE/apps/web" --preset dev -c 'git log --format=%s'
	gives First
	try as agent agent-sandbox --dir "$WORKSPACE/apps/web" -c 'git log --format=%s'
	err_has 'not a git repository'
	on_host 'cp -a .git apps ~'
	try as agent agent-sandbox --dir ~agent/apps/web --preset dev -c 'git log --format=%s'
	rm -rf ~agent/{.git,apps}
	err_has 'not a git repository'
}

@test "a checkout leaves the files of Git LFS whole, and other attributes hold" {
	[[ $BACKEND != docker ]] || skip 'not for this way: the image has no git-lfs'
	put .gitattributes '*.bin filter=lfs diff=lfs merge=lfs -text' '*.bat eol=crlf'
	put data.bin first
	put run.bat $'echo\r'
	on_host 'git init -q -b main && git lfs install --skip-repo && git add -A && git commit -qm First &&
		git checkout -qb other && echo second | tee data.bin >run.bat && git commit -qam Other && git checkout -q main'
	policy 'preset = dev'
	agent 'git checkout -q other && cat data.bin && git checkout -q main && cat data.bin run.bat &&
		git status --short && sbsh diff 2>/dev/null && echo third >data.bin && git commit -qam Third &&
		git show HEAD:data.bin | head -c 7; echo'
	gives second first $'echo\r' version
}

@test "without a repository, .gitignore still keeps a large tree from being copied" {
	on_host 'mkdir node_modules; touch node_modules/{1..300}'
	agent 'inode=$(stat -c %i lib/code); mv lib src; find src -type f ! -inum $inode; ls src node_modules/1; '"$IS_SMALL"
	gives node_modules/1 '' src: code
}
