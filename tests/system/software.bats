#!/usr/bin/env bats
# The host's installed programs, with what they need of /etc.
load ../harness/lib
load ../harness/parking
export WAY

setup() { reset_host 'allow = *'; }

# both LINE...: the line gives what bash does, through sbshd and through agent-sandbox.
both() {
	like_bash "$1"
	status_is 0
	WAY=sandbox like_bash "$1"
}

# package NAME PATH=TEXT...: installs a Debian package with these configuration files.
package() {
	local top=$SCRATCH/$1 file
	mkdir -p "$top/DEBIAN"
	printf '%s\n' "Package: $1" 'Version: 1' 'Architecture: all' 'Maintainer: Test <test@localhost>' \
		'Description: test' >"$top/DEBIAN/control"
	for file in "${@:2}"; do
		install -D -m 644 /dev/stdin "$top${file%%=*}" <<<"${file#*=}"
		echo "${file%%=*}" >>"$top/DEBIAN/conffiles"
	done
	dpkg-deb -Znone -b "$top" "$top.deb" >/dev/null
	dpkg -i "$top.deb" >/dev/null
}

@test "a package's settings are there from the next command on, and nothing that was changed, added or closed" {
	park
	package kit /etc/kit/{same,changed,closed,shut/file}=shipped '/etc/kit/with space=shipped' \
		$'/etc/kit/pem=-----BEGIN PRIVATE KEY-----\n'"$(head -c 96 /dev/zero | base64 -w 64)"
	echo password=hunter2 | tee -a /etc/kit/changed >/etc/kit/added
	chmod 640 /etc/kit/closed
	chmod 750 /etc/kit/shut
	ln -s same /etc/kit/to-same
	ln -s added /etc/kit/to-added
	unconfined 'cat /etc/kit/{changed,added}'
	out_has hunter2
	for WAY in su sandbox; do
		agent 'ls /etc/kit; cat /etc/kit/to-same'
		gives same to-same 'with space' shipped
	done
}

@test "an edit never shows, not to a command that runs already either" {
	package edited /etc/edited.conf=shipped
	spawn 'trap : USR1; echo ready; sleep 30 & wait; cat /etc/edited.conf'
	echo password=hunter2 >>/etc/edited.conf
	kill -USR1 "$(shell_pid)"
	finish
	gives ready shipped
	for WAY in su sandbox; do
		agent 'cat /etc/edited.conf'
		out_lacks hunter2
		await not send 'test -e /etc/edited.conf'
	done
	echo shipped >/etc/edited.conf
	await send 'grep -q shipped /etc/edited.conf'
}

@test "the copy is made once, old ones go, and a user without a cache gets the same" {
	local cache=/home/agent/.cache/agent-sandbox/etc first
	package again /etc/again.conf=shipped
	WAY=sandbox agent true
	WAY=sandbox agent 'find /etc | sort | cksum'
	cp "$OUT" "$SCRATCH/cached"
	first=$(ls "$cache")
	WAY=sandbox agent true
	same "$(ls "$cache")" "$first"
	same "$(wc -l <<<"$first")" 2
	try as agent env -C "$WORKSPACE" XDG_CACHE_HOME=/nonexistent agent-sandbox -c 'find /etc | sort | cksum'
	cmp "$OUT" "$SCRATCH/cached"
}

@test "hide covers a package's file, and a mount can lie in /etc" {
	package mixed /etc/mixed/{one,two}=shipped
	echo own >/etc/mixed/own
	policy 'allow = *' 'hide = //etc/mixed/one' 'mounts = /etc/mixed/own'
	agent 'ls /etc/mixed; cat /etc/mixed/*; touch /etc/mixed/new; echo >>/etc/mixed/two'
	out_is own two own shipped
	err_has 'two: (Read-only|Permission denied)' 'new.*Read-only'
}

@test "Java, Maven and the fonts are as on the host" {
	put A.java 'class A { public static void main(String[] a) { System.out.println(java.util.UUID.randomUUID().version()); } }'
	both 'java A.java'
	both 'mvn -v | grep -v ^Default'
	both 'fc-match sans-serif; fc-match monospace'
}

@test "a name's rule covers the program behind the distribution's wrapper, with the same arguments" {
	policy 'allow = psql --version, mvn'
	agent 'psql --version'
	status_is 0
	out_has '^psql \(PostgreSQL\)'
	agent "$(echo /usr/lib/postgresql/*/bin/psql) --list"
	stopped 126 'not allowed with these arguments'
	agent "$(echo /usr/lib/postgresql/*/bin/pg_dump) --version"
	stopped 126 'not on the allowlist'
	agent 'mvn -v'
	status_is 0
}

@test "a refusal does not offer the name that it refuses" {
	install -D /usr/bin/true /opt/other/ls
	policy 'allow = ls, cat, env' 'mounts = /opt/other'
	agent 'env PATH=/opt/other ls'
	stopped 126 'refused: ls' 'may run: cat, env '
}

@test "the loader may print its version for a tool, and runs no program" {
	local loader
	loader=$(ldd /usr/bin/true | grep -o '/[^ ]*/ld-[^ ]*')
	policy 'allow = *' 'deny = cat'
	like_bash "env $loader --version"
	agent "env $loader /usr/bin/cat notes.txt"
	stopped 126 'dynamic loader'
}

@test "git-read has the newer ways to read, and not their neighbours that write" {
	local line
	policy 'allow = @git-read'
	for line in 'config get user.name' 'config list' 'reflog list' '--no-lazy-fetch log' 'notes list'; do
		agent "git $line"
		err_lacks refused
	done
	for line in 'config set a.b c' 'config edit' 'reflog drop --all' 'notes add' 'refs migrate'; do
		agent "git $line"
		stopped 126 refused
	done
}

@test "check says where memory cuts tmp_size short" {
	policy 'preset = dev' 'tmp_size = 8G'
	try sbshctl check
	cat "$OUT" "$ERR" | grep -q 'tmp_size = 8G: .* only 1G, .*`memory`'
	policy 'preset = dev' 'tmp_size = 8G' 'memory = 16G'
	try sbshctl check
	not grep 'tmp_size = 8G:' "$OUT" "$ERR"
}

@test "npm install without a network fails with no retry, and a line names the key" {
	put package.json '{"dependencies": {"is-number": "7.0.0"}}'
	policy 'preset = dev'
	agent 'npm install --loglevel=http'
	status_is 1
	err_has ENOTFOUND 'sbsh: .*`network = '
	err_lacks 'attempt 2'
	agent 'for part in Could\ not\ re solve\ host; do printf "$part" >&2; sleep 0.05; done; false'
	err_has 'sbsh: .*`network = '
}
