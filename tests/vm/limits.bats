#!/usr/bin/env bats
# Limits on cgroup v2, in the cgroup that systemd delegates.
load ../harness/lib

SERVICE=/sys/fs/cgroup/system.slice/sbshd.service

setup() { reset_host 'allow = *'; }

teardown() {
	end_clients
	[[ ! -e /swap ]] || { swapoff /swap; rm /swap; }
}

used() { awk '$1 == "usage_usec" { print $2 }' "$1/cpu.stat"; }
are_spinning() { (($(pgrep -cx sha256sum) == $1)); }
cgroup_of() { echo "$SERVICE"/sbsh-user*/"sbsh-$(records start .id | tail -n 1)"; }
has_used() { (($(used "$1") > $2)); }

@test "a memory hog is ended rather than swapped, and sbshd goes on" {
	local hog='head -c 48M /dev/zero >/tmp/hog && rm /tmp/hog && echo held'
	fallocate -l 128M /swap
	chmod 600 /swap
	mkswap -q /swap
	swapon /swap
	try systemd-run --quiet --pipe -p MemoryMax=32M sh -c "$hog"
	gives held
	policy 'allow = *' 'memory = 32M'
	agent "$hog"
	status_is 137
	out_is
	err_has '^sbsh: .*memory'
	logged end '.why == "memory" and .peak_memory > 30e6'
	logged start '[.protections | .memory, .cpu, .pids] | unique == ["cgroup v2"]'
	agent 'echo ran'
	gives ran
	await nothing_left
}

@test "a fork storm stays within pids, and leaves nothing" {
	policy 'allow = *' 'pids = 20'
	spawn "perl -e '\$| = 1; print qq(ready\\n); while (1) { fork // sleep 1 }'"
	local cgroup
	cgroup=$(cgroup_of)
	await grep -qE '^max [1-9]' "$cgroup/pids.events"
	same "$(<"$cgroup/pids.current")" 20
	kill "$CLIENT"
	logged end
	await nothing_left
}

@test "commands share a CPU as cpu_shares says" {
	local spin='echo ready; exec taskset -c 0 sha256sum /dev/zero' light heavy
	policy 'allow = *' 'cpu_shares = 256'
	spawn "$spin"
	light=$(cgroup_of)
	policy 'allow = *' 'cpu_shares = 2048' 'cpus = 1.5'
	spawn "$spin"
	heavy=$(cgroup_of)
	same "$(cat {"$light","$heavy"}/cpu.weight "$heavy/cpu.max" | xargs)" '25 200 150000 100000'
	await are_spinning 2
	# The ratio is 8. Counting the guest's own CPU time keeps the machine's load out of it.
	local light_used heavy_used
	light_used=$(used "$light") heavy_used=$(used "$heavy")
	await has_used "$light" $((light_used + 500000))
	light_used=$(($(used "$light") - light_used)) heavy_used=$(($(used "$heavy") - heavy_used))
	((heavy_used > 2 * light_used)) || fail "used $heavy_used and $light_used microseconds"
}

@test "an account's commands share its memory" {
	policy 'allow = *' 'memory = 64M'
	spawn 'head -c 44M /dev/zero >/tmp/held; echo ready; exec sleep 600'
	same "$(<"$(cgroup_of)/../memory.max")" $((72 << 20))
	agent 'head -c 44M /dev/zero >/tmp/held'
	logged end '.why == "memory"'
}

@test "agent-sandbox uses a cgroup that is delegated to it, and says so where there is none" {
	policy 'allow = *' 'memory = 32M'
	WAY=sandbox agent ls
	stopped 125 Delegate=yes
	try systemd-run --quiet --pipe --uid agent -p Delegate=yes -p OOMPolicy=continue \
		agent-sandbox --dir "$WORKSPACE" -c 'head -c 48M /dev/zero >/tmp/hog'
	stopped 137 memory
}
