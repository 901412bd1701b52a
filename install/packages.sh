# shellcheck shell=bash
# The package lists under packages/, and the way to apt.

package_lists=$(dirname "${BASH_SOURCE[0]}")/packages

# Prints the packages of the named lists that are not installed. A line "A | B" asks for A where
# this release has it, else for B.
missing_packages() {
	local list choices installed
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
	for list; do
		sed -e 's/#.*//' -e '/^\s*$/d' "$package_lists/$list.txt" | while read -r choices; do
			grep -qxFf <(tr -s '| ' '\n' <<<"$choices") <<<"$installed" || echo "$choices"
		done
	done | sort -u
}

# Turns each line of missing_packages into one name that apt knows.
choose_packages() {
	local choices name
	while read -r choices; do
		for name in ${choices//|/ }; do
			[[ $choices == *'|'* && -z $(apt-cache madison "$name") ]] || break
		done
		echo "$name"
	done
}

apt_as_root() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
	if ((EUID == 0)); then
		"${apt[@]}"
	elif command -v sudo >/dev/null; then
		echo "Running as root, through sudo: apt-get $*" >&2
		sudo "${apt[@]}"
	else
		echo "There is no sudo here. Run this as root, then try again: apt-get $*" >&2
		return 1
	fi
}
