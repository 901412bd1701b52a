/* All that the proxy of one command knows: proxy_init(), proxy_run(), proxy_free(). */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "proxy/report.h"
#include "proxy/resolver.h"
#include "proxy/ssh/agents.h"
#include "proxy/tls/tls.h"
#include "proxy/vault.h"
#include "wire/approval.h"

struct proxy {
	struct event_base *base;
	struct proxy_limits limits;
	struct net_rules rules;
	struct vault vault;
	struct tls tls;
	struct authority upstream; /* The upstream proxy; its port is 0 if there is none. */
	char *upstream_login;
	char *more_roots; /* The text of every `ca_file`. */
	struct resolver resolver;
	struct reporter reporter;
	struct channel supervisor;
	struct channel container;
	struct approval_queue approvals; /* Each owner is a struct approval_wait. */
	struct strv granted_names;       /* Those that have resolved to NET_GRANTED_ADDRESS. */
	char *last_granted_name; /* A refused port of that address is reported under this name. */
	LIST_HEAD(, listener) listeners;
	LIST_HEAD(, client_connection) connections;
	size_t connection_count;
	struct ssh_agents ssh_agents;
	LIST_HEAD(, ssh_client) ssh_clients;
	size_t server_count;
	size_t stream_count; /* Open HTTP/2 streams from clients. */
	size_t window_bytes; /* By which all windows of HTTP/2 have grown. */
	size_t packed_bytes; /* As in proxy/http/grpc.h. */
};

/* Reads its settings from the supervisor. */
int proxy_init(struct proxy *proxy, int channel_fd, int proxy_fd, struct error *err);
/*
 * Sends the files that the container waits for. Serves until the supervisor shuts its side, then
 * reports what was still under way.
 */
int proxy_run(struct proxy *proxy, struct error *err);
void proxy_free(struct proxy *proxy);

#define PROXY_ROOMY_QUEUE_BYTES (128UL * 1024)

/* With few connections and streams, each may use large buffers. */
static inline bool proxy_is_roomy(const struct proxy *proxy)
{
	return proxy->connection_count <= 8 && proxy->server_count <= 8 && proxy->stream_count <= 8;
}
