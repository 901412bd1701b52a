# shellcheck shell=bash
# For tests of parked containers.

is_parked() { pgrep -P "$(pid_of sbshd)" -x sbsh-parked >/dev/null; }

# The ids of the notes beside the log: one for each container that exists.
container_ids() {
	find "${SYSTEM_LOG%/*}" -regextype egrep -regex '.*/[0-9a-f]{16}' -printf '%f\n' 2>/dev/null || true
}
has_containers() { (($(container_ids | wc -l) == $1)); }

# park [LINE]: leaves just one container parked, by running a command. Its id is $PARKED.
park() {
	await nothing_left
	agent "${1:-true}"
	await is_parked
	await has_containers 1
	PARKED=$(container_ids)
}

# The bash that waits in it, by its process id on the host.
spare() { pgrep -P "$(pgrep -x sbsh-init)"; }

last_id() { records start .id | tail -n 1; }
ran_parked() { same "$(last_id)" "$PARKED"; }
ran_anew() { [[ $(last_id) != "$PARKED" ]] || fail "the parked container was used"; }
