#!/usr/bin/env bats
# Approved services, and nothing else.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

setup_file() { start_service; }
setup() { reset_network; }

@test "an approved host answers over HTTPS and HTTP, and each request is recorded" {
	network api.test
	agent 'curl -sS "https://api.test/a?q=1" -d name=x -H "Authorization: Bearer hush$((6 * 7))" && curl -sS http://API.test./b'
	gives hello hello
	err_is
	same "$(records http '[.method, .url, .status, .allowed, .rule, .request_body, .response_body, .request_size, .response_size]')" \
		'["POST","https://api.test/a?q=1",200,true,"api.test","name=x","hello\n",6,6]
["GET","http://api.test/b",200,true,"api.test","","hello\n",0,6]'
	logged http ".id == \"$(records start .id)\" and .duration_ms >= 0"
	await grep -q 'api.test/a?q=1","allowed"' "$SYSLOG"
	not grep hush42 <(records http)
	same "$(new_lines | tail -n 1 | jq -r .event)" end
}

@test "another name, port or address fails at once, and the message names the key" {
	network 'api.test:443, localhost:8443'
	local url
	for url in other.test api.test:8080 localhost:8080; do
		unconfined "curl -sS http://$url"
		gives hello
	done
	: >"$SERVICE/requests.jsonl"
	agent 'curl -s http://other.test'
	stopped 6 'refused: other.test: .*`network`.*api.test:443'
	agent 'curl -s http://api.test:8080'
	stopped 7 'refused: api.test:8080: .*`network`'
	agent 'curl -s http://localhost:8080'
	stopped 7 'refused: localhost:8080: .*`network`'
	agent 'curl -s http://127.0.0.9:443'
	stopped 7 'refused: 127.0.0.9:443: .*`network`'
	same "$(served)" ''
	same "$(records connect '[.host, .port, .allowed]' | uniq | xargs)" \
		'[other.test,null,false] [api.test,8080,false] [localhost,8080,false] [127.0.0.9,443,false]'
}

@test "an address of this host's own network is out of reach by TCP, UDP and IPv6" {
	ip address replace 192.0.2.7/32 dev lo
	network api.test
	unconfined 'echo >/dev/udp/192.0.2.7/53'
	status_is 0
	agent 'echo >/dev/udp/192.0.2.7/53'
	err_has 'Network is unreachable'
	agent 'echo >/dev/tcp/192.0.2.7/443'
	stopped 1 'refused: 192.0.2.7:443: '
	agent 'curl -s "http://[::1]/" || curl -s "http://[::ffff:192.0.2.7]/"'
	status_is 7
	same "$(served)" ''
}

@test "a name that is not approved is never resolved outside" {
	network 'api.test, unlisted-in-hosts.test'
	daemon /usr/bin/python3 -uc 'import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("127.0.0.1", 53))
while True:
    query, peer = s.recvfrom(512)
    print(query)
    s.sendto(query[:2] + b"\x81\x83" + query[4:], peer)'
	await is_listening -u src 127.0.0.1:53
	agent 'getent hosts carried-out.api.test; curl -s https://unlisted-in-hosts.test'
	stop python3
	out_has 'sbsh: failed: GET https://unlisted-in-hosts.test/: cannot resolve'
	grep -q unlisted-in-hosts /run/test/python3.out
	not grep carried-out /run/test/python3.out
}

@test "rules hold by method and path, and paths go on byte for byte" {
	network 'GET api.test/a/*, api.test/@scope*'
	agent 'get() { curl -so /dev/null -w "%{http_code} " --path-as-is "$@"; }
		get https://api.test/a/x; get -I https://api.test/a/x; get https://api.test/@scope%2fname
		get -X POST https://api.test/a/x; get https://api.test/b; get https://api.test/a/%2e%2e/b
		get https://api.test/a/..%2fb; get -H "X-HTTP-Method-Override: DELETE" https://api.test/a/x
		get -H "X_HTTP_Method_Override: DELETE" https://api.test/a/x; echo'
	gives '200 200 200 403 403 403 403 403 403 '
	err_has '^sbsh: refused: POST https://api.test/a/x: .*`network` has only: GET api.test/a/\*'
	same "$(served .path | xargs)" '/a/x /a/x /@scope%2fname'
	logged http '.url == "https://api.test/a/%2e%2e/b" and .status == 403 and .allowed == false and .reason'
}

@test "*.domain takes in the names below it, less those that are denied" {
	network '*.wild.test' 'deny = WebFetch(domain:b.wild.test)'
	agent 'curl -s https://a.wild.test; curl -s https://wild.test || curl -s https://b.wild.test'
	status_is 6
	out_is hello
	err_has 'refused: b.wild.test: the policy denies'
	agent 'curl -s --connect-to ::a.wild.test: https://b.wild.test'
	out_has 'the policy denies b.wild.test'
	same "$(served .headers.host)" a.wild.test
}

@test "the name looked up, the TLS name and the Host header must agree" {
	network 'api.test, other.test'
	agent 'get() { curl -so /dev/null -w "%{http_code} " "$@"; }
		get -H "Host: other.test" https://api.test; get -H "Host: other.test" http://api.test
		get --connect-to ::api.test: https://other.test; get -H "Host: api.test:8443" https://api.test
		get --request-target http://other.test/ http://api.test; echo'
	gives '421 421 421 421 400 '
	same "$(served)" ''
}

@test "localhost:PORT is that port of the host, and the container keeps its other ports" {
	[[ ${BACKEND-} != docker ]] || skip "not for this way: the image has no python3"
	network 'localhost:8080, localhost:8443, api.test:8000'
	agent 'curl -sS http://localhost:8080 http://127.0.0.1:8080 https://localhost:8443 https://127.0.0.1:8443
		python3 -c "import socket; s = socket.create_server((\"127.0.0.1\", 8000)); socket.create_connection((\"localhost\", 8000))"'
	gives hello hello hello hello
	err_is
}

@test "a service's certificate is verified" {
	network misnamed.test
	agent 'curl -sf https://misnamed.test'
	stopped 22 'cannot verify the certificate of misnamed.test: hostname mismatch'
	policy 'allow = *' 'network = api.test'
	agent 'curl -sf https://api.test'
	stopped 22 'cannot verify the certificate of api.test: .*`ca_file`'
	logged http '.status == 502'
	same "$(served)" ''
}

@test "an authority in ca_file need not be a root, but must be the service's" {
	local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
	"${new[@]}" -subj /CN=above -keyout "$SCRATCH/above.key" -out "$SCRATCH/above.pem"
	openssl req -x509 -key "$SERVICE/roots.key" -subj /CN=roots -CA "$SCRATCH/above.pem" \
		-CAkey "$SCRATCH/above.key" -out "$SERVICE/issuing.pem"
	"${new[@]}" -subj /CN=roots -keyout /dev/null -out "$SERVICE/namesake.pem"
	policy 'allow = *' 'network = api.test' "ca_file = $SERVICE/issuing.pem"
	agent 'curl -sf https://api.test'
	status_is 0
	policy 'allow = *' 'network = api.test' "ca_file = $SERVICE/namesake.pem"
	agent 'curl -sf https://api.test'
	stopped 22 'cannot verify the certificate of api.test'
}

@test "a tunnel carries any bytes both ways, and is recorded" {
	[[ ${BACKEND-} != docker ]] || skip "not for this way: the image has no python3"
	network 'tunnel api.test:7000, tunnel api.test:8443'
	agent 'python3 -c "
import socket
s = socket.create_connection((\"api.test\", 7000))
print(s.recv(8).decode(), end=\"\")
s.sendall(b\"x\" * 3000000)
s.shutdown(socket.SHUT_WR)
print(s.makefile().read().count(\"X\"))"; curl -sS https://api.test:8443'
	gives welcome 3000000 hello
	logged connect '.host == "api.test" and .port == 7000 and .allowed and .sent == 3000000 and .received == 3000008'
	same "$(records http)" ''
}

@test "what a command sends just before it ends is delivered" {
	network 'tunnel api.test:8080'
	agent 'env printf "GET /last HTTP/1.0\r\n\r\n" >/dev/tcp/api.test/8080'
	await grep -q /last "$SERVICE/requests.jsonl"
	logged connect '.sent == 22'
}

@test "what a service has not taken when the command ends is said to be lost" {
	daemon /usr/bin/python3 -c 'import signal, socket
server = socket.create_server(("127.0.0.1", 7001))
signal.pause()'
	await is_listening -t src 127.0.0.1:7001
	network 'tunnel api.test:7001'
	# The write goes on until every buffer on the way is full.
	agent 'timeout 2 cat /dev/zero >/dev/tcp/api.test/7001'
	stop python3
	err_has '^sbsh: failed: api.test:7001 did not get all that the command sent'
	logged connect '.reason == "the command ended"'
}

@test "the proxy does not outlive its supervisor" {
	network api.test
	spawn 'curl -sN https://api.test/events | sed -u s/data/ready/'
	local proxy
	proxy=$(pgrep -x sbsh-proxy)
	kill -KILL "$(pgrep -x sbsh-supervisor)"
	await is_gone "$proxy"
	agent true
	logged end '.why == "lost"'
}

@test "the proxy is confined, and its death ends the command and loses no request" {
	network 'api.test, tunnel localhost:7000'
	spawn 'curl -s https://api.test/done >/dev/null; exec 3<>/dev/tcp/localhost/7000; echo x >&3; read -r <&3
		curl -sN https://api.test/events | { read -r; echo ready; sleep 100; }'
	local proxy
	proxy=$(pgrep -x sbsh-proxy)
	same "$(awk '/^(NoNewPrivs|Seccomp):/ { print $2 }' "/proc/$proxy/status" | xargs)" '1 2'
	same "$(ps -o user:20= "$proxy" | xargs)" "$([[ $WAY == sandbox ]] && echo agent || echo sbsh-proxy)"
	not as "$(ps -o user:20= "$proxy" | xargs)" cat "/proc/$proxy/environ"
	kill -KILL "$proxy"
	finish
	status_is 125
	err_has "^sbsh: the command's proxy died"
	logged end
	same "$(records http '"\(.url) \(.allowed) \(.reason // "" | test("proxy was lost"))"' | xargs)" \
		'https://api.test/done true false https://api.test/events true true'
	logged connect '.port == 7000 and .allowed and (.reason | test("proxy was lost"))'
}

@test "a request that is under way when the command ends is recorded, and no proxy is left" {
	network api.test 'parked = 0'
	agent 'read -r line < <(curl -sN https://api.test/events); echo "$line"'
	gives 'data: first'
	logged http '.status == 200 and .response_body == "data: first\n\n" and .reason'
	await not pgrep -x sbsh-proxy
}

@test "without network there is no proxy" {
	policy 'allow = *'
	spawn 'echo ready; sleep 100'
	not pgrep -x sbsh-proxy
}

@test "sbsh help says what can be reached" {
	with_secret 'api.test, GET other.test/docs/*' 'hosts = api.test'
	agent 'sbsh help'
	out_has 'api.test, GET other.test/docs/\*'
	out_has '\$API_KEY stands in for a credential'
	out_lacks 'No network'
}
