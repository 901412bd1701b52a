# shellcheck shell=bash
# Bash completion for sbshctl, sbshd and agent-sandbox. Commands and flags come from --help.

_sbsh_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}"); }

_sbsh_offer_paths() {
	compopt -o filenames 2>/dev/null
	_sbsh_offer "$1"
}

_sbsh_offer_accounts() {
	_sbsh_offer -W "$(getent passwd | awk -F: '$7 ~ /\/sbsh$/ { print $1 }')"
}

_sbsh_complete() {
	local program=${1/#\~/$HOME} word=$2 previous=$3 command=()
	COMPREPLY=()
	if [[ ${program##*/} == sbshctl ]]; then
		if ((COMP_CWORD == 1)); then
			_sbsh_offer -W "$("$program" --help 2>/dev/null | awk '/^  [-a-z]/ { print $1 }')"
			return
		fi
		command=("${COMP_WORDS[1]}")
	fi
	case $previous in
	--dir) _sbsh_offer_paths -d ;;
	--user) _sbsh_offer_accounts ;;
	--against | --config | --log | --patch) _sbsh_offer_paths -f ;;
	--) _sbsh_offer -c ;;
	-c | --command | --allow* | --deny | --disallowed* | --image | --preset | --set) ;;
	--called | --chain | --for | --host | --id | --key | --session | --since | --speed | --until) ;;
	*)
		if [[ $word == -* || ${#command[@]} == 0 ]]; then
			_sbsh_offer -W "$("$program" "${command[@]}" --help 2>/dev/null |
				grep -oE -- '--[a-z][-a-zA-Z]*' | sort -u)"
		elif [[ ${command[0]} == doctor ]]; then
			_sbsh_offer_accounts
		else
			_sbsh_offer_paths -f
		fi
		;;
	esac
}

complete -F _sbsh_complete sbshctl sbshd agent-sandbox
