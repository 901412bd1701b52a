#!/usr/bin/env bats
# Jobs and the network, the account, the policy and the administrator.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/editing
load ../harness/network
load ../harness/jobs

setup_file() { start_service; }

setup() {
	drop_sessions
	reset_network
	policy "${KEEP[@]}"
}

teardown() {
	usermod -s "$(command -v sbsh)" -e '' -aG sbsh agent
	end_jobs
}

job_id() { records detach "select(.job == $1) | .id"; }
ended_for() { logged end ".why == \"stopped\" and (.reason | test(\"$1\"))"; }

@test "a job and a later command both reach approved hosts, each under its own id" {
	network 'api.test, localhost:80' "${KEEP[@]:1}"
	local fetch='curl -sSf -o /dev/null -o /dev/null'
	agent "$SERVE 5173 & { until [[ -e /tmp/go ]]; do sleep 0.02; done
		$fetch https://api.test/job http://localhost/job; touch /tmp/done; } &"
	agent "touch /tmp/go; $fetch https://api.test/later http://localhost/later
		until [[ -e /tmp/done ]]; do sleep 0.02; done; $GET 5173"
	gives 'hello from 5173'
	err_is
	logged http '.url == "http://localhost/job"'
	same "$(records http "[.id == \"$(job_id 1)\", .url] | join(\" \")" | sort | xargs)" \
		'false http://localhost/later false https://api.test/later true http://localhost/job true https://api.test/job'
}

@test "waiting for a server of the session's own is no refusal" {
	network api.test "${KEEP[@]:1}"
	agent "{ sleep 0.3; $SERVE 5173; } & $(await_port 5173)"
	gives
	err_is
	not has_record connect
}

@test "no proxy dials a published port, whichever account's it is" {
	network 'localhost:5174, 127.0.0.1:5174, api.test:5174, *:5174' "${KEEP[@]:1}" '[user agent]' 'publish = 5174'
	start_server 5174
	host_gives 5174 'hello from 5174'
	mark_log
	SESSION=other agent 'for host in localhost 127.0.0.1 api.test other.test 0.0.0.0; do
		curl -s -m 2 "http://$host:5174/"; done'
	out_lacks 'hello from'
	not has_record connect .inbound
	logged http '.url == "http://api.test:5174/" and .allowed == false'
}

@test "a reload that takes a grant away ends the jobs, and one that only grants does not" {
	network api.test "${KEEP[@]:1}"
	agent 'sleep 999 &'
	network 'api.test, other.test' "${KEEP[@]:1}" 'max_jobs = 5'
	agent 'sleep 0.5; sbsh jobs'
	out_has '^1 +running'
	network other.test "${KEEP[@]:1}"
	ended_for 'no longer has network = api.test'
	agent 'sleep 998 &'
	err_has '^sbsh: job 1 has ended: the policy no longer has network = api.test$'
	network other.test "${KEEP[@]:1}" 'deny = perl'
	ended_for 'now has deny = perl'
	agent 'sleep 997 &'
	network other.test 'writes = keep' 'deny = perl'
	ended_for 'no longer has background = keep'
	not pgrep -x sleep
}

@test "a reload ends the jobs of a script that is waiting for its next command" {
	mkfifo "$SCRATCH/script"
	exec 9<>"$SCRATCH/script"
	echo 'sleep 999 & echo ready' >&9
	start_client su - agent <&9
	policy "${KEEP[@]}" 'deny = perl'
	ended_for 'now has deny = perl'
	exec 9<&-
}

@test "jobs end when the account is closed, in any way" {
	local closing
	for closing in 'usermod -s /usr/sbin/nologin agent' 'chage -E 1 agent' 'gpasswd -d agent sbsh'; do
		mark_log
		agent 'sleep 999 &'
		status_is 0
		$closing
		ended_for agent
		usermod -s "$(command -v sbsh)" -e '' -aG sbsh agent
	done
}

@test "jobs make way for a command that needs other mounts" {
	agent 'sleep 999 &'
	policy "${KEEP[@]}" 'mounts = /opt'
	agent 'sbsh jobs; ls -d /opt'
	gives /opt
	err_has "^sbsh: this session's jobs were ended, since .mounts."
}

@test "sbshctl counts, lists and ends jobs, and a reset or a stop of sbshd ends them" {
	agent 'sleep 999 &'
	agent 'sleep 998 &'
	same "$(sbshctl sessions --json | jq .jobs)" 2
	sbshctl ps | grep -q 'sleep 999'
	sbshctl kill "$(job_id 1)"
	ended_for administrator
	same "$(sbshctl sessions --json | jq .jobs)" 1
	sbshctl reset --user agent
	ended_for reset
	agent 'sleep 997 &'
	stop sbshd
	not pgrep -x sleep
	same "$(records start .id | sort)" "$(records end .id | sort)"
}

@test "a job does not outlive its supervisor, its session or the session's loopback" {
	local victim
	for victim in sbsh-supervisor sbsh-loopback sbsh-session; do
		mark_log
		agent 'sleep 999 &'
		await has_one "$victim"
		kill -KILL "$(pgrep -x "$victim")"
		logged end
		await not pgrep -x sleep
	done
	start_server 5173
	agent "$GET 5173"
	gives 'hello from 5173'
}

has_one() { [[ $(pgrep -cx "$1") == 1 ]]; }

@test "dev keeps jobs, and an unnamed run of agent-sandbox says that it ends them" {
	policy 'preset = dev'
	agent "nohup $SERVE 5173 & $(await_port 5173)"
	agent "$GET 5173; sbsh help"
	out_has '^hello from 5173$'
	out_has 'sbsh kill ID'
	WAY=sandbox agent 'sleep 999 &'
	gives
	err_has '^sbsh: .*job.* ended.*--session'
	not pgrep -x sleep
}

@test "check says what background and publish give up, and what they need" {
	write_policy "${KEEP[@]}" 'publish = 5173'
	try sbshctl check
	cat "$OUT" "$ERR" >"$SCRATCH/said"
	grep -q 'background = keep: processes outlast' "$SCRATCH/said"
	grep -q 'publish = 5173: every user and program of the host' "$SCRATCH/said"
	refuses() { write_policy "${@:2}" && try sbshctl check && not test "$status" = 0 && err_has "$1"; }
	refuses 'background = keep needs writes = keep' 'background = keep'
	refuses 'publish needs background = keep' 'writes = keep' 'publish = 5173'
	local port
	for port in 80 0 65536 05173 -1 5173:80 0.0.0.0:5173 99999999999999999999; do
		refuses 'a port from 1024 to 65535' "${KEEP[@]}" "publish = $port"
	done
}
