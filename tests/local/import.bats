#!/usr/bin/env bats
# sbshctl image, on a user's own store. tests/system/image.bats runs commands in the images.
load ../harness/assert
load ../harness/image

# Root would change the machine's store, so it takes another id in a namespace of its own.
setup() {
	CTL=("$(realpath "${BUILD:-build}/bin/sbshctl")" image)
	if ((EUID == 0)); then
		CTL=(unshare --map-user 1000 --map-group 1000 "${CTL[@]}")
		"${CTL[@]}" --help >/dev/null || skip 'root needs a user namespace for this'
	fi
	export XDG_DATA_HOME=$SCRATCH/data DOCKER_HOST=unix://$SCRATCH/no-docker
	STORE=$XDG_DATA_HOME/sbsh/images
	ROOT=$STORE/test/root
	cd "$SCRATCH" || return
}

teardown() { [[ -z ${importer-} ]] || kill "$importer" 2>/dev/null || true; }

image() { try "${CTL[@]}" "$@"; }
imports() { image import test "$@" && status_is 0; }
holds() { same "$(find "$ROOT" -mindepth 1 -printf '%P\n' | LC_ALL=C sort | xargs)" "$*"; }
trees_are() { same "$(find "$STORE/.trees" -mindepth 1 -maxdepth 1 | wc -l)" "$1"; }

# layered ENTRIES...: writes image.tar, with a layer for each list of entries.
layered() {
	local entries list layers=()
	for list; do
		read -ra entries <<<"$list"
		layers+=("layer${#layers[@]}.tar")
		make_tar "${layers[-1]}" "${entries[@]}"
	done
	make_oci "${layers[@]}" >image.tar
}

# refused FILE REGEX
refused() {
	image import test "$1"
	stopped 125 "$2" && trees_are 0 && not test -L "$STORE/test"
}

@test "a root tarball comes from a file or a pipe, compressed or not" {
	make_tar root.tar ./ ./usr/bin/bash=text 'manifest.json={}' 'größe=x' .wh.kept 'bin->usr/bin'
	for packer in cat gzip bzip2 xz zstd; do
		"$packer" <root.tar >packed
		imports packed
		err_is
		imports - < <(cat packed)
		holds .wh.kept bin größe manifest.json usr usr/bin usr/bin/bash
	done
	same "$(cat "$ROOT/bin/bash") $(stat -c %Y "$ROOT/bin/bash")" 'text 1000000000'
	trees_are 1
}

@test "a root tarball with a changed byte is refused, however it is compressed" {
	openssl enc -aes-128-ctr -K 00 -iv 00 </dev/zero 2>/dev/null | head -c 300000 >noise
	tar -cf root.tar noise
	for packer in gzip bzip2 xz zstd; do
		"$packer" <root.tar >packed
		printf 'changed' | dd of=packed bs=1 seek=100000 conv=notrunc status=none
		refused packed 'cannot read the archive'
	done
	gzip <root.tar | head -c -3 >packed
	refused packed 'cut short'
	{ head -c 99999 root.tar | gzip && tail -c +100000 root.tar | gzip && head -c 512 /dev/zero; } >packed
	imports packed
	cmp noise "$ROOT/noise"
}

@test "a sparse file keeps its content and length" {
	mkdir root
	echo middle | dd of=root/sparse bs=1M seek=1 status=none
	truncate -s 3M root/sparse
	tar -cSf root.tar -C root .
	imports root.tar
	cmp root/sparse "$ROOT/sparse"
}

@test "later layers replace and remove, and a whiteout spares its own layer" {
	layered 'a/ a/old a/sub/ a/sub/old b/x b/y c/z file=1 dir/x same=1 twin=>same gone' \
		'a/sub/ a/sub/new a/.wh..wh..opq a/new b/.wh.x .wh.c file/ file/x dir=2 same=2 .wh.same .wh.gone no/.wh.such' \
		'gone=3'
	imports image.tar
	holds a a/new a/sub a/sub/new b b/y dir file file/x gone no same twin
	same "$(cat "$ROOT"/{same,twin,dir,gone} | xargs)" '2 1 2 3'
}

@test "symlinks within the image are followed on the way, and replaced at the end" {
	layered 'usr/lib/a usr/lib/b lib->usr/lib was->usr/lib link->usr/lib/a cut->usr' \
		'lib/c lib/.wh.b was/ was/.wh..wh..opq was/.wh.a link=new .wh.cut hard=>lib/a'
	imports image.tar
	holds hard lib link usr usr/lib usr/lib/a usr/lib/c was
	same "$(cat "$ROOT/usr/lib/a")" ''
	[[ $ROOT/hard -ef $ROOT/usr/lib/a ]]
}

@test "entries that lead outside are refused, across layers too" {
	mkdir outside
	echo kept >outside/file
	local out=$SCRATCH/outside up=../../../../../../outside
	for entries in "$up/new" "a/../$up/new" "$out/new" "l->$out l/new" "l->$up l/file=lost" \
		"h=>$out/file" "h=>$up/file" "l->$up h=>l/file"; do
		# shellcheck disable=SC2086
		make_tar root.tar $entries
		refused root.tar 'leads outside'
	done
	for entries in l/new l/dir/ l/.wh.file l/.wh..wh..opq 'h=>l/file' .wh... "$up/.wh.file"; do
		layered "l->$up" "$entries"
		refused image.tar 'leads outside'
	done
	layered "l->$out/file d->$out" 'h=>l l=new 700:d/'
	imports image.tar
	same "$(ls outside) $(cat outside/file) $(stat -c %h outside/file)" 'file kept 1'
}

@test "no owner, setuid bit, right of others to write or special file is kept" {
	make_tar root.tar 777:./ 6777:su 1777:tmp/ 0:shut/ 0:shut/file 640:secret fifo:pipe char:null \
		block:disk 'twin=>null'
	umask 077
	imports root.tar
	holds secret shut shut/file su tmp
	same "$(cd "$ROOT" && stat -c %a . .. su tmp shut shut/file secret | xargs)" \
		'755 755 755 755 700 400 640'
	same "$(find "$ROOT" ! -uid "$EUID")" ''
}

@test "an archive of docker save is read in its old form, with a repeated layer as a symlink" {
	mkdir -p saved/{one,two,three}
	make_tar saved/one/layer.tar a b
	make_tar saved/two/layer.tar .wh.a c
	ln -s ../one/layer.tar saved/three/layer.tar
	make_config saved/{one,two,three}/layer.tar >config
	id=$(digest_of <config | cut -d : -f 2)
	mv config "saved/$id.json"
	jq -n --arg id "$id" '[{Config: "\($id).json", RepoTags: null,
		Layers: [("one", "two", "three") + "/layer.tar"]}]' >saved/manifest.json
	tar -czf saved.tgz -C saved .
	imports saved.tgz
	holds a b c
	image list
	out_has "^test +${id:0:12} "
	image remove test
	make_tar saved/two/layer.tar other
	tar -cf saved.tar -C saved .
	refused saved.tar 'two/layer.tar does not match its digest'
	ln -sf "$SCRATCH/saved/two/layer.tar" saved/one/layer.tar
	tar -cf saved.tar -C saved .
	refused saved.tar 'leads outside'
}

@test "of a nested index, this machine's platform is taken" {
	for name in ours theirs; do make_tar $name.tar $name; done
	on() { jq -c --arg arch "$1" '.platform = {os: "linux", architecture: $arch}'; }
	theirs=$(ARCH=s390x add_manifest layout theirs.tar)
	absent=$(echo | add_blob elsewhere manifest.v1+json | on unknown)
	ours=$(PACKER=zstd add_manifest layout ours.tar | on "$ARCH")
	pack_oci layout "$theirs" >image.tar
	refused image.tar "no image for linux/$ARCH"
	pack_oci layout "$(make_index "$absent" "$(on s390x <<<"$theirs")" "$ours" |
		add_blob layout index.v1+json)" >image.tar
	imports image.tar
	holds ours
}

@test "of several images, the name picks one" {
	tagged() {
		make_tar layer.tar "$1"
		add_manifest layout layer.tar | jq -c ".annotations.\"org.opencontainers.image.ref.name\" = \"$2\""
	}
	pack_oci layout "$(tagged first one:1)" "$(tagged second two:latest)" >image.tar
	refused image.tar 'several images \(one:1, two:latest\)'
	image import two image.tar
	ROOT=$STORE/two/root holds second
}

@test "a changed or missing blob is refused, whichever it is" {
	make_tar layer.tar file
	descriptor=$(add_manifest layout layer.tar)
	for blob in layout/blobs/sha256/*; do
		mv "$blob" whole
		pack_oci layout "$descriptor" >image.tar
		refused image.tar "lacks ${blob#*/}"
		{ cat whole && echo; } >"$blob"
		pack_oci layout "$descriptor" >image.tar
		refused image.tar "${blob#*/} does not match its digest"
		mv whole "$blob"
	done
}

@test "a failed import leaves the old image and nothing else" {
	make_tar old.tar old
	make_tar new.tar "big=$(repeat x 50000)"
	imports old.tar
	head -c 20000 new.tar >short
	head -c 512 old.tar >endless
	gzip <new.tar | head -c 100 >short.gz
	repeat 'no archive ' 500 >text
	: >empty
	for source in short endless short.gz text empty missing . docker:absent; do
		image import test "$source"
		stopped 125
		holds old
		trees_are 1
	done
}

@test "an interrupted import leaves nothing, and a killed one is swept up later" {
	make_tar new.tar first "big=$(repeat x 100000)"
	mkfifo pipe
	for signal in INT TERM HUP KILL; do
		env --default-signal "${CTL[@]}" import test pipe 3>&- &
		importer=$!
		exec {writer}>pipe
		head -c 90000 new.tar >&"$writer"
		await compgen -G "$STORE/.trees/*/archive/first"
		image list
		trees_are 1
		kill -"$signal" "$importer"
		wait "$importer" || status=$?
		importer=
		status_is $((128 + $(kill -l "$signal")))
		swept() { image list && trees_are 0; }
		[[ $signal != KILL ]] || await swept
		trees_are 0
		exec {writer}>&-
	done
	not test -L "$STORE/test"
}

@test "a tree deeper than the limit of open files is removed" {
	make_tar root.tar "$(repeat d/ 300)file"
	ulimit -n 100
	imports root.tar
	image remove test
	gives
	trees_are 0
}

@test "names, list and remove" {
	make_tar root.tar file
	for name in host ../up .hidden 'a b' ''; do
		image import "$name" root.tar
		stopped 125 name
	done
	image import example.org/team/tool:2 root.tar
	err_has 'has no bash'
	image import test:latest root.tar
	image list
	out_has "^example.org/team/tool:2 +$(sha256sum root.tar | cut -c 1-12) .* $STORE\$"
	image remove example.org/team/tool:2
	gives
	holds file
	trees_are 1
	image remove example.org/team/tool:2
	stopped 125 'no image'
}

@test "the progress bar shows on a terminal only" {
	layered 'bin/bash' 'file'
	imports image.tar
	err_is
	try script -qec "${CTL[*]@Q} import test image.tar" /dev/null </dev/null
	status_is 0
	out_has 'unpacking 2/2 +\['
}
