#include "proxy/listener.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/ip.h>
#include <unistd.h>

#include "base/fd.h"
#include "proxy/client_connection.h"
#include "proxy/dns_server.h"
#include "proxy/ssh/filter.h"
#include "verdict/network/netmap.h"

#define BATCH_MAX 64

struct listener {
	LIST_ENTRY(listener) list;
	struct proxy *proxy;
	struct event *event;
	struct endpoint at;
	int fd;
	int type;
	bool is_ssh_agent;
};

/* Each of the next four serves one waiting item and says whether there was one. */
static bool take_connection(struct listener *listener)
{
	struct proxy *proxy = listener->proxy;
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd < 0)
		return errno == ECONNABORTED;
	if (proxy->connection_count < proxy->limits.connections + CONNECTIONS_SURPLUS_MAX) {
		connection_accept(proxy, fd, listener->at.address, listener->at.port);
		return true;
	}
	close(fd);
	report_notice(&proxy->reporter, "refused: more than %u connections at once",
	              proxy->limits.connections);
	return true;
}

static bool take_ssh_client(struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (fd >= 0)
		ssh_filter_accept(listener->proxy, fd);
	return fd >= 0 || errno == ECONNABORTED;
}

static bool take_query(struct listener *listener)
{
	return dns_server_take_query(listener->proxy, listener->fd);
}

/* The raw socket gets a copy of each reset by which the kernel refuses a connection. */
static bool take_reset(struct listener *listener)
{
	struct {
		struct iphdr ip;
		uint16_t source_port;
	} packet;
	char text[INET_ADDRSTRLEN];
	ssize_t got = recv(listener->fd, &packet, sizeof(packet), 0);

	if (got < (ssize_t)sizeof(packet))
		return got >= 0;

	uint32_t address = ntohl(packet.ip.saddr);
	const char *host = address == NET_GRANTED_ADDRESS
	                           ? listener->proxy->last_granted_name
	                           : net_map_host(&listener->proxy->rules, address);

	inet_ntop(AF_INET, &packet.ip.saddr, text, sizeof(text));
	if (packet.source_port)
		report_unapproved(&listener->proxy->reporter, host ?: host_unaliased(text),
		                  ntohs(packet.source_port));
	return true;
}

static void serve(struct listener *listener)
{
	bool (*take)(struct listener *) = listener->is_ssh_agent          ? take_ssh_client
	                                  : listener->type == SOCK_STREAM ? take_connection
	                                  : listener->type == SOCK_DGRAM  ? take_query
	                                                                  : take_reset;

	for (unsigned count = 0; count < BATCH_MAX && take(listener);)
		count++;
}

static void on_readable(evutil_socket_t fd, short what, void *listener)
{
	(void)fd, (void)what;
	serve(listener);
}

static int listener_add(struct proxy *proxy, int *fd)
{
	struct sockaddr_in at = { 0 };
	int type;

	if (getsockopt(*fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) }) < 0 ||
	    getsockname(*fd, (struct sockaddr *)&at, &(socklen_t){ sizeof(at) }) < 0 ||
	    fcntl(*fd, F_SETFL, O_NONBLOCK) < 0)
		return -errno;

	struct endpoint endpoint = { ntohl(at.sin_addr.s_addr), ntohs(at.sin_port) };

	bool is_ssh_agent = at.sin_family == AF_UNIX;

	if (!is_ssh_agent &&
	    (at.sin_family != AF_INET ||
	     (type == SOCK_STREAM && !net_map_host(&proxy->rules, endpoint.address))))
		return -EPROTO;

	struct listener *listener = xmalloc(sizeof(*listener));

	*listener = (struct listener){ .proxy = proxy,
		                       .at = endpoint,
		                       .type = type,
		                       .is_ssh_agent = is_ssh_agent,
		                       .fd = take_fd(fd) };
	listener->event =
		event_new(proxy->base, listener->fd, EV_READ | EV_PERSIST, on_readable, listener);
	if (!listener->event || event_add(listener->event, NULL) < 0)
		out_of_memory();
	LIST_INSERT_HEAD(&proxy->listeners, listener, list);
	return 0;
}

/* -EPIPE once the container has sent them all. */
static int take_sockets(struct proxy *proxy)
{
	struct message message;
	int result = channel_fill(&proxy->container);

	while (result >= 0 && (result = channel_next(&proxy->container, &message)) > 0) {
		auto_fd_list struct fd_list sockets = channel_take_fds(&proxy->container, &message);

		for (size_t i = 0; i < sockets.len && result >= 0; i++)
			result = listener_add(proxy, &sockets.fds[i]);
	}
	return result;
}

struct container_watch {
	struct proxy *proxy;
	struct event *event;
	int result;
};

static void on_container(evutil_socket_t fd, short what, void *pointer)
{
	struct container_watch *watch = pointer;
	int result = take_sockets(watch->proxy);

	(void)fd, (void)what;
	if (result == -EPIPE) {
		event_del(watch->event);
		channel_close(&watch->proxy->container);
	} else if (result < 0) {
		watch->result = result;
		event_base_loopbreak(watch->proxy->base);
	}
}

int listeners_serve(struct proxy *proxy, struct error *err)
{
	struct container_watch watch = { .proxy = proxy };

	watch.event = event_new(proxy->base, proxy->container.fd, EV_READ | EV_PERSIST,
	                        on_container, &watch);
	if (!watch.event || event_add(watch.event, NULL) < 0)
		out_of_memory();
	if (event_base_dispatch(proxy->base) < 0)
		watch.result = -EIO;
	event_free(watch.event);
	return watch.result < 0
	               ? error_set(err, -watch.result, "the proxy cannot serve its sockets")
	               : 0;
}

void listeners_close(struct proxy *proxy)
{
	struct listener *next = LIST_FIRST(&proxy->listeners);

	for (struct listener *listener; (listener = next); free(listener)) {
		next = LIST_NEXT(listener, list);
		serve(listener);
		if (listener->type == SOCK_DGRAM)
			dns_server_finish(proxy);
		event_free(listener->event);
		close(listener->fd);
	}
	LIST_INIT(&proxy->listeners);
}
