#include "wire/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

#define RECEIVE_BYTES (64UL * 1024)

struct header {
	uint32_t type;
	uint32_t len;
	uint32_t fd_count;
};

union control {
	struct cmsghdr aligned;
	/* A socket with SO_PASSCRED gives the sender too. */
	char bytes[CMSG_SPACE(sizeof(int) * MESSAGE_FDS_MAX) + CMSG_SPACE(sizeof(struct ucred))];
};

struct channel channel_of(int fd)
{
	return (struct channel){ .fd = fd, .bytes_max = MESSAGE_BYTES_MAX };
}

int channel_pair(struct channel *ret_one, struct channel *ret_other)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
		return -errno;
	*ret_one = channel_of(fds[0]);
	*ret_other = channel_of(fds[1]);
	return 0;
}

void fd_list_close(struct fd_list *list)
{
	while (list->len > 0)
		fd_close(&list->fds[--list->len]);
}

void channel_close(struct channel *channel)
{
	fd_close(&channel->fd);
	fd_list_close(&channel->received_fds);
	buf_free(&channel->received);
	channel->consumed = 0;
}

static void attach_fds(struct msghdr *msg, union control *control, const struct fd_list *fds)
{
	size_t size = fds->len * sizeof(int);

	msg->msg_control = control;
	msg->msg_controllen = CMSG_SPACE(size);
	control->aligned.cmsg_level = SOL_SOCKET;
	control->aligned.cmsg_type = SCM_RIGHTS;
	control->aligned.cmsg_len = CMSG_LEN(size);
	memcpy(CMSG_DATA(&control->aligned), fds->fds, size);
}

static void skip_sent(struct msghdr *msg, size_t sent)
{
	while (msg->msg_iovlen > 0 && sent >= msg->msg_iov->iov_len) {
		sent -= msg->msg_iov->iov_len;
		msg->msg_iov++;
		msg->msg_iovlen--;
	}
	if (msg->msg_iovlen > 0) {
		msg->msg_iov->iov_base = (char *)msg->msg_iov->iov_base + sent;
		msg->msg_iov->iov_len -= sent;
	}
	msg->msg_control = NULL;
	msg->msg_controllen = 0;
}

/*
 * The peer of a stream must neither wait for a message that was lost, nor get later ones without
 * it. A socket of packets may have other senders.
 */
static int give_up(int fd, int errnum)
{
	int type = 0;

	getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (errnum != EAGAIN && type != SOCK_SEQPACKET)
		shutdown(fd, SHUT_WR);
	return -errnum;
}

static int send_frame(int fd, uint32_t type, struct bytes body, const struct fd_list *fds,
                      int flags)
{
	struct header header = { type, (uint32_t)body.len, fds ? (uint32_t)fds->len : 0 };
	struct iovec parts[] = { { &header, sizeof(header) }, { (char *)body.data, body.len } };
	struct msghdr msg = { .msg_iov = parts, .msg_iovlen = ARRAY_LEN(parts) };
	union control control = { .bytes = { 0 } };

	if (body.len > MESSAGE_BYTES_MAX)
		return -EMSGSIZE;
	if (fds && fds->len > 0)
		attach_fds(&msg, &control, fds);
	while (msg.msg_iovlen > 0) {
		ssize_t sent = sendmsg(fd, &msg, flags | MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return give_up(fd, errno);
		if (sent > 0) {
			skip_sent(&msg, (size_t)sent);
			flags = 0; /* Half a message would spoil the stream. */
		}
	}
	return 0;
}

int channel_send(struct channel *channel, uint32_t type, const struct buf *body,
                 const struct fd_list *fds)
{
	struct bytes bytes = { body ? body->data : NULL, body ? body->len : 0 };

	return send_frame(channel->fd, type, bytes, fds, 0);
}

int channel_forward(struct channel *channel, const struct message *message)
{
	return send_frame(channel->fd, message->type, message->body, NULL, 0);
}

int channel_offer(struct channel *channel, uint32_t type, uint32_t number)
{
	struct bytes bytes = { (const char *)&number, sizeof(number) };

	return send_frame(channel->fd, type, bytes, NULL, MSG_DONTWAIT);
}

static int collect_fds(struct fd_list *list, struct msghdr *msg)
{
	int result = msg->msg_flags & MSG_CTRUNC ? -EPROTO : 0;

	for (struct cmsghdr *part = CMSG_FIRSTHDR(msg); part; part = CMSG_NXTHDR(msg, part)) {
		if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
			auto_close int fd = -1;

			memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
			if (list->len < MESSAGE_FDS_MAX)
				list->fds[list->len++] = take_fd(&fd);
			else
				result = -EPROTO;
		}
	}
	return result;
}

int channel_fill(struct channel *channel)
{
	struct buf *received = &channel->received;
	union control control;

	buf_drop_front(received, channel->consumed);
	channel->consumed = 0;

	struct iovec space = { buf_reserve(received, RECEIVE_BYTES), RECEIVE_BYTES };
	struct msghdr msg = { .msg_iov = &space,
		              .msg_iovlen = 1,
		              .msg_control = &control,
		              .msg_controllen = sizeof(control) };
	ssize_t got = recvmsg(channel->fd, &msg, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (got == 0 || (got < 0 && errno == ECONNRESET))
		return -EPIPE;
	if (got < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : -errno;
	buf_resize(received, received->len + (size_t)got);
	return collect_fds(&channel->received_fds, &msg);
}

int channel_next(struct channel *channel, struct message *ret_message)
{
	size_t left = channel->received.len - channel->consumed;
	struct header header;

	if (left < sizeof(header))
		return 0;

	const char *frame = channel->received.data + channel->consumed;

	memcpy(&header, frame, sizeof(header));
	if (header.len > channel->bytes_max)
		return -EMSGSIZE;
	if (header.fd_count > channel->received_fds.len)
		return -EPROTO;
	if (left - sizeof(header) < header.len)
		return 0;
	channel->consumed += sizeof(header) + header.len;
	*ret_message = (struct message){ .type = header.type,
		                         .body = { frame + sizeof(header), header.len },
		                         .fd_count = header.fd_count };
	return 1;
}

int channel_wait(struct channel *channel, uint64_t deadline, struct message *ret_message)
{
	struct pollfd readable = { .fd = channel->fd, .events = POLLIN };
	int result;

	while ((result = channel_next(channel, ret_message)) == 0) {
		if (poll(&readable, 1, clock_ms_until(deadline)) == 0)
			return -ETIMEDOUT;
		result = channel_fill(channel);
		if (result < 0)
			break;
	}
	return result < 0 ? result : 0;
}

struct fd_list channel_take_fds(struct channel *channel, const struct message *message)
{
	struct fd_list *received = &channel->received_fds;
	struct fd_list taken = *received;

	taken.len = message->fd_count;
	received->len -= taken.len;
	memmove(received->fds, received->fds + taken.len, received->len * sizeof(int));
	return taken;
}

struct reader message_reader(const struct message *message)
{
	return reader_of(message->body.data, message->body.len);
}
