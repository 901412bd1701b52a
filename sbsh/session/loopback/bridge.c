#include "session/loopback/bridge.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/error.h"

#define BUFFER_BYTES (64UL * 1024)

/* One connection, with what has been read from it and not yet written to the other. */
struct side {
	int fd;
	bool has_ended;
	size_t sent;
	size_t len;
	char *data; /* NULL while there is nothing, since most connections are idle. */
};

struct bridge {
	struct side sides[2];
};

struct bridge *bridge_new(int client_fd, int server_fd)
{
	struct bridge *bridge = xmalloc(sizeof(*bridge));

	*bridge = (struct bridge){ { { .fd = client_fd }, { .fd = server_fd } } };
	for (int i = 0; i < 2; i++)
		setsockopt(bridge->sides[i].fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return bridge;
}

/* A socket with nothing to wait for is left out, or its POLLHUP would never let poll() sleep. */
void bridge_list_sources(const struct bridge *bridge, struct pollfd fds[2])
{
	for (int i = 0; i < 2; i++) {
		const struct side *side = &bridge->sides[i];
		short events = (short)((side->has_ended || side->data ? 0 : POLLIN) |
		                       (bridge->sides[!i].data ? POLLOUT : 0));

		fds[i] = (struct pollfd){ events ? side->fd : -1, events, 0 };
	}
}

static int receive(struct side *from, const struct side *to)
{
	if (from->data || from->has_ended)
		return 0;

	auto_free char *data = xmalloc(BUFFER_BYTES);
	ssize_t got = recv(from->fd, data, BUFFER_BYTES, 0);

	if (got < 0)
		return errno == EAGAIN ? 0 : -errno;
	if (got == 0)
		shutdown(to->fd, SHUT_WR);
	*from = (struct side){ from->fd, got == 0, 0, (size_t)got, got ? take_ptr(&data) : NULL };
	return 0;
}

static int copy(struct side *from, const struct side *to)
{
	TRY(receive(from, to));
	if (!from->data)
		return 0;

	ssize_t sent = send(to->fd, from->data + from->sent, from->len - from->sent, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN ? 0 : -errno;
	from->sent += (size_t)sent;
	if (from->sent == from->len)
		free(take_ptr(&from->data));
	return 0;
}

void connection_reset(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(fd);
}

/* The server's bytes go first, since it may have answered and closed before it read everything. */
bool bridge_advance(struct bridge *bridge)
{
	struct side *sides = bridge->sides;
	bool has_failed = copy(&sides[1], &sides[0]) < 0 || copy(&sides[0], &sides[1]) < 0;

	if (!has_failed && !(sides[0].has_ended && sides[1].has_ended))
		return true;
	for (int i = 0; i < 2; i++) {
		if (has_failed)
			connection_reset(sides[i].fd);
		else
			close(sides[i].fd);
		free(sides[i].data);
	}
	free(bridge);
	return false;
}
