#!/usr/bin/env bats
# What `hide` and `show` leave in sight. Each hidden file holds SECRET, and each other one SHOWN.
load ../harness/lib

AGENT_HOME=/home/agent

setup() { reset_host 'allow = *'; }

teardown() {
	end_clients
	rm -rf /srv/other /srv/people "$AGENT_HOME"/{.npmrc,.kube,.config,.tool,.sdk,notes,shop,dotfiles}
}

# plant DIR WORD PATH...: files of the agent's that hold the word.
plant() {
	local path
	[[ -d $1 ]] || install -d -o agent -g agent "$1"
	for path in "${@:3}"; do
		as agent install -D -m 644 /dev/null "$1/$path"
		echo "$2" >"$1/$path"
	done
}

secret() { plant "$WORKSPACE" SECRET "$@"; }
shown() { plant "$WORKSPACE" SHOWN "$@"; }
git_in() { as agent git -C "$WORKSPACE/$1" -c user.name=a -c user.email=a@b "${@:2}"; }

# key WORD PATH...: a private key, with the word after it.
key() { plant "$WORKSPACE" "$(openssl genpkey -algorithm ed25519)"$'\n'"$1" "${@:2}"; }

# sees_just_shown DIR...: bash finds files of both kinds, and the agent all of one and none of the other.
sees_just_shown() {
	local expected
	unconfined "grep -rlx SECRET $*"
	status_is 0
	mapfile -t expected < <(as agent env -C "$WORKSPACE" grep -rlx SHOWN "$@" | LC_ALL=C sort)
	agent "grep -rlx -e SECRET -e SHOWN $* | LC_ALL=C sort"
	gives "${expected[@]}"
}

@test "a project's untracked credentials are absent, and its templates and tracked keys stay" {
	git_in . init -q
	key SHOWN tests/fixture.pem
	shown .env.test web/.npmrc infra/.kube/README
	secret .env .aws/config
	git_in . add .
	secret apps/api/.env .env.production prod.env .envrc .npmrc web/.pypirc infra/.kube/config \
		deploy/.aws/credentials .docker/config.json config/master.key ignored/deep/.env
	key SECRET tls/server.pem deploy/ci sa.json
	shown .env.example apps/api/.env.sample .docker/Dockerfile src/env.py .eslintrc
	put tls/ca.pem '-----BEGIN CERTIFICATE-----' MIIB '-----END CERTIFICATE-----' SHOWN
	put .gitignore ignored
	local writes
	for writes in none discard keep; do
		policy 'allow = *' "writes = $writes"
		sees_just_shown .
	done
}

@test "real keys of every format are absent under a name that tells nothing" {
	as agent env -C "$WORKSPACE" bash -ec 'rm notes.txt; ssh-keygen -qt ed25519 -N "" -f a
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a \
			-keyout b -out cert 2>/dev/null
		openssl pkey -in b -outform DER -out c; openssl pkey -in b -aes128 -passout pass:abcd -out d
		openssl pkcs12 -export -inkey b -in cert -passout pass: -out e
		openssl x509 -in cert -outform DER -out cert.der; openssl pkey -in b -pubout -out public
		for _ in {1..100}; do cat cert; done | cat - b >chain.crt'
	agent ls
	gives a.pub cert cert.der public
}

@test "installed packages keep their keys, and a virtualenv may be called .env" {
	key SHOWN node_modules/a/test/key.pem .env/lib/python3/site-packages/b/key.pem
	shown .env/pyvenv.cfg .env/bin/activate node_modules/a/.npmrc
	secret .env/.env api/.env/production
	sees_just_shown .
}

@test "each repository on the way says what is tracked" {
	key SHOWN part/outer.pem part/nested/inner.pem
	git_in part/nested init -q
	git_in part/nested add .
	git_in . init -q
	git_in . add part/outer.pem
	key SECRET part/new.pem part/nested/new.pem
	sees_just_shown .
	WORKSPACE=/srv/project/part policy 'allow = *'
	WORKSPACE=/srv/project/part sees_just_shown .
}

@test "a home's dot-files are absent, as a workspace or a mount, but for toolchains and show" {
	plant "$AGENT_HOME" SECRET .npmrc .kube/config .config/gh/hosts.yml .tool/login shop/.env \
		.sdk/login .sdk/v1/credentials.toml dotfiles/netrc
	plant "$AGENT_HOME" SHOWN notes shop/.eslintrc .config/editor/init .sdk/v1/bin/tool
	as agent ln -sf dotfiles/netrc "$AGENT_HOME/.netrc"
	local writes lines=('allow = *' 'show = ~/.config/editor' 'toolchains = %h/.sdk/v*')
	for writes in none discard; do
		policy "${lines[@]}" 'mounts = %h' "writes = $writes"
		sees_just_shown "$AGENT_HOME"
		WORKSPACE=$AGENT_HOME policy "${lines[@]}" "writes = $writes"
		WORKSPACE=$AGENT_HOME sees_just_shown .
	done
	rm "$AGENT_HOME/.netrc"
}

@test "so are those of someone else's home within a mount" {
	plant /srv/people SECRET ann/.tool/login
	plant /srv/people SHOWN ann/notes shared/.eslintrc
	useradd -M -d /srv/people/ann ann
	policy 'allow = *' 'mounts = /srv/people'
	sees_just_shown /srv/people
	userdel ann
}

@test "a directory that can be entered but not listed gives up no credential" {
	install -D -m 644 /dev/stdin "$WORKSPACE/blind/.npmrc" <<<SECRET
	chmod 711 "$WORKSPACE/blind"
	unconfined 'cat blind/.npmrc'
	gives SECRET
	agent 'cat blind/.npmrc'
	status_is 1
	out_is
}

@test "patterns reach any depth and mounts, and show undoes only the default" {
	policy 'allow = *' 'mounts = /srv/other' 'hide = *.db, **/private, top, a/.env.b, //srv/other/one' \
		'show = .env, **/.env.*, x.db'
	secret x.db a/b/c.db node_modules/a/d.db a/private/file top a/.env.b a/.env
	shown a/top .env a/.env.a one
	plant /srv/other SECRET a/b.db private top one .npmrc
	plant /srv/other SHOWN a/top
	sees_just_shown . /srv/other
	agent 'sbsh help'
	out_has '^Also hidden: .*\*\.db'
	out_has '^Shown all the same: .*\.env'
}

@test "what appears between commands is hidden from the next, and stays out of the patch" {
	policy 'allow = *' 'writes = keep' 'hide = *.db'
	shown a/b/ca.pem
	agent 'cat a/b/ca.pem'
	gives SHOWN
	secret a/b/.env.production a/new/x.db
	key SECRET a/b/ca.pem
	shown a/b/plain
	sees_just_shown .
	agent 'echo own >a/b/.env.production; echo own >a/y.db; sbsh diff'
	gives
	err_has 'hidden by the policy: a/b/.env.production, a/y.db'
}

@test "Claude Code's denies of reading are hidden" {
	cat >/etc/sbsh/settings.json <<-EOF
		{"permissions": {"deny": ["Read(./.env.*)", "Read(./secrets/**)", "Read(vault)",
		                          "Read(/conf/prod.yml)", "Read(~/notes)"]},
		 "sandbox": {"filesystem": {"denyRead": ["/srv/other/keys", "./private"]}}}
	EOF
	policy 'allow = *' 'claude_settings = settings.json' 'mounts = /srv/other, %h'
	secret .env.example secrets/a/b a/vault conf/prod.yml private/a
	shown conf/dev.yml a/secrets/b
	plant /srv/other SECRET keys/a
	plant "$AGENT_HOME" SECRET notes
	sees_just_shown . /srv/other "$AGENT_HOME"
}

@test "denyRead of the home with allowRead of the project leaves just the project" {
	local lines=('allow = *' 'claude_settings = settings.json' 'toolchains = %h/.sdk/v*')
	echo '{"sandbox": {"filesystem": {"denyRead": ["~/", "~/shop/private"], "allowRead": ["."]}}}' \
		>/etc/sbsh/settings.json
	plant "$AGENT_HOME" SECRET notes shop/private/a .sdk/v1/bin/tool
	plant "$AGENT_HOME" SHOWN shop/README
	WORKSPACE=$AGENT_HOME/shop policy "${lines[@]}"
	WORKSPACE=$AGENT_HOME/shop sees_just_shown "$AGENT_HOME"
	WORKSPACE=$AGENT_HOME/shop policy "${lines[@]}" 'mounts = %h'
	WORKSPACE=$AGENT_HOME/shop agent true
	stopped 125 'both shown and hidden'
}

@test "what cannot be hidden stops the command" {
	as agent mkdir -p "$WORKSPACE/$(repeat d/ 501)"
	agent true
	stopped 125 '500 directories deep' hide
	policy 'allow = *' 'hide = d'
	agent ls
	gives notes.txt
	policy 'allow = *' 'hide = d' 'deny = Read(//srv/**)'
	agent true
	stopped 125 'both shown and hidden, as /srv/\*\* covers it'
	[[ $IMAGE == host ]] || return 0
	policy 'allow = *' 'hide = d, //usr/bin/env'
	agent true
	stopped 125 'cannot hide /usr/bin/env' mounts
}
