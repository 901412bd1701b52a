# shellcheck shell=bash

# clone_source DIR: a clone, from a local URL that then goes, of the checkout as it is now.
clone_source() {
	local origin
	origin=$(mktemp -d)
	tar -c -C "$SOURCE" --exclude=./.git --exclude=./build . | tar -xo -C "$origin"
	git -C "$origin" init -q
	git -C "$origin" add .
	git -C "$origin" -c user.name=test -c user.email=test@example.com commit -qm All
	git clone -q "file://$origin" "$1"
	rm -rf "$origin"
}
