#!/usr/bin/env bats
# sbshctl check, and the files that make up a policy.
load ../harness/assert

CONF=$SCRATCH/sbsh.conf
SETTINGS=$SCRATCH/settings.json

conf() { printf '%s\n' "$@" >"$CONF"; }
check() { try timeout "$PATIENCE" "$BUILD/bin/sbshctl" check --config "$CONF" "$@"; }

@test "the shipped policy has nothing to warn of" {
	CONF=conf/sbsh.conf check
	gives '[default]' 'allow = @default'
}

@test "no built-in preset has a warning about its own rules" {
	local presets preset
	mapfile -t presets < <(sed -n 's/^\[preset \(.*\)]$/\1/p' conf/presets.conf)
	((${#presets[@]} >= 5))
	for preset in "${presets[@]}" claude,dev codex,dev; do
		conf '[default]' "preset = $preset"
		check
		status_is 0
		if [[ $preset == logs ]]; then
			same "$(grep -c warning: "$OUT")" 1
			out_has 'warning: .*:2: preset = logs: .*its own records'
		else
			out_lacks warning:
		fi
	done
}

@test "a built-in set gets one warning at most, and none where every program is allowed" {
	local sets
	sets=$(sed -n 's/^\[set \(.*\)]$/@\1,/p' conf/tools.conf | xargs)
	conf '[default]' "allow = $sets"
	check
	same "$(grep warning: "$OUT" | cut -d' ' -f3 | xargs)" '@c @go @node @python'
	conf '[default]' 'preset = dev' "allow = $sets python3, make test, Bash(time:*)"
	check
	status_is 0
	out_lacks warning:
	conf '[default]' 'allow = @own' '[set own]' 'allow = perl'
	check
	out_has "warning: .*:4: 'perl' .from @own. allows an interpreter"
}

@test "each trade that sbsh(7) lists gets its warning" {
	local trades trade
	mapfile -t trades < <(sed -n '/^.Ss Trades/,/^.El/s/^.It \([^\t]*\)\t.*/\1/p' man/sbsh.7)
	((${#trades[@]} >= 15))
	for trade in "${trades[@]}"; do
		case $trade in
		runs*) conf '[default]' 'allow = ls' '[tool ls]' "$trade" ;;
		pass*) conf '[default]' 'secrets = a' '[secret a]' 'from_env = A' 'env = A' "$trade" ;;
		publish* | background*) conf '[default]' 'preset = dev' "$trade" ;;
		*) conf '[default]' "$trade" ;;
		esac
		check
		status_is 0
		same "$(grep -c warning: "$OUT")" 1
		grep warning: "$OUT" | grep -F "${trade/allow = \*/every program}"
	done
}

@test "each other warning that sbshctl(8) names is given" {
	local setting warning
	while IFS='|' read -r setting warning; do
		conf '[default]' "$setting"
		check
		status_is 0
		out_has "^# warning: .*$warning"
	done <<-'END'
		allow = Bash(LD_PRELOAD=*)|can never match
		allow = python3|an interpreter
		allow = make test|start any program
		network = tunnel a.test:22|neither checked nor recorded
		network = *|send the workspace anywhere
		env = *|secrets included
		image = never-imported|no image never-imported
	END
}

@test "conf.d is read in order beside sbsh.conf, and other files there get a note" {
	conf '[default]' 'pids = 1'
	mkdir "$SCRATCH/conf.d"
	printf '[default]\npids = %s' 3 >"$SCRATCH/conf.d/20.conf"
	printf '[default]\npids = %s' 2 >"$SCRATCH/conf.d/10.conf"
	printf '[default]\npids = %s' 4 >"$SCRATCH/conf.d/30.conf.txt"
	check --user root
	out_has '^#   pids = 3$'
	out_has 'note: .*30.conf.txt: not read'
	cp "$CONF" "$SCRATCH/other.conf"
	CONF=$SCRATCH/other.conf check --user root
	out_has '^#   pids = 1$'
}

@test "a fault in anyone's section breaks the policy" {
	conf '[user someone]' 'dney = rm'
	check --user root
	stopped 125 "sbsh.conf:2: .*did you mean 'deny'"
}

@test "an account that does not exist still gets its section" {
	conf '[user not-yet]' 'timeout = 5m'
	check --user not-yet
	status_is 0
	out_has '^#   timeout = 5m$'
	err_has 'no account named not-yet'
}

@test "what is missing, too large or no regular file is refused" {
	check
	stopped 125 'No such file'
	mkfifo "$CONF"
	check
	stopped 125 'not a regular file'
	rm "$CONF"
	truncate -s 1G "$CONF"
	check
	stopped 125 '1 MiB'
}

@test "a setting that gives more than it seems to gets a warning" {
	conf '[default]' 'mounts = /var/log' 'env = BASH_ENV' 'deny = rm cat' \
		'[user not-yet]' 'allow = python3' '[group none-yet]' 'mode = untraced'
	check
	status_is 0
	out_has 'warning: .*:2: .*its own records'
	out_has 'warning: .*:3: .*run code'
	out_has 'warning: .*:4: .*commas separate rules'
	out_has 'warning: .*:6: .*python3'
	out_has 'warning: .*untraced'
	out_has 'note: .*:7: .*no group named none-yet'
}

@test "a deny that may be shorter than was meant gets a note" {
	conf '[default]' 'deny = ps -o pid,comm' '  rm ; curl' '  git push *;wget'
	check
	out_has "note: .*:2: the comma after 'ps -o pid' ends the rule"
	out_has "note: .*:3: '; curl' is read as more rules"
	out_has 'note: .*:4: the ; is read as part of a rule, and also as its end'
}

@test "a deny holds when its quotes take in a comment" {
	conf '[default]' 'allow = *' 'deny = "rm, git push * # not here"'
	check
	out_has 'note: .*:3: the # in quotes'
	try "$BUILD/bin/sbshctl" explain --config "$CONF" 'git push origin'
	status_is 126
}

@test "claude_settings adds Bash rules, with its asks" {
	conf '[default]' 'claude_settings = settings.json'
	printf '%s\r\n' $'\xef\xbb\xbf{"model": "x", "permissions": {' '"allow": ["Bash(ls:*)",' \
		'"WebFetch(domain:a.example)", "WebSearch"],' '"deny": ["Bash(rm:*)"], "ask": ["Bash(ls -R)"]}}' >"$SETTINGS"
	check
	status_is 0
	out_has '^allow = Bash\(ls:\*\), WebFetch\(domain:a.example\)$'
	out_has '^deny = Bash\(rm:\*\)$'
	out_has '^ask = Bash\(ls -R\)$'
	out_has 'note: .*settings.json:3: WebSearch.* passed over'
}

@test "settings that could lose a deny are refused" {
	conf '[default]' 'claude_settings = settings.json'
	for json in '{"permissions": {"deny": ["Bash(rm)"], "deny": []}}' '{"deny": ["Bash(rm)"]}' \
		'{"permissions": {"deny": "Bash(rm)"}}' '{"permissions": {"Deny": ["Bash(rm)"]}}' \
		'{"permissions": {"deny": [["Bash(rm)"]]}}' '{"permissions": {"deny": ["Bash(rm"]}}' '[]' ''; do
		echo "$json" >"$SETTINGS"
		check
		stopped 125 settings.json
	done
}

@test "explain says when it cannot see the image's files" {
	conf '[default]' 'allow = ls' '[user root]' 'backend = docker'
	try "$BUILD/bin/sbshctl" explain --config "$CONF" --user root ls
	status_is 0
	err_has "^sbsh: note: .*host's files.*agent-base"
	try "$BUILD/bin/sbshctl" explain --config "$CONF" --user daemon ls
	status_is 0
	err_lacks note
}

@test "github brings its preset, and check says where a push or the token is not held" {
	printf '%s\n' '[default]' 'github = https://github.com/acme/shop.git' 'git_push = agent/*, git.test main' \
		'network = GET api.github.com, tunnel github.com:22' >"$SCRATCH/git.conf"
	try "$BUILD/bin/sbshctl" check --config "$SCRATCH/git.conf"
	status_is 0
	out_has '^preset = github$'
	out_has '^github = acme/shop$'
	out_has 'warning: git_push = agent/\*: it does not hold for .* tunnel github.com:22'
	out_has 'warning: git_push = git.test main: neither'
	out_has 'warning: network = GET api.github.com: the token then reads'
	cp "$OUT" "$SCRATCH/printed.conf"
	try "$BUILD/bin/sbshctl" check --config "$SCRATCH/printed.conf"
	cmp "$OUT" "$SCRATCH/printed.conf"
}
