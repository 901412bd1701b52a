#include "proxy/proxy.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/secret/locked.h"
#include "base/text.h"
#include "proxy/approval.h"
#include "proxy/client_connection.h"
#include "proxy/listener.h"
#include "proxy/ssh/filter.h"
#include "proxy/tls/trust_stores.h"
#include "verdict/network/netmap.h"

#define SPARE_FDS (64 + 3 * SSH_CLIENTS_MAX)
#define GRACE_SECONDS 1
#define GRACES_MAX 8 /* The supervisor waits for ten seconds. */

/* Each lock is of pages as they are first used. Where the limit is low, only the vault is locked.
 */
static void lock_all_memory(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY)
		(void)mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
}

static int read_secrets(struct proxy *proxy, struct reader *in, struct error *err)
{
	for (uint32_t count = reader_u32(in); count > 0 && !in->bad; count--) {
		struct secret_grant grant = secret_grant_read(in);

		if (!grant.value[0] || strlen(grant.value) != strlen(grant.placeholder)) {
			net_rules_free(&grant.hosts);
			in->bad = true;
			break;
		}

		int result = vault_add(&proxy->vault, &grant);

		if (result < 0)
			return error_set(err, -result, "cannot lock secrets in memory (ulimit -l)");
	}
	if (proxy->vault.len > 0)
		lock_all_memory();
	return 0;
}

/* A connection takes two descriptors, and accept() must never run out of them. */
static int fit_connections(struct proxy *proxy, struct error *err)
{
	struct endpoints endpoints;
	struct rlimit files;

	TRY(net_map_endpoints(&proxy->rules, &endpoints, err));
	free(endpoints.items);

	rlim_t others = endpoints.len + CONNECTIONS_SURPLUS_MAX + SPARE_FDS;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0 || files.rlim_cur < others + 2)
		return error_msg(err, "the proxy may open too few files; raise ulimit -Hn");
	if (proxy->limits.connections > (files.rlim_cur - others) / 2)
		proxy->limits.connections = (uint32_t)((files.rlim_cur - others) / 2);
	return 0;
}

static int apply_setup(struct proxy *proxy, const struct message *setup, struct error *err)
{
	struct reader in = message_reader(setup);
	struct proxy_settings settings = proxy_settings_read(&in);
	size_t upstream_len = strlen(settings.upstream);

	net_rules_unpack(&in, &proxy->rules);
	TRY(read_secrets(proxy, &in, err));
	TRY(ssh_agents_prepare(&proxy->ssh_agents, &proxy->rules, &in, &proxy->supervisor.received,
	                       err));
	if (setup->type != NETWORK_SETUP || !reader_finish(&in) ||
	    (upstream_len && !authority_parse(settings.upstream, upstream_len, &proxy->upstream)))
		return error_msg(err,
		                 "the proxy's settings are malformed; is it of another version?");
	proxy->limits = settings.limits;
	proxy->upstream_login = xstrdup(settings.upstream_login);

	int result = vault_withhold_login(&proxy->vault, proxy->upstream_login);

	if (result < 0)
		return error_set(err, -result, "cannot lock secrets in memory (ulimit -l)");
	TRY(fit_connections(proxy, err));
	proxy->more_roots = xstrdup(settings.roots);
	return tls_init(&proxy->tls, settings.roots, err);
}

int proxy_init(struct proxy *proxy, int channel_fd, int proxy_fd, struct error *err)
{
	struct message setup;

	*proxy = (struct proxy){ .supervisor = channel_of(channel_fd),
		                 .container = channel_of(proxy_fd),
		                 .ssh_agents.starter.fd = -1 };

	int result = channel_wait(&proxy->supervisor, NO_DEADLINE, &setup);

	if (result < 0)
		return error_set(err, -result, "the proxy got no settings");
	result = apply_setup(proxy, &setup, err);
	buf_wipe(&proxy->supervisor.received);
	proxy->supervisor.consumed = 0;
	TRY(result);
	proxy->base = event_base_new();
	if (!proxy->base || !(event_base_get_features(proxy->base) & EV_FEATURE_ET))
		return error_msg(err, "the proxy cannot use epoll");
	proxy->approvals.channel = &proxy->supervisor;
	resolver_init(&proxy->resolver, proxy->base);
	proxy->reporter = (struct reporter){ .channel = &proxy->supervisor,
		                             .limits = &proxy->limits,
		                             .mask = &proxy->vault.from_log,
		                             .rules = &proxy->rules };
	return 0;
}

static void on_supervisor(evutil_socket_t fd, short what, void *pointer)
{
	struct proxy *proxy = pointer;

	(void)what;
	if (approval_hear_supervisor(proxy) < 0)
		event_base_loopbreak(proxy->base);
	else if (event_base_once(proxy->base, fd, EV_READ, on_supervisor, proxy, NULL) < 0)
		out_of_memory();
}

static bool is_sending(const struct proxy *proxy)
{
	const struct client_connection *connection;

	LIST_FOREACH(connection, &proxy->connections, list)
		if (connection_is_sending(connection))
			return true;
	return false;
}

static uint64_t bytes_sent(const struct proxy *proxy)
{
	const struct client_connection *connection;
	uint64_t sent = 0;

	LIST_FOREACH(connection, &proxy->connections, list)
		sent += connection_bytes_sent(connection);
	return sent;
}

/* Whether bytes have gone out within the time, and more may follow. */
static bool deliver_for_a_while(struct proxy *proxy)
{
	uint64_t sent = bytes_sent(proxy);
	bool going = event_base_loopexit(proxy->base, &(struct timeval){ GRACE_SECONDS, 0 }) == 0;

	while (going && is_sending(proxy))
		going = event_base_loop(proxy->base, EVLOOP_ONCE) == 0 &&
		        !event_base_got_exit(proxy->base);
	return is_sending(proxy) && bytes_sent(proxy) != sent;
}

/*
 * Forwards what is still queued: a command may exit right after writing, as it can with a plain
 * socket.
 */
static void deliver_the_rest(struct proxy *proxy)
{
	for (unsigned count = 0; count < GRACES_MAX && deliver_for_a_while(proxy);)
		count++;
}

/* If the container is gone, the supervisor knows why and will shut the channel. */
static void send_container_files(struct proxy *proxy)
{
	const struct ssh_agents *ssh = &proxy->ssh_agents;

	if (ssh->known_hosts.len > 0)
		(void)network_text_send(&proxy->container, NETWORK_KNOWN_HOSTS,
		                        ssh->known_hosts.data);
	if (ssh->names.len > 0)
		(void)network_text_send(&proxy->container, NETWORK_SSH_AGENT,
		                        buf_str(&ssh->ssh_config));
	(void)trust_stores_send(&proxy->container, proxy->tls.ca, &proxy->rules, proxy->more_roots);
}

int proxy_run(struct proxy *proxy, struct error *err)
{
	send_container_files(proxy);
	if (event_base_once(proxy->base, proxy->supervisor.fd, EV_READ, on_supervisor, proxy,
	                    NULL) < 0)
		out_of_memory();

	int result = listeners_serve(proxy, err);

	listeners_close(proxy);
	ssh_filter_close_all(proxy);
	deliver_the_rest(proxy);
	while (!LIST_EMPTY(&proxy->connections))
		connection_end(LIST_FIRST(&proxy->connections));
	if (result == 0)
		report_done(&proxy->reporter);
	return result;
}

void proxy_free(struct proxy *proxy)
{
	reporter_free(&proxy->reporter);
	approval_queue_free(&proxy->approvals);
	resolver_free(&proxy->resolver);
	if (proxy->base)
		event_base_free(proxy->base);
	tls_free(&proxy->tls);
	vault_free(&proxy->vault);
	ssh_agents_free(&proxy->ssh_agents);
	net_rules_free(&proxy->rules);
	strv_free(&proxy->granted_names);
	free(proxy->last_granted_name);
	free(proxy->upstream_login);
	free(proxy->more_roots);
	channel_close(&proxy->container);
	channel_close(&proxy->supervisor);
}
