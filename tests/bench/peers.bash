# shellcheck shell=bash disable=SC2034
# Other sandboxes, set up as much like sbsh's container as each allows. Each function fills the
# array of its name with the words that go before a program.

ETC_FILES=(/etc/{alternatives,ld.so.cache,mime.types,protocols,services,ssl/certs,ssl/openssl.cnf})

# What lies in $BUILD/bench/peers is installed in the throwaway host alone.
install_peers() {
	local file
	for file in "$BUILD"/bench/peers/*; do
		case $file in
		*.deb) dpkg-deb --fsys-tarfile "$file" | tar -x -C / --keep-directory-symlink ;;
		*/bwrap) install "$file" /usr/local/bin ;;
		esac
	done
}

bwrap_has_overlays() { bwrap --help | grep -e --ro-overlay >/dev/null; }

# The same namespaces and mounts, and no cgroup, filter, gate or log. $bwrap_bind binds the
# workspace instead, and so pays nothing for files.
set_up_bwrap() {
	local path last=(--remount-ro / --chdir "$WORKSPACE")
	bwrap=(bwrap --unshare-all --unshare-user --die-with-parent --new-session --cap-drop ALL
		--ro-bind /usr /usr --proc /proc --remount-ro /proc --dev /dev --tmpfs /dev/shm --tmpfs /tmp)
	for path in /bin /sbin /lib /lib64 /etc/localtime /etc/os-release; do
		[[ ! -L $path ]] || bwrap+=(--symlink "$(readlink "$path")" "$path")
	done
	for path in "${ETC_FILES[@]}"; do bwrap+=(--ro-bind-try "$path" "$path"); done
	for path in /proc/{cmdline,keys,key-users,locks,timer_list}; do
		[[ ! -e $path ]] || bwrap+=(--ro-bind /dev/null "$path")
	done
	bwrap_bind=("${bwrap[@]}" --ro-bind "$WORKSPACE" "$WORKSPACE" "${last[@]}")
	if bwrap_has_overlays; then
		mkdir -p /srv/empty
		bwrap+=(--overlay-src "$WORKSPACE" --overlay-src /srv/empty --ro-overlay "$WORKSPACE" "${last[@]}")
	else
		bwrap=("${bwrap_bind[@]}")
	fi
}

# set_up_runc PROGRAM ARG...: its own rootless defaults. The program is part of the bundle.
set_up_runc() {
	local bundle=/srv/bundle link
	# On cgroup v1 it wants to see this hierarchy, which a throwaway host leaves out.
	if grep -q :devices: /proc/self/cgroup && mkdir /sys/fs/cgroup/devices; then
		mount -t cgroup -o devices cgroup /sys/fs/cgroup/devices
	fi
	install -d -o agent "$bundle"/{,rootfs,state}
	for link in bin sbin lib lib64; do ln -s "usr/$link" "$bundle/rootfs/$link"; done
	as agent runc spec --rootless --bundle "$bundle"
	jq --arg workspace "$WORKSPACE" '
		.process += { terminal: false, cwd: $workspace, args: $ARGS.positional } |
		.linux.namespaces += [{ type: "network" }] |
		.mounts |= map(select(.destination | startswith("/sys") | not)) +
			[{ destination: "/tmp", type: "tmpfs", source: "tmpfs" }] +
			[("/usr", "/etc/ld.so.cache", $workspace) |
				{ destination: ., source: ., options: ["rbind", "ro"] }]
		' "$bundle/config.json" --args -- "$@" >"$bundle/changed.json"
	mv "$bundle"/{changed,config}.json
	runc=(runc --root "$bundle/state" run --bundle "$bundle" bench)
}

# Without `container`, it takes the throwaway host for a sandbox and confines nothing.
set_up_firejail() {
	firejail=(env container=lxc firejail --quiet --noprofile --noroot --net=none --ipc-namespace
		--private-tmp --private-dev --caps.drop=all --nonewprivs --seccomp --read-only="$WORKSPACE")
	[[ $(as agent "${firejail[@]}" readlink /proc/self/ns/pid) != "$(readlink /proc/self/ns/pid)" ]] ||
		fail 'firejail confines nothing here'
}
