/*
 * One connection from the container, and those that the proxy makes for it.
 *
 * Whenever any has news, link.c repeats the link's step until nothing moves. A step does what
 * it can without waiting and may name the next. Steps read only while the other side has room,
 * which is all the back-pressure there is.
 */
#pragma once

#include "proxy/dial.h"
#include "proxy/route.h"

/* Connections past the limit that are kept long enough to be told of it. */
#define LINKS_SURPLUS_MAX 256

#define LINK_TOO_MANY "the command has reached its limit of open connections; close some"

struct link;

struct step {
	void (*advance)(struct link *link);
	void (*expire)(struct link *link); /* At the deadline. NULL closes the link. */
};

struct link {
	LIST_ENTRY(link) list;
	struct proxy *proxy;
	struct waker waker;
	struct event *timer;
	const struct step *step; /* NULL once it is to be closed. */
	uint64_t deadline;
	uint64_t woken_us;
	uint64_t changes; /* Grows with all progress that the streams do not count. */
	struct arrival arrival;
	bool surplus; /* Past the limit on connections: it is only told so. */
	struct stream client;
	struct http2 *http2; /* NULL unless the client speaks it. */
	LIST_HEAD(, server) servers;
	char *http1_host; /* The last that turned HTTP/2 down, or NULL. */
	TAILQ_HEAD(, exchange) exchanges;
	struct tunnel *tunnel; /* NULL unless it is one. */
};

/* Takes over fd. */
void link_accept(struct proxy *proxy, int fd, uint32_t address, uint16_t port);
/* Whether the client may have sent something that has not yet gone out. */
bool link_is_sending(const struct link *link);
/* How many bytes its open connections to servers have sent. */
uint64_t link_bytes_sent(const struct link *link);
/* Ends it because the command has ended, and records what was under way. */
void link_end(struct link *link);

/* For the steps. A limit of 0 ms is none. */
void link_go(struct link *link, const struct step *step, uint32_t limit_ms);
/* Closes it after the client has had what is queued. */
void link_wind_down(struct link *link);
/* The same, but with a reset, so that the client does not take what it has for the whole. */
void link_abort(struct link *link);
/* Says and records that a protocol with the client failed. advice is "" or begins with "; ". */
void link_report_fault(struct link *link, const char *protocol, const char *fault,
                       const char *advice);
bool link_has_room(const struct link *link, const struct stream *stream);
/* Why nothing more can be let out on this link, or NULL. */
const char *link_limit_reached(const struct link *link);
