#include "shell/sftp.h"

#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"

#define PATIENCE_MS 30000
#define PACKET_BYTES_MAX (256UL * 1024)
#define PROTOCOL_VERSION 3
#define HAS_PERMISSIONS 4

enum {
	PACKET_INIT = 1,
	PACKET_VERSION = 2,
	PACKET_LSTAT = 7,
	PACKET_STAT = 17,
	PACKET_STATUS = 101,
	PACKET_ATTRIBUTES = 105,
};

enum {
	CODE_PERMISSION_DENIED = 3,
	CODE_FAILURE = 4,
};

/* How every packet begins. In INIT and VERSION, the id is the version. */
struct __attribute__((packed)) header {
	uint32_t len; /* The length of the rest of the packet. */
	uint8_t type;
	uint32_t id;
};

#define HEADER_REST (sizeof(struct header) - sizeof(uint32_t))

static bool read_exactly(void *data, size_t len)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	for (size_t done = 0; done < len;) {
		ssize_t got = poll(&input, 1, PATIENCE_MS) > 0
		                      ? read(STDIN_FILENO, (char *)data + done, len - done)
		                      : -1;

		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

static bool read_packet(struct header *ret_header)
{
	auto_buf struct buf ignored = { 0 };

	if (!read_exactly(ret_header, sizeof(*ret_header)))
		return false;

	size_t len = ntohl(ret_header->len);

	return len >= HEADER_REST && len <= PACKET_BYTES_MAX &&
	       read_exactly(buf_reserve(&ignored, len), len - HEADER_REST);
}

static bool send_packet(uint8_t type, uint32_t id, const struct buf *body)
{
	struct header header = { htonl((uint32_t)(HEADER_REST + body->len)), type, id };

	return fd_write_all(STDOUT_FILENO, &header, sizeof(header)) == 0 &&
	       fd_write_all(STDOUT_FILENO, body->data, body->len) == 0;
}

static void add_number(struct buf *out, size_t number)
{
	buf_add(out, &(uint32_t){ htonl((uint32_t)number) }, sizeof(uint32_t));
}

/* scp reports any failed stat as "No such file". So each path is a file that nobody may open. */
static bool answer(const struct header *request, const struct buf *refusal)
{
	auto_buf struct buf attributes = { 0 };

	if (request->type != PACKET_STAT && request->type != PACKET_LSTAT)
		return send_packet(PACKET_STATUS, request->id, refusal);
	add_number(&attributes, HAS_PERMISSIONS);
	add_number(&attributes, S_IFREG);
	return send_packet(PACKET_ATTRIBUTES, request->id, &attributes);
}

void sftp_explain(const char *line, int status)
{
	auto_free char *program = xstrndup(line, strcspn(line, " "));
	bool refused = status == STATUS_REFUSED;
	const char *text = refused ? "sbsh: refused: sftp needs `allow = @transfer`"
	                           : "sbsh: cannot start sftp; `ssh HOST true` shows why";
	auto_buf struct buf body = { 0 };
	struct header request;
	sigset_t none;

	if ((!refused && status != STATUS_FAILED) || !streq(path_name(program), "sftp-server") ||
	    isatty(STDIN_FILENO))
		return;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!read_packet(&request) || request.type != PACKET_INIT ||
	    !send_packet(PACKET_VERSION, htonl(PROTOCOL_VERSION), &body))
		return;
	add_number(&body, refused ? CODE_PERMISSION_DENIED : CODE_FAILURE);
	add_number(&body, strlen(text));
	buf_add_str(&body, text);
	add_number(&body, 0); /* An empty language tag. */
	while (read_packet(&request) && answer(&request, &body))
		continue;
}
