#!/usr/bin/env bats
# HTTP/2 and gRPC through the proxy. Ports 443 and 80 speak only HTTP/1.1; 9444 is nghttpd.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

ALL='api.test, api.test:9443, api.test:9444, api.test:9080, api.test:50443, localhost:50080'
# With each of these, curl and a service speak another pair of protocols.
PAIRS=('--http1.1 https://api.test' '--http2 https://api.test' '--http1.1 https://api.test:9443'
	'--http2 https://api.test:9443' '--http2-prior-knowledge http://api.test'
	'--http2-prior-knowledge http://api.test:9080')

setup_file() {
	start_service
	cp "$SOURCE/tests/harness/http2/service.py" /run/test/http2-service
	daemon /run/test/http2-service "$SERVICE"
	daemon /usr/sbin/nghttpd -a 127.0.0.1 -m 3 -d "$SERVICE/files" --trailer 'x-last: yes' 9444 \
		"$SERVICE"/server.{key,crt}
	await is_listening -t src 127.0.0.1:9444
	await is_listening -t sport 50080
}

setup() {
	reset_network
	network "$ALL"
	cp "$SOURCE"/tests/harness/http2/{frames,calls}.py "$WORKSPACE"
}

# frames LINE...: runs Python with c as a connection to port 80.
frames() {
	put script.py 'from frames import *' 'c = Client()' "$@"
	agent '/usr/bin/python3 -B script.py'
}

@test "each side chooses its own protocol, and the records are the same" {
	local pair
	for pair in "${PAIRS[@]}"; do
		agent "curl -sS -w '%{http_version}\n' -d abc $pair/sum"
		gives "$(printf abc | sha256sum)" "$([[ $pair == --http1.1* ]] && echo 1.1 || echo 2)"
	done
	same "$(served '.headers[":scheme"] // "old"' | xargs)" 'old old https https old http'
	same "$(records http '[.method, .status, .request_body, .response_size, .reason]' | uniq -c | xargs)" \
		'6 [POST,200,abc,68,null]'
}

@test "large uploads arrive whole, sized or not, after 100 Continue" {
	head -c 3000000 /dev/urandom >"$WORKSPACE/big"
	local sum pair
	sum=$(sha256sum <"$WORKSPACE/big")
	for pair in "${PAIRS[@]}"; do
		agent "up() { curl -sS --expect100-timeout 100 -H 'Expect: 100-continue' \"\$@\" $pair/sum; }
			up -T big; up -T - <big"
		gives "$sum" "$sum"
	done
}

@test "a refusal reaches a client that is still uploading" {
	network 'GET api.test'
	truncate -s 20M "$WORKSPACE/big"
	agent 'curl -sS -T big -w "%{http_code} %{http_version}\n" https://api.test/x'
	status_is 0
	out_has '^sbsh: refused: PUT https://api.test/x: '
	out_has '^403 2$'
}

@test "Node's http2 gets a stream and its trailer" {
	needs node
	put get.js 'const session = require("http2").connect("https://api.test:9443")' \
		'session.request({ ":path": "/echo", "x-api-key": "text" }).resume()' \
		'	.on("trailers", fields => console.log(fields["x-seen"])).on("close", () => session.close())'
	agent 'node get.js'
	gives text
}

@test "a service of HTTP/2 is usable from HTTP/1.1 and 1.0" {
	agent 'curl -sS --http1.1 -iw "%{num_connects}\n" https://api.test:9443/{empty,hints} | tr -d "\r" | grep .'
	gives 'HTTP/1.1 404 Not Found' 'Content-Length: 0' 1 'HTTP/1.1 103 Early Hints' 'link: </a>' \
		'HTTP/1.1 200 OK' 'Transfer-Encoding: chunked' hello 0
	agent 'curl -sS --raw -0 https://api.test:9443/hints; curl -sS --http1.1 -Iw "%{http_code}\n" -o /dev/null https://api.test:9443'
	gives hello 200
}

@test "nghttp gets a large file and its trailer from nghttpd" {
	head -c 20000000 /dev/urandom >"$SERVICE/files/big"
	agent 'nghttp https://api.test:9444/big | sha256sum; nghttp -nv https://api.test:9444/big | grep -o "x-last: .*"
		curl -sS --http1.1 https://api.test:9444/big | sha256sum'
	gives "$(sha256sum <"$SERVICE/files/big")" 'x-last: yes' "$(sha256sum <"$SERVICE/files/big")"
}

@test "every stream of h2load is served and recorded, however few the service takes at once" {
	echo text >"$SERVICE/files/small"
	local url
	for url in https://api.test/ https://api.test:9443/ https://api.test:9444/small http://api.test/; do
		agent "h2load -n 200 -c 2 -m 20 $url"
		out_has '^status codes: 200 2xx'
	done
	same "$(records http '[.status, .reason]' | uniq -c | xargs)" '800 [200,null]'
	same "$(served 'select(.headers[":path"]) | .port' | sort -u | wc -l)" 2
}

@test "each stream meets the rules, and a refusal leaves the others alone" {
	network 'GET api.test/ok*, other.test'
	frames 'for path, fields, more in (("/ok", [], {}), ("/bad", [], {}), ("/ok", [], {"method": "DELETE"}),' \
		'        ("/ok", [("x-forwarded-host", "other.test")], {}), ("/ok", [], {"authority": "other.test"}),' \
		'        ("/ok", [("host", "other.test")], {}), ("/ok2", [("host", "api.test")], {})):' \
		'    c.request(path, *fields, **more)' '    print(c.answer())'
	gives 200 403 403 403 421 400 200
	same "$(served .path | xargs)" '/ok /ok2'
	same "$(records http .allowed | sort | uniq -c | xargs)" '5 false 2 true'
}

@test "nothing in a stream becomes a second request of HTTP/1.1" {
	frames 'hidden = "\r\n\r\nGET /hidden HTTP/1.1\r\nHost: api.test\r\n\r\n"' \
		'for path, fields, method in (("/ HTTP/1.1" + hidden, [], "GET"), ("/a b", [], "GET"), ("/", [], "GET /hidden"),' \
		'        ("/", [("x", "a" + hidden)], "GET"), ("/", [("x: a\r\ny", "b")], "GET"),' \
		'        ("/", [("transfer-encoding", "chunked")], "POST"), ("/", [("content-length", "5")], "POST"),' \
		'        ("/", [("connection", "upgrade"), ("upgrade", "websocket")], "GET")):' \
		'    c.request(path, *fields, method=method)' '    print(c.answer())' \
		'c.request("/careless", method="GET", end=False)' 'c.data(hidden[4:].encode())' 'print(c.answer())'
	gives 'reset 1' 'reset 1' 'reset 1' 'reset 1' 'reset 1' 'reset 1' 'reset 1' 'reset 1' 200
	same "$(served '"\(.path) \(.headers.connection)"')" '/careless close'
	same "$(records http .allowed | uniq -c | xargs)" '8 false 1 true'
	frames 'c.request("/sum", ("content-length", "1"), method="POST", end=False)' \
		'c.data(b"xGET /hidden HTTP/1.1\r\nHost: api.test\r\n\r\n")' 'print(c.answer())'
	gives 'reset 1'
	not grep hidden "$SERVICE/requests.jsonl"
}

@test "cookies are joined, an empty POST has a length, and trailers cannot steer" {
	frames 'c.request("/", ("cookie", "a=1"), ("cookie", "b=2"), method="POST")' 'print(c.answer())' \
		'c = Client(9080)' 'c.request("/", method="POST", end=False)' 'c.data(b"a", False)' \
		'c.fields([("x-sum", "1"), ("x-host", "other.test")])' 'print(c.answer())'
	gives 200 200
	same "$(served '.trailers // [.headers.cookie, .headers["content-length"]]')" '["a=1; b=2","0"]
{"x-sum":"1"}'
}

@test "a key reaches its host and never comes back, in any pair of protocols" {
	with_secret "$ALL" 'hosts = api.test, api.test:9443, api.test:9080'
	local pair
	for pair in "${PAIRS[@]}"; do
		agent "curl -sSi -H \"X-Api-Key: \$API_KEY\" $pair/echo | grep -c -- \"\$API_KEY\""
		gives 3
		key_is_nowhere
	done
	same "$(served '.headers["x-api-key"]' | uniq -c | xargs)" "6 $KEY"
	same "$(records http .secrets | uniq)" api
}

@test "a request that the service turned away unread is sent again" {
	local path protocol
	for protocol in http1.1 http2; do
		for path in refuse goaway; do
			agent "curl -sS --$protocol -d abc https://api.test:9443/{,$path/$protocol}"
			gives hello "$(printf abc | sha256sum)"
		done
	done
	same "$(records http .status | uniq -c | xargs)" '8 200'
	agent 'curl -sS https://api.test:9443/old'
	gives old
	agent 'curl -sf https://api.test:9443/refuse/always'
	stopped 22 'its stream was refused'
}

@test "a response that is cut short is an error for the client, in any pair of protocols" {
	local pair
	for pair in "${PAIRS[@]}"; do
		agent "curl -s $pair/cut"
		not status_is 0
		err_has '^sbsh: failed: GET .*/cut: '
	done
}

@test "a response that ends without close_notify serves curl as it does directly, with the doubt on record" {
	local protocol
	unconfined "curl -sS --cacert $ROOTS https://api.test/unsized/unconfirmed"
	gives 'until the end'
	for protocol in http1.1 http2; do
		agent "curl -sS --$protocol https://api.test/unsized/unconfirmed"
		gives 'until the end'
		err_is
	done
	same "$(records http '.reason | test("close_notify")' | xargs)" 'true true'
}

@test "a service that breaks HTTP/2 is asked again in HTTP/1.1, if the request is safe to repeat" {
	agent 'curl -sS --http1.1 https://api.test:9443/invalid; curl -sS --http2 https://api.test:9443/invalid'
	gives old old
	err_is
	agent 'curl -sf -d abc https://api.test:9443/invalid'
	stopped 22 'response is unusable'
	same "$(served .method | xargs)" 'GET GET POST'
}

@test "any method, and a target beyond ASCII, reach a service of HTTP/2" {
	local protocol
	for protocol in http1.1 http2; do
		agent "curl -sS --$protocol -X QUERY -d a 'https://api.test:9443/sum/?q=café'"
		gives "$(printf a | sha256sum)"
	done
	# The service reads its bytes as Latin-1.
	same "$(served '"\(.method) \(.path)"' | iconv -f utf-8 -t latin1 | uniq -c | xargs)" '2 QUERY /sum/?q=café'
}

@test "a stream that nobody reads holds up no other, and waits outside the proxy's memory" {
	truncate -s 1G "$SERVICE/files/huge"
	put script.py 'from frames import *' 'c = Client()' 'for _ in range(50): c.request("/files/huge")' \
		'print(*{c.answer() for _ in range(50)})' 'c.request("/status/204")' 'print(c.answer())' 'input("ready\n")'
	mkfifo "$SCRATCH/go"
	exec 8<>"$SCRATCH/go"
	spawn '/usr/bin/python3 -B script.py' <&8
	local peak
	peak=$(awk '/VmHWM/ { print $2 }' "/proc/$(pgrep -nx sbsh-proxy)/status")
	echo >&8
	finish
	gives 200 204 ready
	skip_if_sanitised 'ASan keeps freed memory'
	((peak < 30000))
}

@test "a head past 64 KiB is a protocol error, also when it is small on the wire" {
	frames 'for fields in [("x", "a" * 60000)], [("x", "a" * 40000), ("y", "b" * 40000)], [("x", "a" * 3000)] * 9000, []:' \
		'    c.request("/", *fields)' '    print(c.answer())'
	gives 200 'reset 1' 'reset 1' 200
	err_has 'larger than 64 KiB'
}

@test "streams past the limits of a connection and of the command are protocol errors" {
	frames 'def fill():' '    c = Client(9080)' '    for _ in range(512): c.request("/hold")' \
		'    print(*{c.answer() for _ in range(512)})' '    return c' \
		'first, second = fill(), fill()' 'c.request()' 'print(c.answer())' 'first.request()' 'print(first.answer())'
	gives 200 200 'reset 7' 'goaway 1'
	err_has 'more than 1024 HTTP/2 streams'
	same "$(records http .status | uniq -c | xargs)" '1024 200'
}

@test "a flood of resets ends the connection" {
	frames 'for _ in range(900): c.request("/", method="POST", end=False), c.cancel()' 'c.request()' 'print(c.answer())' \
		'for _ in range(3000): c.request("/", method="POST", end=False), c.cancel()' 'print(c.answer())'
	gives 200 'goaway 11'
	err_has 'too many streams were reset'
}

@test "gRPC works with and without TLS: large messages, errors, streams and trailers" {
	with_secret "$ALL" 'hosts = api.test:50443, localhost:50080'
	local target
	for target in api.test:50443 localhost:50080; do
		agent "/usr/bin/python3 calls.py $target echo missing chat packed"
		gives 'echoed True' 'NOT_FOUND no such thing' 'one placeholder' 'two placeholder' \
			"[] OK {'x-seen': 'placeholder'}" '100 placeholder' '100 placeholder'
		key_is_nowhere
	done
	same "$(served .key | uniq -c | xargs)" "6 $KEY"
	logged http '.url == "https://api.test:50443/Test/Chat" and .status == 200 and .secrets == "api" and .reason == null'
}

@test "rules choose among gRPC's methods, and a refused call says why" {
	network 'POST api.test:50443/Test/Echo, api.test:1443'
	agent '/usr/bin/python3 calls.py api.test:50443 missing echo; /usr/bin/python3 calls.py api.test:1443 echo'
	out_has '^PERMISSION_DENIED sbsh: refused: POST https://api.test:50443/Test/Missing: '
	out_has '^echoed True'
	out_has '^UNAVAILABLE sbsh: failed: .* cannot connect'
}
