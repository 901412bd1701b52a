#!/usr/bin/env bats
# The Docker backend under enforcing AppArmor, userns-remap, cgroup v2 and sbshd's unit. Each test
# also asserts that AppArmor denied nothing but what the test names.
load ../harness/lib
load ../harness/parking

DOCKER=('backend = docker' 'apparmor = required' 'allow = *')

setup_file() { systemctl start docker; }

setup() {
	reset_host "${DOCKER[@]}"
	forget_denials
}

teardown() {
	await no_supervisors
	no_denials
	same "$(docker ps -aq)" ''
}

@test "a closed workspace is readable, the image is not writable, and all is on record" {
	put .env secret
	chmod 700 "$WORKSPACE"
	agent 'ls -A; grep -c a notes.txt
		grep -c " 0  *0 " /proc/self/uid_map; echo kept >/tmp/file; touch /usr/local/bin/planted'
	out_is notes.txt 3 0
	err_has 'Read-only file system'
	logged start '.backend == "docker" and .protections.apparmor == "docker-agent-sandbox (enforce)"
		and .protections.memory == "cgroup v2"'
	await grep -q "$(records start .id).*planted" "$SYSLOG"
}

@test "/tmp starts empty, AppArmor alone hides the kernel's symbols, and memory is bounded" {
	policy "${DOCKER[@]}" 'memory = 32M'
	agent 'ls /tmp; head -n 1 /proc/kallsyms; dd if=/dev/zero of=/dev/null bs=64M count=1'
	status_is 137
	out_is
	err_has 'kallsyms.*Permission denied'
	logged end '.why == "memory"'
	denied 'profile="docker-agent-sandbox" name="/proc/kallsyms"'
}

@test "an account has a slice, which keeps its limits when systemd reloads and goes when it is empty" {
	local slice
	policy "${DOCKER[@]}" 'memory = 64M' 'cpus = 1.5' 'cpu_shares = 2048' 'parked = 0'
	spawn 'echo ready; exec sleep 600'
	slice=$(echo /sys/fs/cgroup/sbsh.slice/"sbsh-user$(id -u agent)".*.slice)
	compgen -G "$slice/docker-*.scope"
	systemctl daemon-reload
	same "$(systemctl show -P MemoryMax "${slice##*/}")" $((72 << 20))
	same "$(cat "$slice"/{memory.max,memory.swap.max,cpu.weight,cpu.max} | xargs)" \
		"$((72 << 20)) 0 200 150000 100000"
	end_clients
	[[ ! -e $slice ]]
}

@test "under the cgroupfs driver, an account has a cgroup that goes with its last container" {
	local account
	cp /etc/docker/daemon.json "$SCRATCH"
	jq '."exec-opts" = ["native.cgroupdriver=cgroupfs"]' "$SCRATCH/daemon.json" >/etc/docker/daemon.json
	systemctl restart docker
	cp "$SCRATCH/daemon.json" /etc/docker/
	policy "${DOCKER[@]}" 'memory = 64M' 'parked = 0'
	spawn 'echo ready; exec sleep 600'
	account=$(echo /sys/fs/cgroup/docker/"sbsh-user$(id -u agent)".*)
	grep -q "/docker/${account##*/}/" "/proc/$(pgrep -x sbsh-init)/cgroup"
	same "$(cat "$account"/{memory.max,cpu.weight} | xargs)" "$((72 << 20)) 100"
	end_clients
	[[ ! -e $account ]]
	systemctl restart docker
}

@test "writes and the network work" {
	policy "${DOCKER[@]}" 'writes = discard' 'network = tunnel localhost:22'
	agent 'echo more >>notes.txt; sbsh diff | tail -n 1; head -c 4 </dev/tcp/127.0.0.1/22; echo'
	gives +more SSH-
	logged connect '.allowed and .port == 22'
}

@test "a container is parked, and serves the next command" {
	park
	agent 'cat notes.txt'
	gives alpha beta gamma
	ran_parked
}

@test "--image works for a member of the group docker" {
	usermod -aG docker other
	try as other agent-sandbox --image agent-base --dir "$WORKSPACE" --command 'cat notes.txt'
	gpasswd -d other docker
	gives alpha beta gamma
}

@test "a plain docker run under the profile reaches syslog" {
	try docker run --rm --read-only --tmpfs /tmp --security-opt apparmor=docker-agent-sandbox \
		agent-base cat /proc/self/attr/current
	gives 'docker-agent-sandbox (enforce)'
	await grep -q 'docker-agent-sandbox (enforce)$' /var/log/syslog
}

# image_unit BASE: has the unit build on a local image.
image_unit() {
	mkdir -p /run/systemd/system/sbsh-image.service.d
	printf '%s\n' '[Service]' "Environment=BASE=$1 PULL=false" >/run/systemd/system/sbsh-image.service.d/base.conf
	systemctl daemon-reload
	systemctl start sbsh-image.service
}

@test "sbsh-image.service rebuilds the image, a failed build leaves the old one, and the timer starts" {
	local old
	old=$(docker images -q agent-base)
	docker tag agent-base original
	not image_unit no-such-base
	same "$(docker images -q agent-base)" "$old"
	# There is no network, so this base's dpkg finds every package.
	docker build -q --network none -t complete - <<<$'FROM original\nRUN ln -s /bin/true /usr/local/bin/dpkg'
	image_unit complete
	policy "${DOCKER[@]}" 'parked = 0'
	agent 'readlink /usr/local/bin/dpkg; find /usr/bin -perm /6000'
	docker tag original agent-base
	gives /bin/true
	[[ $(docker run --rm agent-base find /usr/bin -perm /6000) ]]
	systemctl enable --now sbsh-image.timer
	[[ $(systemctl show -P NextElapseUSecRealtime sbsh-image.timer) ]]
	systemctl disable --now sbsh-image.timer
}
