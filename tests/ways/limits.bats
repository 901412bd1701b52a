#!/usr/bin/env bats
# Memory, processes, CPU and space.
load ../harness/lib

# need_controller NAME. A user's agent-sandbox is given cgroups to use, as an admin might.
need_controller() {
	local top
	has_controller "$1" || skip "no $1 cgroup controller"
	[[ $WAY == sandbox ]] || return 0
	[[ ! -f /sys/fs/cgroup/cgroup.controllers ]] || skip "delegating cgroup v2 needs systemd"
	for top in /sys/fs/cgroup/*/; do
		mkdir -p "$top/delegated"
		chown -R agent "$top/delegated"
		echo 0 >"$top/delegated/cgroup.procs"
	done
}

OWN_CGROUP='sbsh-[0-9a-f]+'
[[ $BACKEND != docker ]] || OWN_CGROUP='docker/sbsh-user[^/]+/[0-9a-f]+'

# The running command's value of whichever of these control files exists.
control() {
	local name
	for name; do find /sys/fs/cgroup -regex ".*/$OWN_CGROUP/$name" -exec cat {} +; done
}

ALLOCATE="perl -e 'vec(\$x, 100e6, 8) = 1; print qq(held\\n)'"
FORK="perl -e 'while (\$n < 40) { \$pid = fork // last; \$pid or sleep 600; \$n++ } print qq(\$n\\n)'"

@test "memory ends a command that takes more" {
	need_controller memory
	policy 'allow = *' 'memory = 256M'
	agent "$ALLOCATE"
	gives held
	logged end '.peak_memory > 100e6'
	policy 'allow = *' 'memory = 32M'
	agent "$ALLOCATE"
	status_is 137
	err_has '^sbsh: .*memory'
	logged end '.why == "memory"'
	await nothing_left
}

@test "files in /tmp count as memory" {
	need_controller memory
	policy 'allow = *' 'memory = 32M'
	agent 'head -c 100M /dev/zero >/tmp/big && echo written'
	out_is
	logged end '.why == "memory"'
	await nothing_left
}

@test "a command's memory is never swapped" {
	need_controller memory
	policy 'allow = *'
	spawn 'echo ready; exec sleep 600'
	[[ $(control memory.swappiness memory.swap.max) ]] || skip "the kernel has no swap"
	same "$(control memory.swappiness memory.swap.max | sort -u)" 0
}

@test "address space that is never touched is not limited" {
	policy 'allow = *'
	agent 'ulimit -v'
	gives unlimited
}

@test "pids bounds a command's processes" {
	need_controller pids
	policy 'allow = *'
	agent "$FORK"
	gives 40
	policy 'allow = *' 'pids = 20'
	agent "$FORK"
	out_has '^1[5-9]$'
	await nothing_left
}

@test "cpus and cpu_shares reach the command's cgroup" {
	need_controller cpu
	policy 'allow = *' 'cpus = 0.5' 'cpu_shares = 2'
	spawn 'echo ready; exec sleep 600'
	same "$(control cpu.cfs_quota_us cpu.cfs_period_us cpu.max | xargs)" '50000 100000'
	[[ $(control cpu.shares) == 2 || $(control cpu.weight) == 1 ]]
	await pgrep -x sleep
	grep -E '^(0:|[0-9]+:cpu(,cpuacct)?):.*/'"$OWN_CGROUP" "/proc/$(pgrep -x sleep)/cgroup"
}

HOLD="perl -e '\$| = 1; vec(\$x, 44e6, 8) = 1; print qq(ready\\n); sleep 600'"

@test "an account's commands share its memory, and leave another's alone" {
	need_controller memory
	policy 'allow = *' 'memory = 64M'
	spawn "$HOLD"
	if [[ $WAY != sandbox ]]; then
		useradd -s /usr/local/bin/sbsh -G sbsh apart
		try su apart -c "${HOLD/sleep 600/}"
		gives ready
		same "$(records end .why)" exit
	fi
	agent "${HOLD/sleep 600/}"
	logged end '.why == "memory"'
}

# The directory above the newest sleep's cgroup, in the hierarchy that has this controller.
account_cgroup() {
	local controllers path
	IFS=: read -r _ controllers path < <(grep -E "^0:|[:,]$1[:,]" "/proc/$(pgrep -nx sleep)/cgroup")
	echo "/sys/fs/cgroup/$controllers${path%/*}"
}

are_sleeping() { (($(pgrep -cx sleep) == $1)); }

@test "an account's commands have one weight and one cap, in a cgroup that goes with the last" {
	need_controller cpu
	local account first
	policy 'allow = *' 'cpus = 0.5' 'cpu_shares = 2048'
	spawn 'echo ready; exec sleep 600'
	await are_sleeping 1
	account=$(account_cgroup cpu) first=$CLIENT
	[[ ${account##*/} == "sbsh-user$(id -u agent)".* ]]
	[[ $(cat "$account"/cpu.{shares,weight} 2>/dev/null) =~ ^(2048|200)$ ]]
	same "$(cat "$account"/cpu.{cfs_quota_us,cfs_period_us,max} 2>/dev/null | xargs)" '50000 100000'
	spawn 'echo ready; exec sleep 600'
	await are_sleeping 2
	same "$(account_cgroup cpu)" "$account"
	kill "$first"
	await are_sleeping 1
	[[ -d $account ]]
	end_clients
	[[ ! -e $account ]]
}

@test "a lower limit on memory ends no command that is running" {
	need_controller memory
	policy 'allow = *' 'memory = 64M'
	spawn "$HOLD"
	policy 'allow = *' 'memory = 24M'
	agent 'echo ran'
	gives ran
	same "$(records end .why)" exit
}

@test "a command that has all its pids leaves the account's next one its own" {
	need_controller pids
	policy 'allow = *' 'pids = 20'
	spawn "perl -e '\$| = 1; while (defined(\$pid = fork)) { \$pid or sleep 600 } print qq(ready\\n); sleep 600'"
	agent "$FORK"
	out_has '^1[5-9]$'
}

@test "without a cgroup, a limit that was asked for stops the command" {
	only sandbox "sbshd has cgroups"
	local limit
	for limit in 'memory = 1G' 'pids = 100' 'cpus = 1'; do
		policy 'allow = *' "$limit"
		agent 'echo ran'
		stopped 125 cgroup
	done
}

@test "without a cgroup, the defaults fall back to rlimits, on the record" {
	only sandbox "sbshd has cgroups"
	agent 'ulimit -u'
	out_has '^5[0-9][0-9]$'
	logged start '.protections | tostring | contains("rlimit")'
	skip_if_sanitised "a sanitised build leaves RLIMIT_DATA out"
	agent 'ulimit -d'
	gives $((2 * 1024 * 1024))
}

@test "tmp_size bounds /tmp" {
	policy 'allow = *' 'tmp_size = 1M'
	agent 'head -c 900K /dev/zero >/tmp/a && echo fits; head -c 200K /dev/zero >/tmp/b'
	out_is fits
	err_has 'No space left'
}

@test "max_commands bounds an account's commands at once" {
	only ssh su "only sbshd counts commands"
	policy 'allow = *' 'max_commands = 2'
	await nothing_left
	spawn 'echo ready; exec sleep 600'
	spawn 'echo ready; exec sleep 600'
	agent 'echo ran'
	stopped 125 max_commands
	kill "$(shell_pid)"
	logged end
	agent 'echo ran'
	gives ran
}
