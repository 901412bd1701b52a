#!/usr/bin/env bats
# Patches for git as people have it: parts of repositories, attributes, submodules and commits.
load ../harness/lib
load ../harness/editing

PATCH=/tmp/out.patch
SUBMODULE='git -c protocol.file.allow=always submodule -q'

setup() {
	reset_host 'allow = *'
	rm -rf "$PATCH" /srv/library /home/agent/.config/git
}

# edit LINE [DIR]: makes a patch of the line, in that directory of the workspace.
edit() {
	try as agent env -C "$WORKSPACE/${2-}" agent-sandbox --patch "$PATCH" -c "$1"
	status_is 0
}
patched() { sed -n 's|^diff --git a/.* b/||p' "$PATCH" | xargs; }
take() { on_host "cd ./${1-} && git apply --whitespace=nowarn $PATCH"; }

@test "in a part of a repository, the top's rules hold and the patch applies" {
	put .gitignore node_modules '*.log'
	put apps/.gitignore /web/dist
	put apps/web/index.js old
	put apps/web/kept.log old
	commit_workspace
	on_host 'git add -f apps/web/kept.log'
	edit 'mkdir node_modules dist; echo new | tee node_modules/a dist/a a.log kept.log >index.js' apps/web
	same "$(patched)" 'apps/web/index.js apps/web/kept.log'
	err_has 'as ignored: a.log, dist, node_modules$'
	take apps/web
	same "$(<"$WORKSPACE/apps/web/index.js")" new
}

@test "a workspace that the repository around it ignores loses nothing" {
	put .gitignore '*'
	put project/.gitignore '*.o'
	on_host 'git init -q'
	edit 'echo new | tee a.o >a.c' project
	same "$(patched)" project/a.c
	take project
	same "$(<"$WORKSPACE/project/a.c")" new
}

@test "the person's own ignore file holds" {
	commit_workspace
	on_host 'mkdir -p ~/.config/git && echo "*.swp" >~/.config/git/ignore'
	edit 'touch a.swp a.bak'
	same "$(patched)" a.bak
	on_host 'echo "*.bak" >~/.config/git/other && git config core.excludesFile "~/.config/git/other"'
	edit 'touch a.swp a.bak'
	same "$(patched)" a.swp
}

@test "tracked files that a rule matches are kept, with a split or a sparse index" {
	local form
	put .gitignore '*.log'
	put a.log old
	put far/file old
	commit_workspace
	on_host 'git add -f a.log && git commit -qm Log'
	for form in 'update-index --split-index' 'update-index --no-split-index && git sparse-checkout set --sparse-index near'; do
		on_host "git $form"
		edit 'echo new | tee a.log >b.log'
		same "$(patched)" a.log
	done
}

@test "files that were moved are renames, and their copies are whole" {
	put dir/a same
	put dir/b same
	edit 'mv dir moved; chmod +x moved/b; cp moved/a moved/copy'
	same "$(sed -n 's/^rename to //p' "$PATCH" | xargs)" 'moved/a moved/b'
	take
	same "$(cat "$WORKSPACE"/moved/* | xargs)" 'same same same'
	test -x "$WORKSPACE/moved/b"
}

@test "a FIFO in the place of git's files stalls nothing" {
	commit_workspace
	edit 'mkdir dir; rm .git/index; mkfifo {.,dir}/.git{ignore,attributes} .git/{index,packed-refs}; touch dir/new'
	same "$(patched)" dir/new
}

@test "a patch applies to files that attributes convert" {
	put .gitattributes '*.bat eol=crlf' '*.auto text=auto' '*.id ident' '*.wide working-tree-encoding=UTF-16LE'
	on_host 'printf "a\r\nb\r\n" | tee a.bat >a.auto; printf "\$Id\$\nb\n" >a.id
		printf "a\nb\n" | iconv -t UTF-16LE >a.wide'
	commit_workspace
	on_host 'rm a.id; git checkout -q a.id'
	edit 'sed -i s/^b/c/ a.bat a.auto a.id; printf "a\nc\n" | iconv -t UTF-16LE | tee new.wide >a.wide
		cat a.bat a.auto *.wide | sha256sum'
	cp "$OUT" "$SCRATCH/seen"
	take
	on_host 'cat a.bat a.auto *.wide | sha256sum'
	cmp "$OUT" "$SCRATCH/seen"
	same "$(tail -n 1 "$WORKSPACE/a.id")" c
}

@test "a patch applies to files in LFS" {
	command -v git-lfs >/dev/null || skip "git-lfs is not installed"
	on_host 'git init -q && git lfs install --local && git lfs track "*.bin" &&
		for f in edited gone moved; do head -c 5000 /dev/urandom >$f.bin; done; echo text >text.bin'
	commit_workspace
	edit 'echo more | tee -a edited.bin text.bin >new.bin; rm gone.bin; mv moved.bin here.bin; sha256sum *.bin'
	cp "$OUT" "$SCRATCH/seen"
	take
	on_host 'sha256sum *.bin'
	cmp "$OUT" "$SCRATCH/seen"
}

add_submodule() {
	install -d -o agent -g agent /srv/library
	put .gitignore '*.gen'
	commit_workspace
	on_host "(cd /srv/library && git init -q && echo old >a.gen && echo '*.o' >.gitignore &&
		git add -A && git commit -qm First) && $SUBMODULE add /srv/library lib && git commit -qm Lib"
}

@test "a submodule goes by its own rules, and its commits are named" {
	add_submodule
	edit 'cd lib; echo new | tee a.gen b.gen >c.o; git checkout -q --detach; git -c user.name=A -c user.email=a@b commit -qam Bump'
	same "$(patched)" 'lib/a.gen lib/b.gen lib'
	err_has 'as ignored: lib/c.o$'
	err_has 'carries no commits; .*sbshctl apply.*: HEAD in lib$'
	take
	same "$(<"$WORKSPACE/lib/a.gen")" new
}

@test "a submodule's bump is in the patch, and a nested repository has none" {
	add_submodule
	on_host 'git clone -q /srv/library nested; git -C /srv/library commit -q --allow-empty -m Second
		git -C lib fetch -q; git -C nested fetch -q'
	edit 'git -C lib checkout -q origin/HEAD; git -C nested checkout -q origin/HEAD; git add lib'
	same "$(patched)" lib
	on_host "git apply --index $PATCH; git rev-parse :lib; git -C /srv/library rev-parse HEAD"
	same "$(sed -n 1p "$OUT")" "$(sed -n 2p "$OUT")"
}

@test "commits on a branch that was left are named, with how to have them" {
	commit_workspace
	on_host 'git branch untouched && git pack-refs --all'
	edit 'git checkout -qb topic; echo >new; git add new; git commit -qm Topic; git checkout -q -
		echo x >>notes.txt; git stash -q'
	same "$(patched)" ''
	err_has 'carries no commits; .*sbshctl apply --session .*: topic, stash$'
}

@test "a diff beside a loop that rewrites a file is a patch" {
	policy 'allow = *' 'writes = discard'
	agent '(while [[ ! -e /tmp/stop ]]; do seq 50000 >busy; rm -rf d; mkdir d; echo >d/f; done) &
		for n in {1..15}; do sbsh diff >/tmp/patch || echo failed; done; touch /tmp/stop; wait; sbsh diff'
	status_is 0
	out_lacks '^failed'
	apply_to_copy "$OUT"
	seq 50000 | cmp - "$COPY/busy"
}
