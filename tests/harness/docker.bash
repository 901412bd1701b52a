# shellcheck shell=bash
# A Docker engine of the throwaway host's own, for lib.bash.

# The image has these, and the libraries that they need.
IMAGE_PACKAGES=(bash coreutils dash debianutils diffutils findutils git grep gzip iproute2 libc-bin
	mawk perl-base procps sed tar util-linux)

list_image_files() {
	local programs
	programs=$({
		dpkg -L "${IMAGE_PACKAGES[@]}" | grep -E '^(/usr)?/s?bin/.|^/usr/lib/(git-core|locale)/.'
		command -v socat curl ssh ssh-add ssh-keygen
		printf '%s\n' "$PROBES"/* /usr/bin/{awk,which} /etc/alternatives/{awk,which}
		realpath /usr/bin/{awk,which}
	} | sed -E 's,^/s?bin/,/usr&,')
	echo "$programs"
	# These are static, except in the sanitised build.
	programs+=$'\n'$(echo /usr/local/libexec/sbsh/sbsh-{init,diff})
	xargs realpath -qm <<<"$programs" | sort -u | xargs ldd 2>/dev/null | awk '/\(0x/ { print $(NF - 1) }' |
		grep ^/ | sort -u | while read -r library; do
		echo "$(realpath "${library%/*}")/${library##*/}"
		realpath "$library"
	done
	realpath /usr/lib/*-linux-gnu/libgcc_s.so.1 # For pthread_exit() and the sanitisers.
	ls -d /{bin,sbin,lib*,root,tmp,usr/local/bin} /etc/ssl/certs/ca-certificates.crt 2>/dev/null
}

# Nothing can be pulled, so the image is made of the machine's own programs.
import_image() {
	(set +o pipefail && list_image_files | sort -u | cut -c 2- |
		tar -c -C / --no-recursion --ignore-failed-read -T - 2>/dev/null) |
		docker import - agent-base >/dev/null
}

# start_dockerd OPTION...: with its data in memory, and no bridge or firewall rule.
start_dockerd() {
	daemon dockerd --bridge none --iptables=false --ip6tables=false --ip-forward=false \
		--data-root /run/test/docker "$@"
	await docker version &>/dev/null || fail "dockerd: $(tail /run/test/dockerd.out)"
	[[ $(docker images -q agent-base) ]] || import_image
}

# Workspaces lie on tmpfs, which has idmapped mounts from Linux 6.3 on.
can_remap() { printf '%s\n' 6.3 "$(uname -r)" | sort -CV; }

start_shipped_dockerd() {
	if can_remap; then
		start_dockerd --config-file "$SOURCE/install/daemon.json"
	else
		start_dockerd
	fi
}

set_up_docker() {
	groupadd --force --system docker
	rm -rf /etc/docker
	start_shipped_dockerd
}

# Prints what is left of sbsh's containers.
docker_leftovers() {
	find /run/test/docker -mindepth 2 -maxdepth 3 -type d \
		-regex '.*/\(containers\|volumes\)/[^/]*' 2>/dev/null
	find /run/sbsh /tmp -maxdepth 1 -name 'sbsh-docker-*' 2>/dev/null
	pgrep -a -x sbsh-init
}

# Prints what userns-remap adds to the ids of a command.
id_shift() {
	if [[ $BACKEND == docker ]] && can_remap; then
		awk -F: '$1 == "dockremap" { print $2 }' /etc/subuid
	else
		echo 0
	fi
}
