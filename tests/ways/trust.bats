#!/usr/bin/env bats
# The stores from which Java and Chromium learn of the proxy's authority, in every kind of container.
load ../harness/lib
load ../harness/network

setup_file() { prepare_network; }
setup() { reset_network; }

@test "a toolchain's JDK and the home's NSS database get this command's authority, and the host's files stay" {
	needs keytool certutil
	local store=/srv/jdk/lib/security/cacerts
	install -D -m 644 <(echo original) $store
	network api.test 'toolchains = /srv/jdk'
	send "cp $store /tmp && cd /tmp && tar -c cacerts .home/.pki /run/sbsh/ca.pem /run/sbsh/nssdb 2>/dev/null" |
		tar -x -C "$SCRATCH"
	cd "$SCRATCH"
	keytool -exportcert -rfc -keystore cacerts -storepass changeit -alias sbsh-0 | tr -d '\r' | cmp - run/sbsh/ca.pem
	sed -i "s,sql:/,sql:$SCRATCH/," .home/.pki/nssdb/pkcs11.txt
	certutil -N --empty-password -d sql:.home/.pki/nssdb
	try certutil -L -h all -d sql:.home/.pki/nssdb
	out_has 'sbsh +C,,'
	same "$(<$store)" original
	policy 'allow = *' 'toolchains = /srv/jdk'
	agent "cat $store; ls -A ~"
	gives original
}

@test "so do the JDKs of Java 8, conda and Homebrew, whose stores lie deeper" {
	local stores=(/srv/java/{jre,lib/jvm,libexec}/lib/security/cacerts) store
	for store in "${stores[@]}"; do install -D -m 644 <(echo original) "$store"; done
	network api.test 'toolchains = /srv/java'
	agent "for store in ${stores[*]}; do cmp \$store /run/sbsh/cacerts || exit; done"
	status_is 0
}
