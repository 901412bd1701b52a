#!/usr/bin/env bats
# Java, Chromium and Cargo, as Debian ships them, through the proxy.
load ../harness/lib
load ../harness/network

setup_file() { start_service; }
setup() { reset_network; }

JAVA_CLIENT='public class Get { public static void main(String[] words) throws Exception {
	new java.net.URL(words[0]).openStream().transferTo(System.out); } }'

@test "Java reaches a service, and through a tunnel trusts ca_file, with nothing on standard error" {
	needs java javac
	put Get.java "$JAVA_CLIENT"
	network 'api.test, tunnel other.test:443'
	agent 'javac -d /tmp Get.java && java -cp /tmp Get https://api.test && java -cp /tmp Get https://other.test'
	gives hello hello
	err_is
	logged http '.url == "https://api.test/" and .status == 200'
}

@test "Maven asks a repository" {
	needs mvn
	put settings.xml '<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://api.test/files</url></mirror></mirrors></settings>'
	network api.test
	agent 'mvn -B -q -s settings.xml a.b:c:1:go'
	out_has 'Could not find artifact a.b:c:jar:1'
	logged http '.url == "https://api.test/files/a/b/c/1/c-1.pom" and .status == 404'
}

@test "of Java's and Maven's settings, none that is meant for a password is shown" {
	local files=(/etc/java-99-openjdk/{management/jmxremote.password,net.properties}
		/etc/maven/settings.xml /etc/chromium.d/apikeys /etc/java-99-openjdk/security/java.security)
	for file in "${files[@]}"; do install -D -m 644 /dev/stdin "$file" <<<hunter2; done
	policy 'allow = ls, grep'
	unconfined "grep -l hunter2 ${files[*]}"
	gives "${files[@]}"
	# The copy of /etc is checked once in a second.
	await send "ls ${files[-1]}"
	agent "ls ${files[*]}"
	out_is "${files[-1]}"
}

@test "Chromium renders a page, under a rule for its name alone" {
	needs chromium-headless-shell
	echo '<script>document.write(6 * 7, " wide: ", document.createElement("canvas").getContext("2d").measureText("x").width > 0)</script>' \
		>"$SERVICE/files/page.html"
	policy 'allow = chromium-headless-shell' "ca_file = $ROOTS" 'network = api.test'
	agent 'chromium-headless-shell --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
		--disable-component-update --disable-sync --dump-dom https://api.test/files/page.html'
	status_is 0
	out_has '42 wide: true'
	logged http '.url == "https://api.test/files/page.html" and .status == 200'
}

@test "NSS's database is one that SQLite finds sound" {
	network api.test
	agent '/usr/bin/python3 -c "import sqlite3
for row in sqlite3.connect(\"/run/sbsh/nssdb/cert9.db\").execute(
	\"SELECT * FROM pragma_integrity_check UNION ALL SELECT hex(a0) FROM nssPublic\"): print(*row)"'
	gives ok 00000001 CE534353
}

@test "Cargo searches a registry" {
	needs cargo
	mkdir -p "$SERVICE/files/api/v1"
	echo '{"crates": [{"name": "demo", "max_version": "1.0.0"}], "meta": {"total": 1}}' >"$SERVICE/files/api/v1/crates"
	echo '{"dl": "https://api.test/files", "api": "https://api.test/files"}' >"$SERVICE/files/config.json"
	network api.test
	# Before 1.68, an index that is no git repository is an unstable feature.
	agent 'RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo search --index sparse+https://api.test/files/ demo'
	status_is 0
	out_has '^demo = "1.0.0"'
}
