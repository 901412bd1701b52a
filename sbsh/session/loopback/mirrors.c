#include "session/loopback/mirrors.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"

#define LISTENERS_PER_COMMAND 128
#define RETRY_MS 1000

static bool is_mirror(const struct port_mirrors *mirrors, uint32_t inode)
{
	for (size_t i = 0; i < mirrors->len; i++)
		if (mirrors->items[i].fd >= 0 && mirrors->items[i].inode == inode)
			return true;
	return false;
}

static void look_at(const struct port_mirrors *mirrors, struct member *member)
{
	auto_listeners struct listeners all = { 0 };

	if (listeners_list(member->diag_fd, &all) < 0)
		return;
	listeners_free(&member->of_command);
	for (size_t i = 0; i < all.len && member->of_command.len < LISTENERS_PER_COMMAND; i++)
		if (!is_mirror(mirrors, all.items[i].inode) &&
		    !listeners_have_inode(&member->of_proxy, all.items[i].inode))
			listeners_add(&member->of_command, &all.items[i]);
}

/* The host has one mirror of a port for each family, whichever addresses the server listens on. */
static bool stands_for(const struct port_mirror *mirror, const struct port_mirror *wanted)
{
	if (mirror->home != wanted->home || mirror->family != wanted->family)
		return false;
	return mirror->home ? listener_has_same_address(&mirror->original, &wanted->original)
	                    : listener_port(&mirror->original) == listener_port(&wanted->original);
}

static void want(struct port_mirrors *mirrors, struct port_mirror wanted)
{
	struct port_mirror *mirror = mirrors->items;

	while (mirror < mirrors->items + mirrors->len && !stands_for(mirror, &wanted))
		mirror++;
	if (mirror == mirrors->items + MIRRORS_MAX)
		return;
	if (mirror == mirrors->items + mirrors->len) {
		*mirror = wanted;
		mirror->fd = -1;
		mirrors->len++;
	}
	mirror->server = wanted.server;
	mirror->original = wanted.original;
	mirror->is_wanted = true;
}

static void want_all_of(struct port_mirrors *mirrors, struct member *server,
                        struct member *const *members, size_t count)
{
	for (size_t i = 0; i < server->of_command.len; i++) {
		const struct listener *original = &server->of_command.items[i];
		int family = original->address.any.sa_family;

		for (size_t j = 0; j < count; j++)
			if (members[j] != server && members[j]->diag_fd >= 0)
				want(mirrors, (struct port_mirror){ server, *original, members[j],
				                                    .family = family });
		if (!member_publishes(server, listener_port(original)))
			continue;
		want(mirrors, (struct port_mirror){ server, *original, .family = AF_INET });
		want(mirrors, (struct port_mirror){ server, *original, .family = AF_INET6 });
	}
}

static void close_unwanted(struct port_mirrors *mirrors)
{
	size_t kept = 0;

	for (size_t i = 0; i < mirrors->len; i++)
		if (mirrors->items[i].is_wanted)
			mirrors->items[kept++] = mirrors->items[i];
		else
			fd_close(&mirrors->items[i].fd);
	mirrors->len = kept;
}

static int bind_in_container(const struct port_mirror *mirror)
{
	const struct listener *original = &mirror->original;
	auto_close int fd = member_ask(&mirror->home->init, LOOPBACK_SOCKET, mirror->family, 0);

	TRY(fd);
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (original->is_ipv6_only)
		setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 1 }, sizeof(int));
	if (bind(fd, &original->address.any, sizeof(original->address)) < 0)
		return -errno;
	return take_fd(&fd);
}

static int open_mirror(struct port_mirror *mirror)
{
	auto_close int fd = mirror->home
	                            ? bind_in_container(mirror)
	                            : member_ask(&mirror->server->supervisor, LOOPBACK_PUBLISH,
	                                         mirror->family, listener_port(&mirror->original));
	struct stat st;

	TRY(fd);
	if (listen(fd, SOMAXCONN) < 0 || fstat(fd, &st) < 0)
		return -errno;
	mirror->inode = (uint32_t)st.st_ino;
	return take_fd(&fd);
}

static void open_missing(struct port_mirrors *mirrors)
{
	FOR_EACH(at, mirrors->items, mirrors->len) {
		if (at->fd >= 0 || clock_ms_until(at->retry_at) != 0)
			continue;
		at->fd = open_mirror(at);
		if (at->fd == -EADDRINUSE && !at->home && at->retry_at == 0)
			member_ask(&at->server->supervisor, LOOPBACK_TAKEN, at->family,
			           listener_port(&at->original));
		at->retry_at = clock_deadline(RETRY_MS);
	}
}

void port_mirrors_update(struct port_mirrors *mirrors, struct member *const *members, size_t count)
{
	for (size_t i = 0; i < mirrors->len; i++)
		mirrors->items[i].is_wanted = false;
	for (size_t i = 0; i < count; i++) {
		if (count == 1 && members[i]->published.len == 0)
			break;
		look_at(mirrors, members[i]);
		want_all_of(mirrors, members[i], members, count);
	}
	close_unwanted(mirrors);
	open_missing(mirrors);
}

void port_mirrors_forget(struct port_mirrors *mirrors, const struct member *member)
{
	FOR_EACH(at, mirrors->items, mirrors->len)
		at->is_wanted = at->server != member && at->home != member;
	close_unwanted(mirrors);
}

int port_mirror_dial(const struct port_mirror *mirror, int accepted_fd)
{
	union address to = listener_destination(&mirror->original);

	/* A connection from the host goes no further until it is on record. */
	if (!mirror->home)
		TRY(member_ask(&mirror->server->supervisor, LOOPBACK_CONNECTED, mirror->family,
		               listener_port(&mirror->original)));
	else if (getsockname(accepted_fd, &to.any, &(socklen_t){ sizeof(to) }) < 0)
		return -errno;

	auto_close int fd = member_ask(&mirror->server->init, LOOPBACK_SOCKET, to.any.sa_family, 0);

	TRY(fd);
	if (connect(fd, &to.any, sizeof(to)) < 0 && errno != EINPROGRESS)
		return -errno;
	return take_fd(&fd);
}
