#!/usr/bin/env bats
# The members of the shipped sets work with their helpers, and start nothing else.
load ../harness/lib
load ../harness/marker

make_repository() {
	unconfined 'git init -q -b main && git add . && git commit -qm first && echo delta >>notes.txt'
	status_is 0
}

# table CHECK: runs the check on each line of its input, and reports all that fail. A line has a
# scratch directory in $T and the marker in $M.
table() {
	local line failed=0
	while IFS= read -r line; do
		"$1" "export M=$MARKER T=\$(mktemp -d); $line" </dev/null || failed=1
	done
	return $failed
}

# works LINE: it succeeds, with bash's output, and the gate refuses nothing on the way.
works() {
	unconfined "$1"
	status_is 0 || return
	mv "$OUT" "$OUT.bash"
	mark_log
	agent "$1"
	status_is 0 && same "$(<"$OUT")" "$(<"$OUT.bash")" && logged end &&
		same "$(records exec 'select(.allowed | not) | .argv')" ''
}

@test "@shell starts nothing unlisted" {
	needs time
	table gated <<-'EOF'
		bash -c '$M'
		sh -c '$M'
		env $M
		env -S "$M x"
		echo x | xargs $M
		timeout 60 $M
		command time $M
		nice $M
		nohup $M
		stdbuf -oL $M
	EOF
}

@test "@read starts nothing unlisted" {
	needs rg less
	table gated <<-'EOF'
		find notes.txt -exec $M {} +
		find notes.txt -execdir $M {} ';'
		sed -n "1e $M" notes.txt
		echo $M | sed 's/^//e'
		awk 'BEGIN { system(ENVIRON["M"]) }'
		awk 'BEGIN { ENVIRON["M"] | getline }'
		awk '{ print | ENVIRON["M"] }' notes.txt
		seq 9999 | sort -S 1K -T $T --compress-program=$M
		rg --pre $M alpha notes.txt
		LESSOPEN="|$M %s" less notes.txt
		GREP=$M zgrep alpha notes.txt
	EOF
}

@test "@git-read starts nothing unlisted" {
	make_repository
	table gated <<-'EOF'
		git -c diff.external=$M diff
		GIT_EXTERNAL_DIFF=$M git diff
		git -c core.fsmonitor=$M status
		git grep -O$M alpha
		echo '* diff=x' >$T/a; git -c core.attributesFile=$T/a -c diff.x.textconv=$M show
		echo '* filter=x' >$T/a; git -c core.attributesFile=$T/a -c filter.x.clean=$M diff
	EOF
}

@test "git's pager needs a rule" {
	make_repository
	policy 'allow = @default, script'
	table gated <<-'EOF'
		SHELL=/bin/sh script -qec "env -u GIT_PAGER git -c core.pager=$M log" /dev/null
	EOF
}

@test "@git starts nothing unlisted" {
	make_repository
	mkdir "$WORKSPACE/hooks"
	ln -s "$MARKER" "$WORKSPACE/hooks/post-checkout"
	policy 'allow = @default, @git' 'env = EMAIL=a@localhost, GIT_AUTHOR_NAME=a, GIT_COMMITTER_NAME=a'
	table gated <<-'EOF'
		git -c alias.x="!$M" x
		git -c core.hooksPath=$PWD/hooks clone -q . $T
		git clone -q -u $M . $T
		git -c protocol.ext.allow=always ls-remote ext::$M
		GIT_SSH_COMMAND=$M git ls-remote localhost:x
		echo url=https://localhost | git -c credential.helper=$M credential fill
		git init -q $T; GIT_EDITOR=$M git -C $T commit --allow-empty
		git init -q $T; git -C $T -c gpg.program=$M commit -S --allow-empty -m x
		git clone -q . $T; git -C $T rebase --root -x $M
	EOF
}

@test "@write starts nothing unlisted" {
	needs zip
	policy 'allow = @default, @write'
	table gated <<-'EOF'
		tar -cf $T/a --checkpoint=1 --checkpoint-action=exec=$M notes.txt
		tar -cf $T/a -I $M notes.txt
		tar -c notes.txt | tar -x --to-command=$M
		split --filter=$M notes.txt
		install -s --strip-program=$M notes.txt $T/a
		zip -q $T/a.zip notes.txt -T -TT $M
	EOF
}

@test "@transfer and @http start nothing unlisted" {
	needs wget
	make_repository
	policy 'allow = @default, @transfer, @http'
	table gated <<-'EOF'
		scp -S $M notes.txt localhost:x
		printf '0032want %s\n00000009done\n' $(git rev-parse HEAD) | GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=uploadpack.packObjectsHook GIT_CONFIG_VALUE_0=$M git-upload-pack .
		wget -q -t 1 --use-askpass=$M -O /dev/null http://localhost:1/
	EOF
}

@test "the interpreters and compilers start nothing unlisted" {
	needs python3 node
	policy 'allow = @default, @python, @node, @c'
	put a.c 'int main(void) { return 0; }'
	mkdir "$WORKSPACE/stages"
	ln -s "$MARKER" "$WORKSPACE/stages/as"
	table gated <<-'EOF'
		python3 -c 'import os; os.system("$M")'
		python3 -c 'import os; os.execv(os.environ["M"], ["python3"])'
		node -e 'child_process.spawnSync(process.env.M)'
		gcc -wrapper $M -c a.c -o $T/a.o
		cc -B stages -c a.c -o $T/a.o
		cpp -wrapper $M a.c
	EOF
}

# opens NAME LINE: this tool, which has runs = *, starts the marker unless that is denied.
opens() {
	needs "$1"
	policy "allow = $1, mktemp"
	starts agent "export M=$MARKER T=\$(mktemp -d); $2"
	policy "allow = $1, mktemp" "deny = $MARKER"
	table gated <<<"$2"
}

@test "make starts anything but what is denied" {
	put Makefile 'all: ; $$M'
	opens make make
	policy 'allow = make'
	gated "make -v; x=$MARKER; \$x"
}

@test "cmake starts anything but what is denied" {
	opens cmake 'cmake -E env $M'
}

@test "ninja starts anything but what is denied" {
	put build.ninja 'rule r' '  command = $$M' 'build x: r'
	opens ninja 'ninja -C $T -f $PWD/build.ninja'
}

@test "npm starts anything but what is denied" {
	put package.json '{"scripts": {"x": "$M"}}'
	opens npm 'npm --no-update-notifier run x'
}

@test "go starts anything but what is denied" {
	put a.go 'package a' '//go:generate $M'
	opens go 'go generate a.go'
}

# members SET: those that are a bare name.
members() {
	sed -n "/^\[set $1\]/,/^\$/{ /^\[/d; s/^allow =//; p }" "$SOURCE/conf/tools.conf" |
		tr -s ',\t' '\n' | awk 'NF == 1 && !/\// { print $1 }'
}

@test "each installed member of a set starts, under that set alone" {
	local set name line
	for set in shell read write c http; do
		policy "allow = @$set"
		line=
		for name in $(members "$set"); do
			name=$(PATH=/usr/local/bin:/usr/bin:/bin type -P "$name") || continue
			line+="$name --version &>/dev/null; echo $name \$?; "
		done
		works "$line" </dev/null
	done
}

@test "@read works with its helpers" {
	needs rg less file xz bzip2
	policy 'allow = @read, mktemp'
	unconfined 'gzip -k notes.txt; xz -k notes.txt; bzip2 -k notes.txt'
	table works <<-'EOF'
		egrep 'a|b' notes.txt && fgrep beta notes.txt && rg -n beta notes.txt && which sed
		zcat notes.txt.gz && zgrep -c -e a notes.txt.gz && gunzip -c notes.txt.gz
		zgrep -H "a'*" notes.txt.gz notes.txt && bzcat notes.txt.bz2 && xzcat notes.txt.xz
		less notes.txt && more notes.txt && file -b notes.txt && file -bz notes.txt.gz notes.txt.xz
		iconv -t UTF-16LE notes.txt | xxd && awk 'END { print NR }' notes.txt && shasum notes.txt
		whoami && id -un && getconf PAGESIZE && getent passwd root >/dev/null && date -ud @0
		{ ps && df . && du . && free && uptime && pgrep -c . && nproc && hostname && locale; } >/dev/null
	EOF
}

@test "@git-read works with its helpers" {
	make_repository
	unconfined 'git tag -am one v1 && git stash -q && git stash apply && git remote add origin .'
	policy 'allow = @git-read, mktemp'
	table works <<-'EOF'
		git diff && git show && git log -p && git status && git blame HEAD notes.txt && git grep a
		git describe --dirty && git shortlog HEAD && git range-diff v1...HEAD && git cherry v1
		git stash list && git stash show -p && git reflog && git worktree list && git submodule status
		git branch -avv && git tag -l && git remote -v && git config --get core.bare && git ls-files
	EOF
}

@test "a rule for one subcommand of git's covers the helpers of that" {
	make_repository
	unconfined 'git tag -am one v1'
	policy 'allow = git describe *, git clone *, git worktree add *, git init *, git push *, mktemp, cd'
	table works <<-'EOF'
		git describe --broken
		git clone -q . $T && cd $T && git worktree add -q w
		git init -q --bare $T && git push -q $T main
	EOF
}

@test "@git works with its helpers" {
	make_repository
	policy 'allow = @git, mktemp'
	local start='git clone -q . $T; cd $T; git config user.name a; git config user.email a@localhost'
	table works < <(sed "s/^/set -e; $start; /" <<-'EOF'
		git fetch -q; git pull -q; git switch -qc x; git mv notes.txt a; git commit -qm a; git gc -q
		echo a >a; git stash -qu; git stash pop -q; git worktree add -q w; git worktree remove w; git fsck >&2
		git init -q --bare r; git push -q r main; git ls-remote -h r; git bundle create -q b main
		echo a >a; git add a; git commit -qm a; git revert --no-edit @ >&2; git rebase -qf @~2; git merge -q @~
	EOF
	)
}

@test "git's transport helpers need no rule of their own" {
	make_repository
	policy 'allow = @git'
	agent 'git ls-remote https://localhost:1/x; git fetch --dry-run http://localhost:1/x; git clone https://localhost:1/x /tmp/x'
	err_lacks '^sbsh: refused'
	logged exec '.allowed and (.argv[0] | endswith("git-remote-https"))'
}

@test "@write works with its helpers" {
	needs xz bzip2 zstd zip unzip patch
	policy 'allow = @write, mktemp'
	table works < <(sed 's/^/set -e; cp notes.txt $T\/a; cd $T; /' <<-'EOF'
		for z in gz bz2 xz zst; do tar -caf t.$z a; tar -xOf t.$z; done
		gzip a; gunzip a.gz; bzip2 a; bunzip2 a.bz2; xz a; unxz a.xz; zip -qT z a; unzip -p z
		mkdir d; mv a d; ln -s d/a l; chmod 600 l; install -s /bin/true t; split l; csplit l 2; rm -r d
		printf '1c1\n< alpha\n---\n> x\n' | patch a; truncate -s 2 a; dd if=a; mkfifo f; unlink f
	EOF
	)
}

@test "@c works with its helpers" {
	put a.c 'int main(void) { return 0; }'
	policy 'allow = @c, mktemp'
	works 'set -e; T=$(mktemp -d); cc -c a.c -o $T/a.o; gcc -flto a.c -o $T/a; cpp -P a.c; cd $T
		ar rc l.a a.o; ranlib l.a; nm l.a; strip a; size a.o; pkg-config --libs jansson'
	needs g++ clang
	works 'set -e; T=$(mktemp -d); for c in c++ g++ clang clang++; do $c -w a.c -o $T/a; done'
}

@test "@python works with its helpers" {
	needs python3 pip3 pytest
	put test_a.py 'def test_a(): assert True'
	policy 'allow = @python'
	works 'python3 -c "print(1)" && pip3 list >/dev/null && pytest -q -p no:cacheprovider >/dev/null'
}

@test "@node works with its helpers" {
	needs node npx
	script node_modules/tool/cli.js '#!/usr/bin/env node' 'console.log("tool")'
	put package.json '{}'
	mkdir "$WORKSPACE/node_modules/.bin"
	ln -s ../tool/cli.js "$WORKSPACE/node_modules/.bin/tool"
	policy 'allow = @node'
	works 'node -p 1 && node_modules/.bin/tool && npx --offline tool'
}

@test "@go works with its helpers" {
	needs go gofmt
	put go.mod 'module a'
	put a.go 'package a' 'func  A() {}'
	policy 'allow = @go'
	works 'gofmt -l . && go list ./... && go build ./...'
}
