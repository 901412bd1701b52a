#!/usr/bin/env bats
# Every process of a command that has everything on: its user, and its seccomp filter.
load ../harness/lib
load ../harness/parking
load ../harness/shell

DEPLOY=/etc/sbsh/secrets/deploy

setup() {
	reset_host
	mkdir -p "${DEPLOY%/*}"
	ssh-keygen -q -t ed25519 -N '' -f "$DEPLOY" <<<y
	policy 'allow = @default, ssh-add' 'writes = keep' 'background = keep' 'network = tunnel localhost:22' \
		'secrets = deploy' '[secret deploy]' "file = $DEPLOY" 'pass = ssh-agent'
}

# Prints "NAME USER MODE" for each kind of process that is sbsh's by its name, or descends from such
# a process. The mode is that of Seccomp in /proc: 2 for a filter. A filter that the tests themselves
# run under does not count.
list_processes() {
	local inherited
	inherited=$(awk '$1 == "Seccomp_filters:" { print $2 }' /proc/self/status)
	grep -hsE '^(Name|State|Pid|PPid|Uid|Seccomp|Seccomp_filters):' /proc/[0-9]*/status | awk -v inherited="$inherited" '
		FILENAME == "/etc/passwd" { split($0, entry, ":"); users[entry[3]] = entry[1]; next }
		{ field[$1] = $2 }
		$1 == "Uid:" { uid = $2 == $3 && $2 == $4 ? $2 : "mixed" }
		$1 == "Seccomp_filters:" && field["State:"] != "Z" {
			pid = field["Pid:"]
			parents[pid] = field["PPid:"]
			rows[pid] = field["Name:"] " " users[uid] " " ($2 > inherited ? field["Seccomp:"] : 0)
		}
		END {
			for (pid in rows)
				for (at = pid; at in rows; at = parents[at])
					if (rows[at] ~ /^sbsh/)
						print rows[pid]
		}' /etc/passwd - | LC_ALL=C sort -u
}

# The client, sbsh, has only the account's own rights.
EXPECTED='bash agent 2
sbsh agent 0
sbsh-editor agent 2
sbsh-init agent 2
sbsh-logger sbsh-logger 2
sbsh-loopback agent 2
sbsh-monitor root 0
sbsh-overlays root 0
sbsh-parked sbsh-daemon 2
sbsh-proxy sbsh-proxy 2
sbsh-root root 0
sbsh-runner agent 2
sbsh-session agent 2
sbsh-ssh-keys sbsh-proxy 2
sbsh-supervisor sbsh-daemon 2
sbshd sbsh-daemon 2
sleep agent 2
ssh-agent sbsh-proxy 2'

is_as_expected() { [[ $(list_processes) == "$EXPECTED" ]]; }

@test "every process has its user, and all but root's and the client have a seccomp filter" {
	open_prompt
	press 'ssh-add -l; sleep 600\r'
	see ED25519
	agent true
	await is_parked
	await is_as_expected || diff <(echo "$EXPECTED") <(list_processes)
}
