#include "init/loopback.h"

#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "wire/loopback.h"

static int open_socket(uint32_t family)
{
	if (family == AF_NETLINK)
		return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	return socket(family == AF_INET6 ? AF_INET6 : AF_INET,
	              SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void handle(struct loopback *loopback, const struct message *message)
{
	struct reader in = message_reader(message);

	if (message->type == LOOPBACK_SYNCED) {
		loopback->syncs_unanswered--;
		return;
	}

	auto_close int fd = open_socket(reader_u32(&in));

	(void)loopback_answer(&loopback->hub, fd < 0 ? -errno : 0, fd);
}

static void handle_received(struct loopback *loopback)
{
	struct message message;

	while (channel_next(&loopback->hub, &message) > 0)
		handle(loopback, &message);
}

void loopback_serve(struct loopback *loopback)
{
	if (channel_fill(&loopback->hub) < 0)
		channel_close(&loopback->hub);
	else
		handle_received(loopback);
}

void loopback_sync(struct loopback *loopback)
{
	uint64_t deadline = clock_deadline(LOOPBACK_PATIENCE_MS);
	struct message message;

	if (loopback->hub.fd < 0 || channel_offer(&loopback->hub, LOOPBACK_SYNC, 0) < 0)
		return;
	loopback->syncs_unanswered++;
	while (loopback->syncs_unanswered > 0 &&
	       channel_wait(&loopback->hub, deadline, &message) == 0)
		handle(loopback, &message);
	handle_received(loopback);
}
