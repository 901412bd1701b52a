#include "session/loopback/hub.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/rlimit.h"
#include "session/loopback/bridge.h"
#include "session/loopback/mirrors.h"

#define BRIDGES_MAX 2048 /* Further connections wait in their mirror's backlog. */
/*
 * The host's browser and tools such as ss make no call that init could hold up. For them the hub
 * looks again soon after a bind(), and then ever less often.
 */
#define FIRST_PAUSE_MS 2
#define LONGEST_PAUSE_MS 250

struct hub {
	struct channel session;
	struct member **members;
	size_t member_count;
	struct port_mirrors mirrors;
	struct bridge *bridges[BRIDGES_MAX];
	size_t bridge_count;
	uint64_t pause_ms;
	uint64_t next_update;
	bool lacks_descriptors; /* Until the next update. */
};

static void hear_session(struct hub *hub)
{
	struct message message;

	if (channel_fill(&hub->session) < 0)
		_exit(0);
	while (channel_next(&hub->session, &message) > 0) {
		struct member *member = member_new(&hub->session, &message);

		hub->members = xreallocarray(hub->members, hub->member_count + 1, sizeof(void *));
		if (member)
			hub->members[hub->member_count++] = member;
	}
}

static void forget_departed(struct hub *hub)
{
	size_t kept = 0;

	for (size_t i = 0; i < hub->member_count; i++) {
		if (member_has_left(hub->members[i])) {
			port_mirrors_forget(&hub->mirrors, hub->members[i]);
			member_free(hub->members[i]);
		} else {
			hub->members[kept++] = hub->members[i];
		}
	}
	hub->member_count = kept;
}

static bool is_sync_wanted(const struct hub *hub)
{
	for (size_t i = 0; i < hub->member_count; i++)
		if (hub->members[i]->init.syncs_wanted > 0)
			return true;
	return false;
}

static bool may_need_mirrors(const struct hub *hub)
{
	return hub->member_count > 1 || (hub->member_count == 1 && hub->members[0]->published.len);
}

/* A request that arrives during the update is left for the next. */
static void update(struct hub *hub)
{
	auto_free unsigned *answers = xcalloc(hub->member_count + 1, sizeof(*answers));

	hub->pause_ms =
		is_sync_wanted(hub) ? FIRST_PAUSE_MS : MIN(2 * hub->pause_ms, LONGEST_PAUSE_MS);
	for (size_t i = 0; i < hub->member_count; i++) {
		answers[i] = hub->members[i]->init.syncs_wanted;
		if (answers[i] > 0 && hub->members[i]->diag_fd < 0)
			member_greet(hub->members[i]);
	}
	port_mirrors_update(&hub->mirrors, hub->members, hub->member_count);
	for (size_t i = 0; i < hub->member_count; i++)
		for (; answers[i] > 0; answers[i]--, hub->members[i]->init.syncs_wanted--)
			channel_offer(&hub->members[i]->init.channel, LOOPBACK_SYNCED, 0);
	hub->next_update = may_need_mirrors(hub) ? clock_deadline(hub->pause_ms) : NO_DEADLINE;
	hub->lacks_descriptors = false;
}

static bool has_room(const struct hub *hub)
{
	return hub->bridge_count < BRIDGES_MAX && !hub->lacks_descriptors;
}

static void accept_from(struct hub *hub, const struct port_mirror *mirror)
{
	int client_fd = accept4(mirror->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (client_fd < 0) {
		hub->lacks_descriptors = errno == EMFILE || errno == ENFILE;
		return;
	}

	int server_fd = port_mirror_dial(mirror, client_fd);

	if (server_fd < 0)
		connection_reset(client_fd);
	else
		hub->bridges[hub->bridge_count++] = bridge_new(client_fd, server_fd);
}

/* The order is: bridges, members, mirrors, the session. Returns how many there are. */
static size_t list_sources(const struct hub *hub, struct pollfd *fds)
{
	struct pollfd *at = fds;

	for (size_t i = 0; i < hub->bridge_count; i++, at += 2)
		bridge_list_sources(hub->bridges[i], at);
	for (size_t i = 0; i < hub->member_count; i++) {
		*at++ = (struct pollfd){ hub->members[i]->init.channel.fd, POLLIN, 0 };
		*at++ = (struct pollfd){ hub->members[i]->supervisor.channel.fd, POLLIN, 0 };
	}
	for (size_t i = 0; i < hub->mirrors.len; i++)
		*at++ = (struct pollfd){ has_room(hub) ? hub->mirrors.items[i].fd : -1, POLLIN, 0 };
	*at++ = (struct pollfd){ hub->session.fd, POLLIN, 0 };
	return (size_t)(at - fds);
}

static void serve_sources(struct hub *hub, const struct pollfd *at)
{
	size_t kept = 0;

	for (size_t i = 0; i < hub->bridge_count; i++, at += 2)
		if (!(at[0].revents | at[1].revents) || bridge_advance(hub->bridges[i]))
			hub->bridges[kept++] = hub->bridges[i];
	hub->bridge_count = kept;
	for (size_t i = 0; i < hub->member_count; i++, at += 2) {
		if (at[0].revents)
			member_hear(&hub->members[i]->init);
		if (at[1].revents)
			member_hear(&hub->members[i]->supervisor);
	}
	for (size_t i = 0; i < hub->mirrors.len; i++, at++)
		if (at->revents && has_room(hub))
			accept_from(hub, &hub->mirrors.items[i]);
	if (at->revents)
		hear_session(hub);
}

static void step(struct hub *hub)
{
	auto_free struct pollfd *fds = xcalloc(
		2 * (hub->bridge_count + hub->member_count) + hub->mirrors.len + 1, sizeof(*fds));

	poll(fds, list_sources(hub, fds),
	     is_sync_wanted(hub) ? 0 : clock_ms_until(hub->next_update));
	serve_sources(hub, fds);
	forget_departed(hub);
	if (is_sync_wanted(hub) || clock_ms_until(hub->next_update) == 0)
		update(hub);
}

_Noreturn void hub_run(struct channel session)
{
	static struct hub hub = { .pause_ms = LONGEST_PAUSE_MS, .next_update = NO_DEADLINE };

	rlimit_raise(RLIMIT_NOFILE);
	hub.session = session;
	for (;;)
		step(&hub);
}
