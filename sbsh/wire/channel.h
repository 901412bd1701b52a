/*
 * Framed messages, with descriptors, over a Unix stream socket.
 *
 * A process that polls calls channel_fill() when the socket is readable and then channel_next()
 * until it yields nothing, so a peer that stops in mid-message holds nobody up. One with nothing
 * else to do calls channel_wait().
 */
#pragma once

#include "base/pack.h"

#define MESSAGE_FDS_MAX 8
#define MESSAGE_BYTES_MAX (16UL * 1024 * 1024)

struct fd_list {
	int fds[MESSAGE_FDS_MAX];
	size_t len;
};

struct channel {
	int fd;
	size_t bytes_max; /* Of one received message. */
	struct buf received;
	size_t consumed;
	struct fd_list received_fds;
};

/* Valid until the next channel_fill() or channel_wait(). */
struct message {
	uint32_t type;
	struct bytes body;
	size_t fd_count;
};

/* Takes over fd. */
struct channel channel_of(int fd);
int channel_pair(struct channel *ret_one, struct channel *ret_other);
void channel_close(struct channel *channel);

#define auto_channel __attribute__((cleanup(channel_close)))

/* Waits for room. body and fds may be NULL; the caller keeps its descriptors. */
int channel_send(struct channel *channel, uint32_t type, const struct buf *body,
                 const struct fd_list *fds);
/* Sends a received message on, without its descriptors. */
int channel_forward(struct channel *channel, const struct message *message);
/* Sends a number, or fails with -EAGAIN if the peer is not reading. */
int channel_offer(struct channel *channel, uint32_t type, uint32_t number);

/* Takes in what has arrived, without waiting. -EPIPE once the peer has closed. */
int channel_fill(struct channel *channel);
/* 1 with a message, 0 if no whole one has arrived, or a negative errno. */
int channel_next(struct channel *channel, struct message *ret_message);
/* 0 with a message, or a negative errno such as -EPIPE or -ETIMEDOUT. */
int channel_wait(struct channel *channel, uint64_t deadline, struct message *ret_message);
/* Hands over the descriptors of the message just received; the caller closes them. */
struct fd_list channel_take_fds(struct channel *channel, const struct message *message);

struct reader message_reader(const struct message *message);
void fd_list_close(struct fd_list *list);

#define auto_fd_list __attribute__((cleanup(fd_list_close)))
