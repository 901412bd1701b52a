# shellcheck shell=bash disable=SC2034
# Following a page of the manual, as its reader would. Load it after lib.
#
# In a `console` block, the account $READER runs what follows "$ ", and root what follows "# ". Each
# keeps its directory and its exported variables. A command that shows no output must succeed and
# print nothing. Any other must print what is shown, in which "..." stands for any lines, and times,
# ids, numbers from 1000 up and the width of blanks may differ. An id's first four digits then stand for the real id.
# Any other block is saved as the last `/path` or `~/path` of the paragraph before it.

READER=ann
declare -gA STAND_IN=() PRELUDE=() REAL_ID=()

# instead TEXT LINE: in a command that has the text, this takes the text's place.
instead() { STAND_IN[$1]=$2; }

# not_run TEXT REASON: leaves out the commands that have the text.
not_run() { STAND_IN[$1]=; }

# before TEXT LINE: the test's own shell runs the line before the next command that has the text.
before() { PRELUDE[$1]=$2; }

# Prints the extended regular expression for a shown output.
shown_pattern() {
	local time='[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9:]{8}' span='([0-9.]+(ms|[hms]))+|[0-9]+:[0-9]{2}:[0-9]{2}'
	sed -E "s/^\.\.\.\$/@LINES@/; s/$time/@TIME@/g; s/\b[0-9a-f]{16}\b/@ID@/g; s/\b($span)\b/@SPAN@/g
		s|/[0-9a-f]{8}\b|/@CHAIN@|; s/\b[0-9]{4,}\b/@NUMBER@/g; s/ \.\.\.\$/@REST@/
		s/[][\\.^\$*+?(){}|]/\\\\&/g; s/ +/ +/g
		s/@TIME@/$time/g; s/@ID@/([0-9a-f]{16})/g; s/@SPAN@/[0-9.:hms]+/g; s/@NUMBER@/[0-9]+/g
		s/@CHAIN@/[0-9a-f]{8}/; s/@REST@/[[:print:]]*/" | sed -z 's/@LINES@\n/.*/g'
}

# check_output SHOWN
check_output() {
	local pattern id number=0
	[[ $1 ]] || { gives; return; }
	[[ $1 != $'...\n' ]] || { status_is 0; return; }
	pattern=$(printf %s "$1" | shown_pattern && echo '$')
	[[ $(cat "$OUT" && echo .) =~ ^${pattern%$}\.$ ]] || fail "the guide shows:"$'\n'"$1" || return
	while read -r id; do
		number=$((number + 1))
		REAL_ID[${id:0:4}]=${BASH_REMATCH[number]}
	done < <(grep -oE '\b[0-9a-f]{16}\b' <<<"$1")
}

# run_as ACCOUNT LINE: with both streams in $OUT.
run_as() {
	local home state=/run/test/guide/$1 path=/usr/local/bin:/usr/bin:/bin
	[[ $1 != root ]] || path=$PATH
	home=$(getent passwd "$1" | cut -d: -f6)
	[[ -f $state ]] || install -D -o "$1" <(echo cd) "$state"
	try timeout $((4 * PATIENCE)) runuser -u "$1" -- env -i HOME="$home" LANG=C.UTF-8 PATH="/run/test/stand-ins:$path" \
		bash -c "exec 2>&1; . $state; $2"$'\n'"status=\$?; { export -p; echo cd \"\${PWD@Q}\"; } >$state; exit \$status" </dev/null
	tried=$2
}

# run_step COMMAND SHOWN: the command begins with its prompt.
run_step() {
	local account=$READER line=${1:2} text
	[[ $1 == '$'* ]] || account=root
	for text in "${!PRELUDE[@]}"; do
		[[ $1 == *"$text"* ]] || continue
		eval "${PRELUDE[$text]}"
		unset 'PRELUDE[$text]'
	done
	for text in "${!STAND_IN[@]}"; do
		[[ $1 == *"$text"* ]] || continue
		[[ ${STAND_IN[$text]} ]] || return 0
		line=${line/"$text"/"${STAND_IN[$text]}"}
	done
	for text in "${!REAL_ID[@]}"; do line=${line/ $text/ ${REAL_ID[$text]}}; done
	run_as "$account" "$line"
	check_output "$2"
}

# run_block LINE...
run_block() {
	local line command='' shown=''
	for line in "$@" '$ '; do
		if [[ ! $shown && $command == *[\\\|] ]]; then
			command+=$'\n'$line
		elif [[ $line == [\$#]' '* ]]; then
			[[ ! $command ]] || run_step "$command" "$shown"
			command=$line shown=
		else
			shown+=$line$'\n'
		fi
	done
}

# save_block PARAGRAPH LINE...
save_block() {
	local path owner=root mode=644 named='.*`(~?/[^`]*)`'
	[[ $1 =~ $named ]] || fail "no file is named for the block: $2" || return
	path=${BASH_REMATCH[1]}
	[[ $path == /* ]] || owner=$READER path=/home/$READER${path:1}
	[[ $2 != '#!'* ]] || mode=755
	printf '%s\n' "${@:2}" | install -o "$owner" -m "$mode" /dev/stdin "$path"
}

# follow PAGE
follow() {
	local lines line fence='' block=() paragraph='' previous=''
	rm -rf /run/test/guide
	mapfile -t lines <"$SOURCE/$1"
	for line in "${lines[@]}"; do
		if [[ $fence && $line == '```' ]]; then
			if [[ $fence == *console ]]; then run_block "${block[@]}"; else save_block "$paragraph" "${block[@]}"; fi
			fence='' block=() paragraph=''
		elif [[ $fence ]]; then
			block+=("$line")
		elif [[ $line == '```'* ]]; then
			fence=$line
		elif [[ $line == '    '* ]]; then
			fail "an indented block would not be run: $line"
		elif [[ $line ]]; then
			paragraph=${previous:+$paragraph }$line
		fi
		previous=$line
	done
	same "${!PRELUDE[*]}" ''
}
