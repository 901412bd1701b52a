# shellcheck shell=bash
# What the network tests add to lib.bash: the services of service.py, under names of their own.

SERVICE=/run/test/service
ROOTS=/etc/sbsh/test-roots.pem
KEY_FILE=/etc/sbsh/secrets/api
KEY=sk-ant-api03-Zq7RealValue0fTheKeyThatNoAgentMaySee9x4Lw
# All are 127.0.0.1. The certificate has all but the last.
NAMES=(api.test other.test a.wild.test b.wild.test api.anthropic.com git.test github.com api.github.com
	misnamed.test)

make_certificates() {
	local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
	local names
	names=$(printf 'DNS:%s,' localhost only-proxied.test "${NAMES[@]:0:${#NAMES[@]}-1}")
	"${new[@]}" -subj /CN=roots -keyout "$SERVICE/roots.key" -out "$ROOTS"
	"${new[@]}" -subj /CN=service -CA "$ROOTS" -CAkey "$SERVICE/roots.key" \
		-addext basicConstraints=CA:FALSE -addext "subjectAltName=${names}IP:127.0.0.1" \
		-keyout "$SERVICE/server.key" -out "$SERVICE/server.crt"
	cat "$SERVICE"/server.{key,crt} >"$SERVICE/server.pem"
} 2>/dev/null

prepare_network() {
	mkdir -p "$SERVICE/files" "${KEY_FILE%/*}"
	make_certificates
	echo "127.0.0.1 ${NAMES[*]}" >>/etc/hosts
	rm -f /etc/resolv.conf
	echo 'nameserver 127.0.0.1' >/etc/resolv.conf
}

start_service() {
	prepare_network
	daemon "$SOURCE/tests/harness/service.py" "$SERVICE"
	await is_listening -t src 127.0.0.1:7000
}

# The file belongs to whoever reads it: sbshd, or the user of agent-sandbox.
write_key() {
	rm -f "$KEY_FILE"
	install -m 600 -o "$([[ $WAY == sandbox ]] && echo agent || echo root)" /dev/null "$KEY_FILE"
	echo "$KEY" >"$KEY_FILE"
}

# network RULES LINE...: a policy that allows every program, and trusts the services.
network() {
	policy 'allow = *' "ca_file = $ROOTS" "network = $1" "${@:2}"
}

# with_secret RULES LINE...: the same, with $KEY behind $API_KEY. The lines go in its section.
with_secret() {
	network "$1" 'secrets = api' '[secret api]' "file = $KEY_FILE" 'env = API_KEY' "${@:2}"
}

reset_network() {
	reset_host
	write_key
	: >"$SERVICE/requests.jsonl"
}

# served [JQ_FILTER]: prints what the services have received in this test.
served() { jq -cr "${1:-.}" "$SERVICE/requests.jsonl"; }

# Nothing that the agent or a reader of the logs has got holds the end of the key.
key_is_nowhere() {
	not grep -al -e "${KEY: -20}" -e "${KEY:13:12}" "$OUT" "$ERR" "$LOG" "$SYSLOG" "$@"
}

# needs PROGRAM...: skips the test unless the image has them.
needs() {
	local program
	for program; do
		PATH=/usr/local/bin:/usr/bin command -v "$program" >/dev/null || skip "$program is not installed"
	done
}
