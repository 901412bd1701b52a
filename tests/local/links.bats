#!/usr/bin/env bats
# The manual's links lead somewhere.
load ../harness/assert

# anchors PAGE: those that GitHub gives its headings.
anchors() { sed -nE '/^```/,/^```/d; s/^#+ //p' "$1" | sed -E 's/.*/\L&/; s/[^a-z0-9_ -]//g; s/ /-/g'; }

# broken_links PAGE...
broken_links() {
	local page link file
	for page; do
		while read -r link; do
			file=$(dirname "$page")/${link%%#*}
			[[ $link != '#'* ]] || file=$page
			[[ -e $file ]] && { [[ $link != *'#'* ]] || anchors "$file" | grep -qxF -- "${link#*#}"; } ||
				echo "$page: $link"
		done < <(grep -oP '\]\(\K(?![a-z]+://)[^)]+' "$page")
	done
}

@test "every relative link and anchor in the Markdown resolves" {
	try broken_links ./*.md docs/*/*.md
	gives
	err_is
}

@test "a missing page or heading is found" {
	cd "$SCRATCH"
	printf '%s\n' '# One, two' '```' '# comment' '```' '[a](#one-two) [b](a.md#one-two) [c](https://a.test/b)' \
		'[d](b.md) [e](a.md#comment)' >a.md
	try broken_links a.md
	gives 'a.md: b.md' 'a.md: a.md#comment'
}

@test "every page that the sources name exists" {
	local file page
	grep -roIE '\bdocs/[a-z/-]+\.(md|svg)' .ci Makefile conf install man sbsh tests/{bench,harness,mutants,soak,*.mk} >"$OUT"
	while IFS=: read -r file page; do
		[[ -e $page ]] || fail "$file names $page"
	done <"$OUT"
}
