#!/usr/bin/env bats
# What `dev` finds in the account's home, and the rest of a container that tools expect.
load ../harness/lib

OWN=/home/agent
setup() { reset_host 'preset = dev' 'allow = *'; }

teardown() {
	end_clients
	agent 'sbsh reset'
	rm -rf "$OWN"/.{cargo,rustup,sdkman,asdf,bun,m2,npm,npmrc,config,local/bin,local/share/mise}
	printf '[user]\nname = Test\nemail = test@localhost\n' >"$OWN/.gitconfig"
}

# own PATH LINE...: a file in the account's home.
own() {
	as agent install -D -m 644 /dev/null "$OWN/$1"
	printf '%s\n' "${@:2}" >"$OWN/$1"
}

# program PATH LINE
program() {
	own "$1" '#!/bin/sh' "$2"
	chmod +x "$OWN/$1"
}

@test "each installer's programs are on the PATH and find their files from HOME, and logins stay outside" {
	program .cargo/bin/cargo 'cat ~/.rustup/settings.toml ~/.cargo/registry/crate'
	own .rustup/settings.toml rustup
	own .cargo/registry/crate crate
	own .cargo/credentials.toml hunter2
	program .local/bin/uv 'echo uv'
	program .local/bin/private hunter2
	program .bun/bin/bun 'echo bun'
	program .asdf/shims/ruby 'cat ~/.asdf/installs/ruby'
	own .asdf/installs/ruby asdf
	program .local/share/mise/shims/zig 'echo mise'
	program .sdkman/candidates/java/21/bin/java 'echo "$JAVA_HOME"'
	program .sdkman/candidates/gradle/9/bin/gradle 'echo gradle'
	as agent ln -s 21 "$OWN/.sdkman/candidates/java/current"
	as agent ln -s 9 "$OWN/.sdkman/candidates/gradle/current"
	agent 'cargo; uv; bun; ruby; zig; java; gradle; echo new >~/.cargo/registry/new; ! grep -Rs hunter2 /home ~'
	gives rustup crate uv bun asdf mise "$OWN/.sdkman/candidates/java/current" gradle
	same "$(ls "$OWN/.cargo/registry")" crate
	unconfined "grep -Rsl hunter2 $OWN/.cargo $OWN/.local/bin"
	gives "$OWN/.cargo/credentials.toml" "$OWN/.local/bin/private"
}

@test "an index's settings come without their logins, and can be changed inside" {
	own .npmrc 'registry=https://ann:hunter2@npm.test/' '//npm.test/:_authToken=hunter2'
	own .m2/settings.xml '<settings><servers><server><password>hunter2</password></server></servers>' \
		'<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://mvn.test/</url></mirror></mirrors></settings>'
	agent 'cat ~/.npmrc; grep -c mvn.test ~/.m2/settings.xml; ! grep -Rs hunter2 /home ~ && echo a=b >>~/.npmrc'
	gives registry=https://npm.test/ 1
	policy 'preset = dev' 'hide = ~/.npmrc'
	agent 'sbsh reset'
	agent 'cat ~/.npmrc'
	err_has 'No such file'
}

@test "no login comes with a cache's clone, conda's variables or a skill" {
	own .bun/install/cache/1a.git/config 'url = https://hunter2@git.test/a'
	own .bun/install/cache/pkg/index.js package
	own .config/conda/conda-meta/state '{"env_vars": {"KEY": "hunter2"}}'
	own .config/conda/pip.conf 'index-url = https://ann:hunter2@pip.test/'
	own .config/skills/mail/.env KEY=hunter2
	own .config/skills/mail/SKILL.md skill
	policy 'preset = dev' 'toolchains = %h/.config/conda, %h/.config/skills'
	agent 'cat ~/.bun/install/cache/pkg/index.js ~/.config/skills/mail/SKILL.md; ! grep -Rs hunter2 /home ~'
	gives package skill
	unconfined "grep -Rsl hunter2 $OWN/.bun $OWN/.config | wc -l"
	gives 4
}

@test "a cache keeps back the URLs that it fetched, once its tool's settings have a login or a token" {
	local token=x7Kq2mPz9LwB4tRe conda=.config/conda
	local index=.npm/_cacache/index-v5/33/26/fa content=.npm/_cacache/content-v2/sha512/29/dc/dd
	local count="cd ~; grep -Rsl -e hunter2 -e $token .npm .m2 .cargo .config | wc -l"
	policy 'preset = dev' "toolchains = %h/$conda"
	own .npmrc 'registry=https://npm.test/' //npm.test/:_authToken=hunter2
	own "$index" index
	own "$content" tarball
	own $conda/conda-meta/history '+https://conda.test/main/linux-64::python-3.11.4-hab00c5b_0_cpython'
	agent "cd ~; cat $index $content; grep -c python $conda/conda-meta/history"
	gives index tarball 1

	own .npmrc 'registry=https://ann:hunter2@npm.test/'
	own "$index" '{"url":"https://ann:hunter2@npm.test/p"}'
	own .m2/settings.xml '<repository><url>https://ann:hunter2@maven.test/</url></repository>'
	own .m2/repository/g/a/1/a-1.pom pom
	own .m2/repository/g/a/2/a-2.pom.lastUpdated 'https\://ann\:hunter2@maven.test/.error='
	own .m2/repository/g/a/resolver-status.properties 'x.error=https\://ann\:hunter2@maven.test/'
	own $conda/conda-meta/history '# cmd: conda install -c https://ann:hunter2@conda.test/main k'
	agent "$count; cat $content .m2/repository/g/a/1/a-1.pom; mkdir -p ${index%/*} && echo new >$index"
	gives 0 tarball pom
	unconfined "HOME=$OWN; $count"
	gives 5

	own .npmrc "registry=https://npm.test/$token/"
	own "$content" "{\"tarball\":\"https://npm.test/$token/p.tgz\"}"
	own .cargo/config.toml '[registries.a]' "index = 'sparse+https://cargo.test/$token/'"
	own .cargo/registry/index/cargo.test-1a/config.json "{\"dl\":\"https://cargo.test/$token/dl\"}"
	own $conda/envs/e/conda-meta/history "+https://conda.test/$token/noarch::k-1-0"
	own $conda/envs/e/conda-meta/k-1-0.json "{\"url\":\"https://conda.test/$token/noarch/k-1-0.conda\"}"
	agent "$count"
	gives 0
	unconfined "HOME=$OWN; $count"
	gives 10
}

@test "git has the repository's name, else the person's, else Agent, and the person's ignore rules" {
	local who='git var GIT_AUTHOR_IDENT | cut -d ">" -f 1'
	as agent git -C "$WORKSPACE" init -q
	put a.swp
	put b.bak
	own .config/git/ignore '*.swp'
	own .gitconfig '[http]' 'extraHeader = hunter2'
	agent "$who; git status --short"
	gives 'Agent <agent@sandbox' '?? b.bak' '?? notes.txt'
	own .config/work '[user]' 'email = ann@work.test'
	own .config/ignored '*.bak'
	own .gitconfig '[user]' 'name = Ann' 'email = ann@home.test' '[core]' 'excludesFile = ~/.config/ignored' \
		'[includeIf "gitdir:/srv/"]' 'path = .config/work' '[includeIf "gitdir:/opt/"]' 'path = .gitconfig' \
		'[http]' 'extraHeader = hunter2'
	like_bash "$who; git status --short"
	gives 'Ann <ann@work.test' '?? a.swp' '?? notes.txt'
	agent "git config user.name Bea; $who; git config http.extraHeader"
	out_is 'Bea <ann@work.test'
}

@test "the caller's virtual environment, CARGO_HOME and index are followed" {
	only sandbox "sbshd takes no path from the agent's variables"
	program .config/venv/bin/pytest 'echo "$VIRTUAL_ENV" "$PIP_INDEX_URL"'
	own .config/venv/pyvenv.cfg
	program .config/moved/bin/cargo 'ls ~/.cargo/bin/'
	VIRTUAL_ENV=$OWN/.config/venv CARGO_HOME=$OWN/.config/moved PIP_INDEX_URL=https://a:hunter2@pip.test/ \
		agent 'pytest; cargo'
	gives "$OWN/.config/venv https://pip.test/" cargo
	VIRTUAL_ENV=$OWN/.config agent "ls $OWN/.config"
	err_has 'No such file'
}

@test "sbshd shows nothing that the agent's variables name" {
	only su ssh "agent-sandbox follows its caller's"
	own .config/venv/pyvenv.cfg
	VIRTUAL_ENV=$OWN/.config/venv agent "ls $OWN/.config/venv"
	err_has 'No such file'
}

@test "pnpm's store is where node_modules says, and takes writes" {
	put node_modules/.modules.yaml 'storeDir: /srv/.pnpm-store/v10'
	agent 'cat ~/.config/pnpm/rc; mkdir -p /srv/.pnpm-store/v10'
	gives store-dir=/srv/.pnpm-store
	[[ ! -e /srv/.pnpm-store ]]
}

@test "/var/tmp is like /tmp but apart from it, and /sys tells of the processors alone" {
	agent 'echo one >/var/tmp/file; ls /tmp'
	gives
	agent 'cat /var/tmp/file'
	[[ $WAY == sandbox ]] || gives one
	[[ ! -e /var/tmp/file ]]
	policy 'allow = *'
	agent 'ls -A /var/tmp; cp /usr/bin/true /var/tmp && /var/tmp/true'
	status_is 126
	out_is
	like_bash 'cat /sys/devices/system/cpu/{online,possible}'
	agent 'ls /sys/class /sys/fs /sys/firmware'
	out_is
}
