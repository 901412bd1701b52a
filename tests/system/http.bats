#!/usr/bin/env bats
# HTTP through the proxy, and the clients that agents use, as they come.
# shellcheck disable=SC2016
load ../harness/lib
load ../harness/network

setup_file() { start_service; }

setup() {
	reset_network
	network api.test
}

# raw REQUEST: sends it as printf spells it, and prints the first line of the answer.
raw() {
	agent "exec 3<>/dev/tcp/api.test/80; printf '$1' >&3; head -n 1 <&3 | tr -d '\r'"
}

@test "one connection serves many requests, with and without bodies" {
	agent 'curl -sS --http1.1 -w "%{http_code} %{num_connects}\n" https://api.test/{a,status/204,status/304,b,unsized,c}'
	gives hello '200 1' '204 0' '304 0' hello '200 0' 'until the end' '200 0' hello '200 1'
	same "$(served .port | uniq | wc -l)" 2
}

@test "requests sent ahead are answered in order, and each is checked" {
	network 'api.test/ok*'
	agent 'exec 3<>/dev/tcp/api.test/80
		printf "GET /%s HTTP/1.1\r\nHost: api.test\r\n\r\n" ok1 ok2 bad ok3 >&3; grep -a ^HTTP <&3 | cut -d" " -f2'
	gives 200 200 403
	same "$(served .path | xargs)" '/ok1 /ok2'
}

@test "HTTP/1.0 works" {
	agent 'curl -sS -0 https://api.test http://api.test'
	gives hello hello
}

@test "large uploads arrive whole, sized or chunked, after 100 Continue" {
	head -c 30000000 /dev/urandom >"$WORKSPACE/big"
	# Where the record ends: it would leave out the start of a character there.
	printf text | dd of="$WORKSPACE/big" bs=1 seek=$((1024 * 1024 - 4)) conv=notrunc status=none
	local sum
	sum=$(sha256sum <"$WORKSPACE/big")
	agent 'up() { curl -sS --expect100-timeout 100 -H "Expect: 100-continue" "$@" https://api.test/sum; }
		up -T big; up -T - <big'
	gives "$sum" "$sum"
	same "$(records http '[.request_size, .request_body_encoding, (.request_body | length)]' | uniq)" \
		'[30000000,"base64",1398104]'
}

@test "server-sent events are passed on as they come" {
	with_secret api.test 'hosts = api.test'
	agent 'curl -sN https://api.test/events | { read -r line; echo "$line"; curl -s https://api.test/release; grep .; }'
	gives 'data: first' hello 'data: second'
}

@test "a response that is cut short is an error for the client" {
	agent 'curl -s https://api.test/cut'
	not status_is 0
	err_has '^sbsh: failed: GET https://api.test/cut: '
	logged http '.response_body == "half" and .reason'
}

@test "a response without a length is not whole unless TLS confirms its end" {
	needs wget
	unconfined "wget -qt1 -O- --ca-certificate $ROOTS https://api.test/unsized/unconfirmed"
	status_is 4
	agent 'wget -qt1 -O- https://api.test/unsized/unconfirmed'
	status_is 4
	out_is 'until the end'
	err_is
	logged http '.reason | test("close_notify")'
	agent 'wget -qt1 -O- https://api.test/unsized'
	gives 'until the end'
	err_is
}

@test "any method, and a target beyond ASCII, go on byte for byte" {
	agent "curl -sS 'https://api.test/?q=café'; curl -sS --http1.1 'https://api.test/?q=café'
		curl -sS -X QUERY -d a https://api.test/sum; curl -sS --http1.1 -X QUERY -d a https://api.test/sum"
	gives hello hello "$(printf a | sha256sum)" "$(printf a | sha256sum)"
	# The service reads its bytes as Latin-1.
	same "$(served '"\(.method) \(.path)"' | uniq | iconv -f utf-8 -t latin1 | xargs)" 'GET /?q=café QUERY /sum'
	same "$(records http '"\(.method) \(.url)"' | uniq | xargs)" 'GET https://api.test/?q=café QUERY https://api.test/sum'
}

@test "a compressed response reaches the client as it is and the log as text" {
	agent 'curl -s -H "Accept-Encoding: br, gzip" https://api.test/gzip | gunzip'
	gives 'packed '
	logged http '.response_body == "packed \n"'
}

@test "a WebSocket works and is recorded, and a key that lies across its frames is taken out" {
	with_secret api.test 'hosts = api.test'
	put client.py 'import os, socket, ssl' \
		's = ssl.create_default_context().wrap_socket(socket.create_connection(("api.test", 443)), server_hostname="api.test")' \
		's.sendall(b"GET /socket HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"' \
		'          b"Sec-WebSocket-Key: a2V5\r\nX-Api-Key: %s\r\n\r\n" % os.environb[b"API_KEY"])' \
		'f = s.makefile("rb")' \
		'print(f.readline().split()[1].decode())' \
		'while f.readline().strip(): pass' \
		's.sendall(b"\x81\x82\1\1\1\1ih")' \
		'text = b""' \
		'while head := f.read(2): text += f.read(head[1])' \
		'print(text.decode().replace(os.environ["API_KEY"], "placeholder"))'
	agent 'python3 client.py'
	gives 101 'hi placeholder'
	same "$(served '.headers["x-api-key"]')" "$KEY"
	logged http '.status == 101 and .request_body == "hi\n" and (.response_body | startswith("hi sk-ant-"))'
	key_is_nowhere
}

@test "no other upgrade is offered to the service" {
	agent 'curl -sS --http2 http://api.test'
	gives hello
	same "$(served .headers.upgrade)" null
}

@test "a request whose framing or host is ambiguous is refused" {
	local fields
	for fields in 'Content-Length: 1\r\nTransfer-Encoding: chunked' 'Content-Length: 1\r\nContent-Length: 2' \
		'Transfer-Encoding: gzip, chunked' 'Host: other.test' 'X: a\r\n b' 'X : a' 'X: a\nY: b'; do
		raw "POST / HTTP/1.1\r\nHost: api.test\r\n$fields\r\n\r\n0\r\n\r\n"
		gives 'HTTP/1.1 400 Stopped by sbsh'
	done
	raw 'SSH-2.0-OpenSSH\r\n'
	err_has 'needs a tunnel'
	same "$(served)" ''
	same "$(records http .allowed | uniq -c | xargs)" '8 false'
}

@test "a body that the service does not read is not taken for a request" {
	network 'GET api.test/careless'
	local send='printf "DELETE /x HTTP/1.1\r\nConnection: close\r\n\r\n" | curl -s -X GET --data-binary @- http://api.test/careless'
	unconfined "$send"
	await grep -q DELETE "$SERVICE/requests.jsonl"
	: >"$SERVICE/requests.jsonl"
	agent "$send"
	gives hello
	same "$(served '"\(.method) \(.headers.connection)"')" 'GET close'
}

@test "ranges do not bring an echoed key back in parts, and other hosts still serve them" {
	with_secret 'api.test, other.test' 'hosts = api.test'
	unconfined "curl -s --cacert $ROOTS -r 13-24 -H 'X-Api-Key: $KEY' https://api.test/range"
	out_has "^${KEY:13:12}\$"
	agent 'curl -si --http1.1 -r 13-24 -H "X-Api-Key: $API_KEY" https://api.test/range
		curl -s -r 1-3 -H "X-Api-Key: whole" https://other.test/range'
	key_is_nowhere
	out_has '^HTTP/1.1 200'
	out_lacks '^Accept-Ranges'
	out_has '^hol$'
}

@test "where a response is cut does not tell a right guess at a key from a wrong one" {
	with_secret api.test 'hosts = api.test'
	put guesses "${KEY:0:14}" "${KEY:0:13}A"
	agent 'for guess in $(<guesses); do curl -s --raw "https://api.test/mirror/$guess" | sed "s/$guess//" | cksum; done'
	status_is 0
	same "$(wc -l <"$OUT") $(uniq "$OUT" | wc -l)" '2 1'
}

@test "sbshctl reads http and connect records as this machine's" {
	network 'api.test, tunnel api.test:8080'
	agent 'curl -s https://api.test http://api.test:8080 http://other.test'
	local id
	id=$(records start .id)
	try sbshctl log --host "$HOSTNAME" --id "$id" --json
	same "$(jq -r 'select(.event | test("http|connect")) | .url // .host' "$OUT" | sort -u | xargs)" \
		'api.test https://api.test/ other.test'
	try sbshctl log --host other.test --json
	out_is
	try sbshctl log --id "$id"
	out_has 'connect +api.test:8080 '
	out_has 'http +GET https://api.test/ '
	try sbshctl log --refused
	out_has "$id .* refused"
	await grep -q "\"event\":\"end\".*$id" "$SYSLOG"
	try sbshctl verify --against "$SYSLOG" --host "$HOSTNAME"
	status_is 0
	same "$(records connect .machine | uniq)" "$HOSTNAME"
}

@test "a head past 64 KiB gets 431" {
	agent 'get() { curl --http1.1 -so /dev/null -w "%{http_code}\n" -H "X: $(printf %0"$1"d 0)" https://api.test; }; get 60000; get 66000'
	gives 200 431
	err_has 'larger than 64 KiB'
}

@test "a connection past the 1,024th gets 503, until one closes" {
	agent 'ulimit -n 2000; for ((i = 0; i < 1024; i++)); do exec {fd}<>/dev/tcp/api.test/80; done
		get() { curl -so /dev/null -w "%{http_code}\n" http://api.test; }
		get; exec {fd}>&-; until [[ $(get) == 200 ]]; do :; done'
	gives 503
	err_has 'limit of open connections'
}

@test "a flood of refusals takes a bounded share of the log and of standard error" {
	agent 'python3 -c "
import socket
for i in range(1500):
    try: socket.gethostbyname(f\"n{i}.test\")
    except OSError: pass"'
	same "$(records connect | wc -l) $(wc -l <"$ERR")" '1000 21'
	# The queries of one look-up count once, unless a busy machine spreads them out.
	logged end '.refusals_not_recorded | . >= 500 and . < 1000'
}

@test "upstream_proxy carries HTTPS, HTTP and tunnels, but not localhost" {
	network 'only-proxied.test, tunnel only-proxied.test:8443, localhost:8080' 'upstream_proxy = http://user:p%40ss@localhost:3128'
	agent 'curl -sS https://only-proxied.test http://only-proxied.test/a https://only-proxied.test:8443 http://localhost:8080'
	gives hello cached hello hello
	same "$(served '.proxied // empty')" 'CONNECT only-proxied.test:443 HTTP/1.1
GET http://only-proxied.test/a HTTP/1.1
CONNECT only-proxied.test:8443 HTTP/1.1'
	network only-proxied.test 'upstream_proxy = localhost:3128'
	agent 'curl -sf https://only-proxied.test'
	stopped 22 'upstream_proxy answered CONNECT only-proxied.test:443 with status 407'
}

@test "the login for upstream_proxy reaches neither the agent nor the log" {
	local sent
	sent=$(printf user:p@ss | base64)
	try curl -s -X TRACE -x http://user:p%40ss@localhost:3128 http://api.test
	out_has "Basic $sent"
	network api.test 'upstream_proxy = http://user:p%40ss@localhost:3128'
	agent 'curl -s -X TRACE http://api.test'
	out_has "^Proxy-Authorization: Basic $(printf xxxxxxxxx | base64)"
	logged http '.method == "TRACE" and .status == 200'
	not grep -l "$sent" "$OUT" "$LOG"
}

@test "a secret is not sent where others could read it" {
	network api.test 'upstream_proxy = http://user:p%40ss@localhost:3128' 'secrets = api' \
		'[secret api]' "file = $KEY_FILE" 'env = API_KEY' 'hosts = api.test'
	agent 'curl -s -H "X-Api-Key: $API_KEY" http://api.test'
	gives cached
	err_has 'secrets need https://'
	same "$(records http .secrets)" null
}

@test "a name that resolves to a private address needs that address in the policy" {
	daemon /usr/bin/python3 -c 'import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("127.0.0.1", 53))
while True:
    query, peer = s.recvfrom(512)
    is_ipv4 = query[-3] == 1
    s.sendto(query[:2] + bytes([129, 128, 0, 1, 0, is_ipv4, 0, 0, 0, 0]) + query[12:] +
             is_ipv4 * bytes([192, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1]), peer)'
	await is_listening -u src 127.0.0.1:53
	network 'inner.test:8080, localhost:8080'
	agent 'curl -sf http://inner.test:8080'
	gives hello
	network inner.test:8080
	agent 'curl -sf http://inner.test:8080'
	stop python3
	stopped 22 'inner.test resolves to 127.0.0.1'
	same "$(served | wc -l)" 1
}

@test "an address in the policy can be reached" {
	ip address replace 192.0.2.8/32 dev lo
	daemon /usr/bin/python3 -m http.server -b 192.0.2.8 -d "$WORKSPACE" 8000
	await is_listening -t src 192.0.2.8:8000
	network 192.0.2.8:8000
	agent 'curl -sS http://192.0.2.8:8000/notes.txt'
	stop python3
	gives alpha beta gamma
}

@test "curl without its variables, and wget" {
	needs wget
	agent 'env -i /usr/bin/curl -sS https://api.test; wget -qO- https://api.test'
	gives hello hello
}

@test "Python's urllib with strict checks, requests and httpx" {
	agent '/usr/bin/python3 -c "
import httpx, requests, ssl, urllib.request
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen(\"https://api.test\", context=strict).read().decode(),
      requests.get(\"https://api.test\").text, httpx.get(\"https://api.test\").text, sep=\"\", end=\"\")"'
	gives hello hello hello
}

@test "pip" {
	mkdir -p "$SERVICE/files/simple/demo" "$SCRATCH/demo-1.dist-info"
	cd "$SCRATCH"
	echo 'print("installed")' >demo.py
	printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' >demo-1.dist-info/METADATA
	printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >demo-1.dist-info/WHEEL
	touch demo-1.dist-info/RECORD
	/usr/bin/python3 -m zipfile -c "$SERVICE/files/simple/demo/demo-1-py3-none-any.whl" demo.py demo-1.dist-info
	agent '/usr/bin/python3 -m pip -q install -t /tmp/lib -i https://api.test/files/simple demo && python3 /tmp/lib/demo.py'
	gives installed
}

@test "Node's fetch, and npm" {
	needs node npm
	mkdir "$SCRATCH/package"
	echo '{"name": "demo", "version": "1.0.0"}' >"$SCRATCH/package/package.json"
	tar -C "$SCRATCH" -czf "$SERVICE/files/demo.tgz" package
	echo '{"name": "demo", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "demo",
		"version": "1.0.0", "dist": {"tarball": "https://api.test/files/demo.tgz"}}}}' >"$SERVICE/files/demo"
	agent 'node -e "fetch(\"https://api.test\").then(r => r.text()).then(t => process.stdout.write(t))"
		cd /tmp && npm install --silent --no-audit --registry https://api.test/files/ demo && ls node_modules'
	gives hello demo
}

@test "a Go program" {
	needs go
	printf '%s\n' 'package main' 'import ("io"; "net/http"; "os")' \
		'func main() { r, err := http.Get("https://api.test"); if err != nil { panic(err) }; io.Copy(os.Stdout, r.Body) }' \
		>"$SCRATCH/get.go"
	CGO_ENABLED=0 go build -o /usr/local/bin/go-get "$SCRATCH/get.go"
	agent go-get
	gives hello
}

@test "git over HTTPS, and over SSH through a tunnel" {
	git init -q "$SCRATCH/origin"
	git -C "$SCRATCH/origin" -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m first
	git clone -q --bare "$SCRATCH/origin" "$SERVICE/files/repo.git"
	git -C "$SERVICE/files/repo.git" update-server-info
	cp -r "$SERVICE/files/repo.git" /home/other
	chown -R other: /home/other/repo.git
	install -o agent -m 600 /root/.ssh/id_ed25519 "$WORKSPACE/id"
	policy 'allow = @default, @git, ssh' "ca_file = $ROOTS" 'network = api.test, tunnel other.test:22' 'show = id'
	agent 'cd /tmp && git clone -q https://api.test/files/repo.git && cd repo &&
		git -c core.sshCommand="ssh -qi /srv/project/id -o StrictHostKeyChecking=no" fetch -q other@other.test:repo.git &&
		git log --format=%s HEAD FETCH_HEAD'
	gives first
	logged connect '.host == "other.test" and .port == 22 and .allowed and .sent > 0 and .received > 0'
}
