#!/usr/bin/env bats
# What only the Docker backend has, against a real engine. tests/ways has the rest.
load ../harness/lib

setup_file() { printf '[default]\nallow = *\n' >/srv/open.conf; }
setup() { reset_host 'allow = *'; }

teardown() {
	[[ -f /run/test/dockerd.pid ]] || start_shipped_dockerd
	kill -CONT "$(pid_of dockerd)"
	end_clients
}

inspect() { docker inspect "sbsh-$(records start .id | tail -n 1)" | jq -c ".[0] | $1"; }

# sandbox_as ACCOUNT LINE OPTION...
sandbox_as() {
	try as "$1" agent-sandbox --config /srv/open.conf --image agent-base --dir "$WORKSPACE" \
		"${@:3}" --command "$2"
}

# derive NAME INSTRUCTION...
derive() { printf '%s\n' 'FROM agent-base' "${@:2}" | docker build -q -t "$1" - &>/dev/null; }

@test "Docker is asked for every protection" {
	policy 'allow = *' 'memory = 64M' 'cpu_shares = 512' 'tmp_size = 1M'
	spawn 'echo ready; exec sleep 600'
	same "$(inspect '.HostConfig | [.ReadonlyRootfs, .Privileged, .CapDrop, .NetworkMode]')" \
		'[true,false,["ALL"],"none"]'
	same "$(inspect '.HostConfig | [.Memory, .CpuShares, .Tmpfs["/tmp"]]')" \
		'[67108864,512,"rw,noexec,nosuid,nodev,mode=1777,size=1048576"]'
	same "$(inspect '.HostConfig.SecurityOpt[0]')" '"no-new-privileges"'
	same "$(inspect '.Config.Labels["sbsh.command"]')" "\"$(records start .id)\""
	# Docker's filter, init's and the command's.
	await pgrep -x sleep
	same "$(($(filters_of "$(pgrep -x sleep)") - $(filters_of self)))" 3
}

filters_of() { awk '$1 == "Seccomp_filters:" { print $2 }' "/proc/$1/status"; }

@test "output reaches the log and syslog, and none of Docker's files" {
	spawn 'echo ready marker$((6 * 7)); exec sleep 600'
	logged output '.data | contains("marker42")'
	await grep -q marker42 "$SYSLOG"
	same "$(inspect .HostConfig.LogConfig.Type)" '"none"'
	not grep -rl marker42 /run/test/docker/{,*/}containers
}

@test "no process of the account's holds Docker's socket, and init's is spent" {
	spawn 'socat -u UNIX-CONNECT:/run/sbsh-init.socket - || echo ready; exec sleep 600'
	same "$(ss -Hx src /var/run/docker.sock)" ''
	not as agent docker version
}

# Prints the pid of each process with a connection that the stopped engine has not accepted.
socket_holders() { ss -Hxp | awk '$1 == "u_str" && $8 == 0' | grep -o 'pid=[0-9]*' | cut -d = -f 2; }

@test "only sbsh-docker holds a connection to the engine, with no right of its own" {
	local client
	has_waiting_client() { client=$(socket_holders | grep .) && [[ $client == "$(pgrep -x sbsh-docker)" ]]; }
	kill -STOP "$(pid_of dockerd)"
	send true &
	await has_waiting_client
	same "$(ps -o uid=,gid=,supgid= -p "$client" | xargs)" '65535 65535 -'
	grep -qx 'CapPrm:.0*' "/proc/$client/status"
	same "$(($(filters_of "$client") - $(filters_of self)))" 1
	not setpriv --reuid 65535 --regid 65535 --clear-groups cat "/proc/$client/maps"
	kill -CONT "$(pid_of dockerd)"
	wait $!
}

@test "the mounter is the account, and root serves its requests only in their order" {
	local helper=/usr/local/libexec/sbsh/sbsh-mounter steps
	with_steps() {
		echo "$1" >/srv/mounter-steps
		try unshare -m sh -c 'mount --bind "$1" "$2" && shift 2 && exec "$@"' - "$PROBES/mounter" \
			"$helper" agent-sandbox --config /srv/open.conf --image agent-base \
			--dir "$WORKSPACE" --command 'echo ran'
	}
	with_steps 'map enter point seal'
	# CAP_SYS_CHROOT alone, which bars tracing until the program has started.
	stopped 125 "uid $(stat -c %u "$WORKSPACE"), capabilities 40000, answers 0 0 0 0"
	for steps in 'map point' 'map enter seal point' 'map map' 'map enter finish'; do
		with_steps "$steps"
		stopped 125 'Protocol error'
	done
	await nothing_left
}

@test "a home of mode 0700 is readable, with the account's rights and no more" {
	install -D -m 644 "$WORKSPACE/notes.txt" "$WORKSPACE/closed/file"
	chmod 700 "$WORKSPACE" "$WORKSPACE/closed"
	chmod 600 "$WORKSPACE/notes.txt"
	policy 'allow = *' 'hide = closed/.env'
	agent 'cat notes.txt closed/file'
	out_is alpha beta gamma
	err_has 'closed/file: Permission denied'
}

@test "the image's entry point, user and directory are not used" {
	derive odd 'ENTRYPOINT ["false"]' 'USER 0' 'WORKDIR /usr' 'ENV PLANTED=1'
	policy 'allow = *' 'image = odd'
	agent 'whoami; pwd; echo "${PLANTED-unset}"'
	gives agent "$WORKSPACE" unset
	logged start '.backend == "docker" and .image == "odd"'
}

@test "an image that has no bash stops the command" {
	skip_if_sanitised "a sanitised init needs libraries that the image lacks"
	tar -c -C "$WORKSPACE" notes.txt | docker import - bare
	policy 'allow = *' 'image = bare'
	agent 'echo ran'
	stopped 125 'no bash' install
	await nothing_left
}

@test "an image that is missing or declares a volume stops the command" {
	policy 'allow = *' 'image = absent'
	agent 'echo ran'
	stopped 125 'no image absent' build
	derive roomy 'VOLUME /data'
	policy 'allow = *' 'image = roomy'
	agent 'echo ran'
	stopped 125 /data VOLUME
	policy 'allow = *' 'image = host'
	agent 'echo ran'
	stopped 125 'backend = namespace'
	await nothing_left
}

@test "an engine that is hung or stopped stops the command" {
	local -x PATIENCE=60
	kill -STOP "$(pid_of dockerd)"
	agent 'echo ran'
	kill -CONT "$(pid_of dockerd)"
	stopped 125 'does not answer' 'restart docker'
	stop dockerd
	agent 'echo ran'
	stopped 125 'cannot reach Docker' 'start docker'
	logged refuse '.status == 125'
}

@test "a container that is killed from outside gives 125" {
	spawn 'echo ready; exec sleep 600'
	docker kill "sbsh-$(records start .id)"
	finish
	status_is 125
	await nothing_left
}

@test "running out of memory is noticed even with a job left behind" {
	has_controller memory || skip "no memory cgroup controller"
	policy 'allow = *' 'memory = 32M'
	agent "sleep 600 & perl -e 'vec(\$x, 100e6, 8) = 1'"
	status_is 137
	logged end '.why == "memory"'
}

@test "after a crash the sweep removes sbsh's container, and no other" {
	local id
	spawn 'trap "" HUP TERM; echo ready; sleep 600'
	id=$(records start .id)
	docker create --name stranger agent-base true
	docker create --name another-log --label sbsh.command=0123456789abcdef agent-base true
	kill_with_children "$(pid_of sbshd)"
	await not pgrep -x sleep
	docker inspect "sbsh-$id" >/dev/null
	rm /run/test/sbshd.pid
	start_sbshd
	logged end ".id == \"$id\" and .why == \"lost\""
	same "$(docker ps -a --format '{{.Names}}' | sort | xargs)" 'another-log stranger'
	docker rm stranger another-log
	await nothing_left
}

# kill_in_creation VICTIM COMMAND...: the engine's directory for a container comes before its listing.
kill_in_creation() {
	local client victim
	kill -STOP "$(pid_of dockerd)"
	"${@:2}" &>/dev/null 3>&- &
	client=$!
	await pgrep -x sbsh-docker
	victim=$(pgrep -n -x "$1")
	kill -CONT "$(pid_of dockerd)"
	timeout 60 bash -c 'until compgen -G "$1" >/dev/null; do :; done; kill -KILL "$2"' - \
		'/run/test/docker/*/containers/*' "$victim"
	wait "$client" || true
}

@test "a container that the engine is still making when its client is killed is removed" {
	can_remap || skip "the engine's directories are laid out otherwise without userns-remap"
	policy 'allow = *' 'parked = 0'
	usermod -aG docker other
	for _ in 1 2 3 4; do
		kill_in_creation sbsh-docker send 'sleep 1'
		await nothing_left
		kill_in_creation sbsh-monitor send 'sleep 1'
		await nothing_left
		kill_in_creation sbsh-docker sandbox_as other 'sleep 1'
		await nothing_left
	done
}

@test "a running sbshd goes on after sbsh is installed again" {
	make -s -C "$SOURCE" -o all BUILD="$BUILD" install >/dev/null
	agent ls
	gives notes.txt
}

@test "--image works for root, even beneath a closed directory" {
	install -D "$WORKSPACE/notes.txt" /root/project/notes.txt
	try agent-sandbox --config /srv/open.conf --image agent-base --dir /root/project \
		--command 'whoami; cat "$PWD/notes.txt"'
	gives nobody alpha beta gamma
	logged start '.backend == "docker"'
	try agent-sandbox --image host --dir /root/project --command true
	logged start '.backend == "namespace"'
}

@test "--image gives 125 to someone outside the group docker" {
	sandbox_as agent 'echo ran'
	stopped 125 'group docker' 'sbshctl image import'
}

@test "under userns-remap, a member of docker reads what everyone may, or is told" {
	can_remap || skip "tmpfs has no idmapped mounts before Linux 6.3"
	usermod -aG docker other
	sandbox_as other 'cat notes.txt'
	gives alpha beta gamma
	chown other "$WORKSPACE"
	chmod 700 "$WORKSPACE"
	sandbox_as other 'cat notes.txt'
	stopped 125 userns-remap 'as root'
	nothing_left
}

@test "what takes root is refused to a member of docker" {
	local setting
	usermod -aG docker other
	for setting in writes=discard network=localhost:8000; do
		sandbox_as other 'echo ran' --set "$setting"
		stopped 125 "${setting%=*}. takes root"
	done
}

@test "kept files last, and count against the next command's memory" {
	policy 'allow = *' 'writes = keep' 'memory = 64M'
	agent 'echo more >>notes.txt; head -c 8M /dev/zero >/tmp/kept'
	spawn 'tail -n 1 notes.txt; ls /tmp; echo ready; exec sleep 600'
	out_is more kept ready
	(($(inspect .HostConfig.Memory) <= 56 * 1024 * 1024))
	try sbshctl diff --user agent
	out_has '^\+more$'
	agent 'sbsh reset'
}

@test "a container that fails leaves no proxy to wait for" {
	policy 'allow = *' 'network = localhost:8000' 'mounts = /srv/missing'
	agent 'echo ran'
	stopped 125 /srv/missing
	not pgrep -x sbsh-proxy
}

@test "a plain docker run of the built image reaches syslog" {
	can_remap || skip "the shipped daemon.json needs Linux 6.3 here"
	docker build -q --network none --build-arg BASE=agent-base --build-arg PACKAGES= -t built - \
		<"$SOURCE/install/Dockerfile.agent"
	try docker run --rm --read-only --tmpfs /tmp built
	status_is 0
	out_has 'agent-base works'
	await grep -qs 'agent-base works' "$SYSLOG" /var/log/syslog
}

@test "install-docker never overwrites daemon.json" {
	local make=(make -s -C "$SOURCE" install-docker DESTDIR="$SCRATCH/stage")
	"${make[@]}"
	cmp "$SCRATCH/stage/etc/docker/daemon.json" "$SOURCE/install/daemon.json"
	echo '{}' >"$SCRATCH/stage/etc/docker/daemon.json"
	try "${make[@]}"
	out_has userns-remap
	same "$(<"$SCRATCH/stage/etc/docker/daemon.json")" '{}'
}

@test "without userns-remap, sbshd and a member of docker both get the whole workspace" {
	stop dockerd
	start_dockerd
	usermod -aG docker other
	put .env secret
	install -D -m 644 "$WORKSPACE/notes.txt" "$WORKSPACE/closed/file"
	chmod 700 "$WORKSPACE" "$WORKSPACE/closed"
	local line='ls -A; cat notes.txt closed/file; touch new; sbsh --version'
	policy 'allow = *' 'hide = closed/.env'
	agent "$line"
	out_is closed notes.txt alpha beta gamma "$(sbsh --version)"
	err_has 'closed/file: Permission denied'
	err_has 'Read-only file system'
	chown other "$WORKSPACE"
	mkdir '/srv/a,b:c'
	echo single >'/srv/a,b:c/file'
	ln -s 'a,b:c' /srv/alias
	sandbox_as other "$line; cat /srv/alias/file" --set hide=closed/.env --set mounts=/srv/alias
	out_is closed notes.txt alpha beta gamma "$(sbsh --version)" single
	err_has 'closed/file: Permission denied'
	err_has 'Read-only file system'
	await nothing_left
	stop dockerd
}

@test "without root, credentials are hidden at any depth and in a mounted home" {
	usermod -aG docker other
	put a/b/.env.production secret
	put a/b/x.db secret
	put a/b/plain shown
	put tls/server.pem "$(openssl genpkey -algorithm ed25519)" secret
	chmod 755 /home/other
	echo secret | as other tee /home/other/.npmrc >/dev/null
	local line='grep -rlx -e secret -e shown . /home/other'
	same "$(as other env -C "$WORKSPACE" bash -c "$line" | wc -l)" 5
	sandbox_as other "$line" --set 'hide=*.db' --set mounts=%h
	gives ./a/b/plain
}

@test "without root, git has neither its credentials nor a hidden file to miss" {
	usermod -aG docker other
	put .env secret
	unconfined 'git init -q && git add -A && git commit -qm First &&
		git remote add origin https://me:secret@git.test/a && cp .git/config /tmp/gitconfig'
	sandbox_as other 'git status --short; grep -ho https.* .git/config /tmp/gitconfig' \
		--set mounts=/tmp/gitconfig
	gives https://git.test/a https://git.test/a
}

@test "the doctor's advice on userns-remap works on an engine that has containerd's image store" {
	can_remap || skip 'userns-remap takes Linux 6.3 here'
	local config=$SCRATCH/daemon.json
	echo '{"features": {"containerd-snapshotter": true}}' >"$config"
	stop dockerd
	start_dockerd --config-file "$config"
	try sbshctl doctor
	out_has '^warn +docker .*does not remap'
	out_has 'and no "storage-driver"'
	sed -n 's/.*daemon.json set \(.*}\).*/{\1}/p' "$OUT" >"$config"
	same "$(jq -c . "$config")" "$(jq -c '{"userns-remap", features}' "$SOURCE/install/daemon.json")"
	stop dockerd
	start_dockerd --config-file "$config"
	try sbshctl doctor
	out_has '^ok +docker .*with userns-remap'
	stop dockerd
}
