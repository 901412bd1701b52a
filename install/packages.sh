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

# The archive that this machine takes bash from.
find_mirror() {
	apt-cache madison bash | awk '$6 ~ /^[a-z]+\/main$/ && !found++ { print $5 }'
}

# use_private_apt DIR RELEASE ARCHITECTURE: from now on, apt knows only that part of Debian's
# archive, takes nothing to be installed, and keeps its lists in DIR.
use_private_apt() {
	[[ $(find_mirror) ]] || apt_as_root update
	mkdir -p "$1/partial"
	echo "deb [arch=$3 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(find_mirror) $2 main" \
		>"$1/sources.list"
	cat >"$1/apt.conf" <<-END
		Dir::Etc::SourceList "$1/sources.list";
		Dir::Etc::SourceParts "-";
		Dir::State::Lists "$1";
		Dir::State::Status "/dev/null";
		Dir::Cache "$1";
		APT::Architecture "$3";
		APT::Architectures { "$3"; };
		APT::Get::List-Cleanup "false";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
	END
	export APT_CONFIG=$1/apt.conf
	apt-get -qq update
}
