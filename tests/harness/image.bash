# shellcheck shell=bash
# Archives of images, made here since none can be pulled.

ARCH=$(dpkg --print-architecture)

# make_root DIR PROGRAM...: a root file system with these programs of the machine.
make_root() {
	local programs file link
	mapfile -t programs < <(cd /usr/bin && realpath -s "${@:2}")
	mkdir -p "$1"/{etc,usr/{bin,sbin,lib,lib64,local/bin}}
	for link in bin sbin lib lib64; do ln -s "usr/$link" "$1/$link"; done
	for file in "${programs[@]}" $(ldd "${programs[@]}" | awk '/\/.*\(0x/ { print $(NF - 1) }' | sort -u); do
		install -D "$file" "$1/usr${file#/usr}"
	done
}

# make_tar FILE ENTRY...: each is DIR/, FILE, FILE=TEXT, LINK->TARGET or HARD_LINK=>TARGET, after
# an optional MODE: or one of fifo:, char: and block:.
make_tar() {
	python3 - "$@" <<-'EOF'
		import io, re, sys, tarfile as t
		kinds = {'->': t.SYMTYPE, '=>': t.LNKTYPE, 'fifo': t.FIFOTYPE, 'char': t.CHRTYPE, 'block': t.BLKTYPE}
		with t.open(sys.argv[1], 'w') as tar:
		    for entry in sys.argv[2:]:
		        lead, name, sign, rest = re.fullmatch(r'(?:(\w+):)?(.*?)(?:(->|=>|=)(.*))?', entry, re.S).groups('')
		        info = t.TarInfo(name)
		        info.type = kinds.get(lead) or kinds.get(sign) or (t.DIRTYPE if name[-1] == '/' else t.REGTYPE)
		        info.mode = int(lead, 8) if lead.isdigit() else 0o755
		        info.uid, info.mtime = 1234, 1000000000
		        data = (rest + '\n').encode() if sign == '=' else b''
		        info.size, info.linkname = len(data), '' if data else rest
		        tar.addfile(info, io.BytesIO(data))
	EOF
}

digest_of() { echo "sha256:$(sha256sum | cut -c 1-64)"; }

# add_blob LAYOUT MEDIA_TYPE: stores standard input, and prints its descriptor.
add_blob() {
	local digest new
	mkdir -p "$1/blobs/sha256"
	new=$(mktemp -p "$1")
	cat >"$new"
	digest=$(digest_of <"$new")
	printf '{"mediaType":"application/vnd.oci.image.%s","digest":"%s","size":%s}\n' \
		"$2" "$digest" "$(stat -c %s "$new")"
	mv "$new" "$1/blobs/sha256/${digest#*:}"
}

# make_config LAYER...: for $ARCH, with the JSON array $IMAGE_ENV.
make_config() {
	local layer ids=
	for layer; do ids+=${ids:+,}\"$(digest_of <"$layer")\"; done
	printf '{"os":"linux","architecture":"%s","config":{"Env":%s},"rootfs":{"type":"layers","diff_ids":[%s]}}' \
		"$ARCH" "${IMAGE_ENV:-null}" "$ids"
}

# add_manifest LAYOUT LAYER...: prints the descriptor of an image with these layers.
add_manifest() {
	local layer layers='' config packer=${PACKER:-gzip}
	config=$(make_config "${@:2}" | add_blob "$1" config.v1+json)
	for layer in "${@:2}"; do
		layers+=${layers:+,}$("$packer" -1 <"$layer" | add_blob "$1" "layer.v1.tar+$packer")
	done
	echo "{\"schemaVersion\":2,\"config\":$config,\"layers\":[$layers]}" | add_blob "$1" manifest.v1+json
}

# make_index DESCRIPTOR...
make_index() { (IFS=, && echo "{\"schemaVersion\":2,\"manifests\":[$*]}"); }

# pack_oci LAYOUT DESCRIPTOR...: prints the archive.
pack_oci() {
	make_index "${@:2}" >"$1/index.json"
	echo '{"imageLayoutVersion":"1.0.0"}' >"$1/oci-layout"
	tar -c -C "$1" .
}

# make_oci LAYER...: prints an archive of one image.
make_oci() {
	local layout
	layout=$(mktemp -d -p "$SCRATCH")
	pack_oci "$layout" "$(add_manifest "$layout" "$@")"
}
