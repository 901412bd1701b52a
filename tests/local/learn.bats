#!/usr/bin/env bats
# sbshctl learn, on logs written here.
load ../harness/assert

LOG=$SCRATCH/audit.log

# start ID USER MODE
start() {
	id=$1
	jq -nc --arg time "${TIME:-2026-01-01T00:00:00Z}" '$ARGS.positional | {$time, event: "start", id: .[0], user: .[1], mode: .[2]}' --args "$@" >>"$LOG"
}

# ran PATH ARGV...: an exec that only learn mode let through, unless $MORE says otherwise.
ran() {
	# The x keeps jq from reading an argument as its own option.
	jq -nc --arg id "$id" --argjson more "${MORE:-null}" '$ARGS.positional | map(.[1:]) |
		{event: "exec", $id, path: .[0], argv: .[1:], allowed: true, listed: false} + $more' \
		--args "${@/#/x}" >>"$LOG"
}

# used NAME ARG...
used() { ran "$(realpath "$(PATH=/usr/local/bin:/usr/bin:/bin type -P "$1")")" "$@"; }

learn() { try "$BUILD/bin/sbshctl" learn --config conf/sbsh.conf "$@" "$LOG"; }
rules() { sed -n '2,${s/^allow =//; s/^ *//; s/,$//; p}' "$OUT" | paste -sd '|'; }

@test "a run becomes a section that allows its subcommands and no others" {
	start 1 root learn
	used git -C sub commit -m 'a, b'
	used git commit --amend
	used git stash pop
	used make
	used awk 1
	ran /srv/project/build.sh ./build.sh --all
	MORE='{"listed": true}' used cat x
	MORE='{"allowed": false}' used rm x
	learn
	status_is 0
	same "$(rules)" '/srv/project/build.sh|Bash(make)|awk|git commit *|git stash pop *'
	cp "$OUT" "$SCRATCH/learned.conf"
	try "$BUILD/bin/sbshctl" explain --config "$SCRATCH/learned.conf" --user root 'git commit -m x; make'
	status_is 0
	try "$BUILD/bin/sbshctl" explain --config "$SCRATCH/learned.conf" --user root 'git push'
	status_is 126
}

@test "only commands in learn mode count, for each user apart" {
	start 1 ann learn
	used cat
	start 2 root learn
	used ls
	start 3 root enforce
	used rm
	echo '{"event": "exec", "id": "2", "pa' >>"$LOG"
	learn
	gives '[user ann]' 'allow = cat' '' '[user root]' 'allow = ls'
	err_has 'audit.log:7: not a record'
	learn --user root
	gives '[user root]' 'allow = ls'
	learn --user nobody
	stopped 125 'mode = learn'
}

@test "no text of the agent's widens the section" {
	start 1 root learn
	for word in '*' 'x, rm' $'x\nallow = *' 'x #' '"' '' '@git' "x\\"; do
		used git "$word"
		used git --unlisted "$word"
		ran "/srv/project/$word*" "$word"
		ran "$(realpath /bin/cat)" "$word"
	done
	ran "$(realpath /bin/cat)" rm
	ran /srv/project/rm rm
	MORE='{"argv_encoding": "base64", "argv": ["Z2l0", "YWRk", "/w=="]}' used git
	learn
	status_is 0
	same "$(rules)" '/srv/project/rm|cat|git --unlisted @git|git @git *|git add *'
	err_has 'left out'
}

# refused EVENT FIELDS: a record of the proxy's.
refused() { jq -nc --arg id "$id" --arg event "$1" "{\$event, \$id, allowed: false, status: 403} + {$2}" >>"$LOG"; }

@test "refused names, ports and requests become network rules, less what is denied, allowed, private or not plain" {
	printf '%s\n' '[user ann]' 'network = GET api.test, *.wild.test' 'deny = DELETE api.test, b.wild.test, lone.test' >"$SCRATCH/ann.conf"
	start 1 ann learn
	for host in new.test new.test b.wild.test lone.test api.test wpad 'x.test, *' '*.test' $'x.test\nallow = *'; do
		refused connect "host: $(jq -n --arg host "$host" '$host'), port: null"
	done
	refused connect 'host: "api.test", port: 8443'
	refused connect 'host: "api.test", port: 22'
	refused connect 'host: "10.0.0.5", port: 80'
	refused connect 'host: "localhost", port: 8080'
	refused http 'method: "POST", url: "https://api.test/v1/items?key=1"'
	for path in '*' 'a,b' a/../b; do refused http "method: \"PUT\", url: \"https://api.test/$path\""; done
	refused http 'method: "tunnel", url: "https://api.test:8443/"'
	refused http 'method: "DELETE", url: "https://api.test/v1/items"'
	refused http 'method: "PATCH", url: "https://api.test/malformed", status: 400'
	start 2 ann enforce
	refused connect 'host: "enforced.test", port: null'
	learn --config "$SCRATCH/ann.conf"
	gives '[user ann]' 'network = POST api.test/v1/items,' '          api.test:8443,' '          new.test'
	err_has 'left out, since the policy denies it: b.wild.test'
	err_has 'left out, since the policy denies it: lone.test'
	err_has 'left out, since it needs a tunnel'
	err_has 'private address: 10.0.0.5'
}

@test "--since leaves out what is older, even within a command" {
	TIME=2026-01-01T10:00:00.000000Z start 1 root learn
	MORE='{"time": "2026-01-01T10:00:01.000000Z"}' used cat
	MORE='{"time": "2026-01-02T10:00:00.000000Z"}' used ls
	TIME=2026-01-01T11:00:00.000000Z start 2 ann learn
	learn --since 2026-01-02T00:00:00Z
	gives '[user root]' 'allow = ls'
	learn --since 2026-01-03
	stopped 125 'since then'
	learn --since soon
	stopped 125 'is no time'
	try "$BUILD/bin/sbshctl" check --since 2h
	stopped 125 'not an option'
}
