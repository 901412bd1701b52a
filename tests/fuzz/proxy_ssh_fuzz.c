/*
 * Any bytes as a request to the SSH agent, and as a known_hosts file. What passes for git's
 * signature is exactly that, and the lines selected for a host select themselves again.
 */
#include "proxy/ssh/protocol.h"

#include "base/encoding/ssh_wire.h"
#include "base/text.h"
#include "fuzz.h"
#include "proxy/ssh/known_hosts.h"

static void check_request(struct bytes message)
{
	static const char start[] = "SSHSIG\0\0\0\3git\0\0\0\0\0\0\0\6sha";
	struct ssh_request request = ssh_request_parse(message);
	struct reader in = reader_of(message.data, message.len);

	if (request.kind != SSH_REQUEST_SIGN_GIT)
		return;
	require(ssh_read_u8(&in) == SSH_AGENT_SIGN &&
	        bytes_equal(ssh_read_string(&in), request.key));

	struct bytes data = ssh_read_string(&in);

	require(data.len ==
	        sizeof(start) - 1 + strlen("512") + sizeof(uint32_t) + request.digest.len);
	require(memcmp(data.data, start, sizeof(start) - 1) == 0);
}

static void check_known_hosts(const char *text)
{
	auto_buf struct buf once = { 0 };
	auto_buf struct buf twice = { 0 };
	auto_buf struct buf other = { 0 };
	static const struct net_rule host = { .host = (char *)"git.test", .port = 2222 };
	static const struct net_rule usual = { .host = (char *)"git.test" };
	bool has_key = known_hosts_select(text, &host, "[git.test]:2222", &once);

	require(known_hosts_select(buf_str(&once), &host, "[git.test]:2222", &twice) == has_key);
	require(streq(buf_str(&once), buf_str(&twice)));
	require(!known_hosts_select(buf_str(&once), &usual, "git.test", &other) && other.len == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = xstrndup((const char *)data, size);

	check_request((struct bytes){ (const char *)data, size });
	check_known_hosts(text);
	return 0;
}
