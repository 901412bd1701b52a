#!/usr/bin/env bats
# A person approves a host or a request.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network
load ../harness/approve

setup_file() { start_service; }
setup() { reset_network; }

@test "a refused request carries its id, which allows its host and method, once" {
	network 'GET api.test, GET other.test'
	refused_and_approved 'curl -s -d x https://api.test/a'
	logged http ".allowed == false and .approval == \"$ID\""
	logged approve '.method == "POST" and .destination == "api.test"'
	agent 'c() { curl -so /dev/null -w "%{http_code}\n" "$@"; }; c -X PUT https://api.test/a
		c -d x https://other.test/a; c -d x https://api.test/b; c -d x https://api.test/b'
	gives 403 403 200 403
	same "$(served '[.method, .path] | join(" ")')" 'POST /b'
}

@test "a refused name or port opens for the next command, with the method that it first uses" {
	network api.test
	agent true
	refused_and_approved 'curl -s https://other.test' --for 1h
	agent 'curl -s https://other.test/a; curl -s -d x https://other.test; curl -s https://other.test/b'
	same "$(served .path | xargs)" '/a /b'
	approve --revoke "$ID"
	agent 'curl -s https://other.test'
	stopped 6
	refused_and_approved 'curl -s http://localhost:8080'
	agent 'curl -s http://localhost:8080'
	gives hello
}

@test "a name that is granted opens in a command that runs already, for one method" {
	network api.test
	pause_in 'curl -s https://other.test/a; curl -s -d x https://other.test/b; curl -s https://git.test/c
		curl -s http://other.test:8080/d'
	refused_and_approved 'curl -s https://other.test' --for 1h
	go_on
	same "$(served .path | xargs)" /a
	logged connect '.host == "other.test" and .port == 8080 and .allowed == false'
}

@test "a Host header does not make a denied host or request approvable" {
	network api.test 'deny = other.test, POST git.test/pay'
	local line
	for line in '-H "Host: other.test" http://api.test' '-H "Host: git.test" -d x http://api.test/pay'; do
		agent "curl -s $line"
		take_id
		approve "$ID"
		stopped 1 'cannot be approved'
	done
	pause_in 'curl -s -d x https://git.test/pay; curl -s -d x https://git.test/other'
	refused_and_approved 'curl -s https://git.test' --for 1h
	go_on
	same "$(served .path | xargs)" /other
}

@test "a yes to one ask of a host does not answer another" {
	network api.test 'ask = POST api.test/comment, POST api.test/pay'
	refused_and_approved 'curl -s -d x https://api.test/comment' --for 1h
	agent 'curl -s -d x https://api.test/pay; curl -s -d x https://api.test/comment'
	same "$(served .path | xargs)" /comment
}

@test "a revocation reaches a connection that is open" {
	network 'GET api.test'
	refused_and_approved 'curl -s -d x https://api.test' --for 1h
	pause_in 'curl -s -d x https://api.test'
	person --revoke "$ID"
	go_on
	out_has refused
	same "$(served)" ''
}

@test "a denied host or request cannot be approved, and a deny holds within a grant" {
	network api.test 'deny = other.test, DELETE api.test, DELETE git.test'
	local line
	for line in 'https://other.test' '-X DELETE https://api.test'; do
		agent "curl -s $line"
		take_id
		approve "$ID"
		stopped 1 'cannot be approved'
	done
	refused_and_approved 'curl -s https://git.test' --for 1h
	agent 'curl -s -X DELETE https://git.test; curl -s -H "X-HTTP-Method-Override: DELETE" https://git.test'
	same "$(served)" ''
}

@test "an ask holds a request before anything goes out, and beats network" {
	network api.test 'ask = POST api.test/pay, other.test'
	agent 'curl -s -d x https://api.test/other; curl -s -d x https://api.test/%70ay; curl -s "https://api.test/pay?_method=POST"'
	out_has 'nobody is there to ask'
	same "$(served .path)" /other
	: >"$SERVICE/requests.jsonl"
	start_watch
	local version
	for version in --http1.1 --http2; do
		hold "curl -s $version -d amount=5 https://api.test/pay"
		watch_shows "$ID.*POST api.test:443"
		await grep -q '^sbsh: waiting' "$ERR"
		same "$(served)" ''
		answer y
		finish
		gives ready hello
		same "$(records http 'select(.allowed).request_body' | tail -n 1)" amount=5
		: >"$SERVICE/requests.jsonl"
	done
	hold 'curl -s https://other.test'
	answer n
	finish
	out_has 'a person has said no'
	same "$(served)" ''
}

@test "a request stops waiting when its client gives up" {
	network api.test 'ask = api.test'
	start_watch
	spawn 'for v in --http1.1 --http2; do curl -s -m 0.3 $v https://api.test; done; echo ready; sleep 600'
	await is_waiting 0
	same "$(records ask .method | xargs) $(served)" 'GET GET '
}

@test "an ask holds a tunnel" {
	network 'tunnel api.test:8080' 'ask = api.test'
	agent 'curl -s http://api.test:8080'
	err_has 'nobody is there'
	start_watch
	hold 'curl -s http://api.test:8080'
	answer y
	finish
	gives ready hello
}

@test "Claude Code's ask for a domain asks" {
	echo '{"permissions": {"ask": ["WebFetch(domain:other.test)"]}}' >/etc/sbsh/claude.json
	policy 'allow = curl' "ca_file = $ROOTS" 'claude_settings = /etc/sbsh/claude.json'
	start_watch
	hold 'curl -s https://other.test'
	answer y
	finish
	gives ready hello
}

@test "under dev, a granted host opens while a job of the session runs" {
	policy 'preset = dev' "ca_file = $ROOTS" 'network = api.test'
	agent 'sleep 600 &'
	refused_and_approved 'curl -s https://other.test'
	agent 'curl -s https://other.test'
	gives hello
	agent "sbsh kill $(records detach .job); sbsh reset"
}
