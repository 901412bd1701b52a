#!/usr/bin/env bats
# A deny that has the form of a network rule.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

setup_file() { start_service; }
setup() { reset_network; }

GET='get() { curl -so /dev/null -w "%{http_code} " --path-as-is "$@"; }'

@test "a denied host or method is closed on every port, and no secret goes out" {
	local line="$GET"'; auth="Authorization: Bearer $API_KEY"
		get -X DELETE -H "$auth" https://api.test/x; get -X DELETE https://api.test:8443/
		get -X POST -H "X-HTTP-Method-Override: delete" https://api.test/x
		get -X POST "https://api.test/x?a=1&%5Fmethod=delete"
		get https://other.test; get https://other.test:8443; get https://api.test/kept; echo'
	with_secret '*.test, *.test:8443' 'hosts = api.test'
	agent "$line"
	gives '200 200 200 200 200 200 200 '
	: >"$SERVICE/requests.jsonl"
	with_secret '*.test, *.test:8443' 'hosts = api.test' '[default]' 'deny = DELETE api.test/*, other.test'
	agent "$line"
	gives '403 403 403 403 000 000 200 '
	err_has 'refused: other.test: the policy denies other.test'
	same "$(served .path)" /kept
	agent 'curl -s -X DELETE https://api.test/x'
	gives 'sbsh: refused: DELETE https://api.test/x: the policy denies DELETE api.test/*'
	logged http '.method == "DELETE" and .status == 403 and .allowed == false'
}

@test "a denied path is closed in every spelling, and to headers that steer" {
	network api.test 'deny = api.test/admin'
	agent "$GET"'; for path in admin Admin/x %61dmin /admin x/../admin "admin;x" administrator; do
		get "https://api.test/$path"; done; get -H "X-Original-URL: /admin" https://api.test/; echo'
	gives '403 403 403 403 403 403 200 403 '
	same "$(served .path)" /administrator
}

@test "a tunnel does not lead round a deny" {
	network 'tunnel api.test:8080' 'deny = DELETE api.test:443'
	agent 'curl -s -X DELETE http://api.test:8080/x'
	gives hello
	network 'tunnel api.test:8080' 'deny = DELETE api.test'
	agent 'curl -s -X DELETE http://api.test:8080/y'
	stopped 7 'refused: api.test:8080: the policy denies DELETE api.test'
	same "$(served .path)" /x
}

@test "a deny at an address holds for a name that resolves to it" {
	local line="$GET"'; get -X DELETE https://api.test/x; get https://api.test/admin
		get -X POST -H "X-HTTP-Method-Override: DELETE" https://api.test/x
		get -X DELETE http://other.test:8080/x; get https://api.test/kept; echo'
	network 'api.test, tunnel other.test:8080'
	agent "$line"
	gives '200 200 200 200 200 '
	: >"$SERVICE/requests.jsonl"
	network 'api.test, tunnel other.test:8080' 'deny = DELETE 127.0.0.0/8, 127.0.0.1/admin'
	agent "$line"
	out_is '403 403 403 000 200 '
	err_has 'other.test:8080: the policy denies DELETE 127.0.0.0/8'
	same "$(served .path)" /kept
	logged http '.method == "DELETE" and .status == 403 and .allowed == false'
	network api.test 'deny = 127.0.0.0/8'
	agent 'curl -s https://api.test/x'
	out_has 'resolves to 127.0.0.1, and the policy denies 127.0.0.0/8'
}

@test "such a deny still denies a program of that name" {
	install /usr/bin/true /usr/local/bin/other.test
	network '*.test' 'deny = other.test'
	agent 'other.test'
	stopped 126 'denied by the rule: other.test'
}

@test "GET,POST host allows both methods and no other" {
	network 'GET,POST api.test'
	agent "$GET"'; get https://api.test; get -d x https://api.test; get -X PUT https://api.test; echo'
	gives '200 200 403 '
}

@test "Claude Code's deniedDomains close their hosts" {
	echo '{"sandbox": {"network": {"deniedDomains": ["*.wild.test"]}}}' >/etc/sbsh/claude.json
	network '*.test' 'claude_settings = claude.json'
	agent 'curl -s https://api.test && curl -s https://a.wild.test'
	status_is 6
	out_is hello
	err_has 'the policy denies \*.wild.test'
}

@test "the answer to a look-up says why a name is refused" {
	[[ ${BACKEND-} != docker ]] || skip "not for this way: the image has no dig"
	needs dig
	network api.test
	agent 'dig other.test'
	out_has 'status: NXDOMAIN'
	out_has "EDE: 15 .*not in the policy's .network"
}
