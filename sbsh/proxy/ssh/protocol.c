#include "proxy/ssh/protocol.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/encoding/ssh_wire.h"
#include "base/fd.h"

#define SIGNATURE_MAGIC "SSHSIG"
#define USERAUTH_REQUEST 50
#define DIGEST_BYTES_MAX 64

static enum ssh_request_kind read_bind(struct reader *in, struct ssh_request *request)
{
	if (!bytes_are(ssh_read_string(in), "session-bind@openssh.com"))
		return SSH_REQUEST_OTHER;
	request->key = ssh_read_string(in);
	ssh_read_string(in); /* The session's id, and the host's signature of that. */
	ssh_read_string(in);
	return ssh_read_u8(in) ? SSH_REQUEST_BIND_FORWARDED : SSH_REQUEST_BIND;
}

/* What ssh-keygen -Y sign asks for: PROTOCOL.sshsig in OpenSSH's source. */
static bool read_git_data(struct reader in, struct ssh_request *request)
{
	if (!bytes_are(reader_raw(&in, sizeof(SIGNATURE_MAGIC) - 1), SIGNATURE_MAGIC) ||
	    !bytes_are(ssh_read_string(&in), "git") || ssh_read_string(&in).len > 0)
		return false;

	struct bytes algorithm = ssh_read_string(&in);

	request->digest = ssh_read_string(&in);
	return reader_finish(&in) && request->digest.len <= DIGEST_BYTES_MAX &&
	       (bytes_are(algorithm, "sha512") || bytes_are(algorithm, "sha256"));
}

/* The agent for logins checks the rest. */
static bool read_login_data(struct reader in, struct ssh_request *request)
{
	ssh_read_string(&in); /* The session's id. */
	if (ssh_read_u8(&in) != USERAUTH_REQUEST)
		return false;
	request->user = ssh_read_string(&in);
	return !in.bad;
}

static enum ssh_request_kind read_sign(struct reader *in, struct ssh_request *request)
{
	request->key = ssh_read_string(in);

	struct bytes data = ssh_read_string(in);

	ssh_read_u32(in); /* Flags that choose RSA's hash. */
	if (read_git_data(reader_of(data.data, data.len), request))
		return SSH_REQUEST_SIGN_GIT;
	request->digest = (struct bytes){ "", 0 };
	return read_login_data(reader_of(data.data, data.len), request) ? SSH_REQUEST_SIGN_LOGIN
	                                                                : SSH_REQUEST_SIGN_OTHER;
}

struct ssh_request ssh_request_parse(struct bytes message)
{
	struct reader in = reader_of(message.data, message.len);
	struct ssh_request request = { SSH_REQUEST_OTHER, { "", 0 }, { "", 0 }, { "", 0 } };
	uint8_t type = ssh_read_u8(&in);

	if (type == SSH_AGENT_LIST)
		request.kind = SSH_REQUEST_LIST;
	else if (type == SSH_AGENT_SIGN)
		request.kind = read_sign(&in, &request);
	else if (type == SSH_AGENT_EXTENSION)
		request.kind = read_bind(&in, &request);
	if (!reader_finish(&in))
		request.kind = SSH_REQUEST_OTHER;
	return request;
}

static bool receive(int fd, void *data, size_t len)
{
	return TEMP_FAILURE_RETRY(recv(fd, data, len, MSG_WAITALL)) == (ssize_t)len;
}

int ssh_agent_ask(int fd, struct bytes message, struct buf *reply)
{
	auto_buf struct buf framed = { 0 };
	uint32_t len;

	ssh_add_string(&framed, message.data, message.len);
	buf_resize(reply, 0);
	if (fd_write_all(fd, framed.data, framed.len) < 0 || !receive(fd, &len, sizeof(len)))
		return -EPIPE;
	len = ntohl(len);
	if (len == 0 || len > SSH_MESSAGE_BYTES_MAX || !receive(fd, buf_reserve(reply, len), len))
		return -EBADMSG;
	buf_resize(reply, len);
	return 0;
}

struct bytes ssh_listed_key(const struct buf *listing, size_t position)
{
	struct reader in = reader_of(buf_str(listing), listing->len);

	in.bad = ssh_read_u8(&in) != SSH_AGENT_LISTED || ssh_read_u32(&in) <= position;
	for (; position > 0; position--) {
		ssh_read_string(&in);
		ssh_read_string(&in); /* Its comment. */
	}
	return ssh_read_string(&in);
}
