#include "monitor/monitor.h"

#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "monitor/backend.h"
#include "monitor/cleanup_list.h"
#include "monitor/command_resources.h"
#include "wire/runner.h"

/* A parked container may turn out not to suit its command, which then needs another. */
#define STARTS_MAX 2

struct call {
	enum monitor_message type;
	struct reader in;
	struct fd_list *fds;
	struct reply *reply;
	struct error *err;
};

static int broke_protocol(const struct call *call)
{
	return error_set(call->err, EPROTO, "the supervisor has asked for what it may not");
}

/* Takes over a descriptor, or passes its failure on. */
static int give(struct call *call, int fd)
{
	TRY(fd);
	call->reply->fds.fds[call->reply->fds.len++] = fd;
	return 0;
}

static bool is_sealed_memfd(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);

	return seals >= 0 && (seals & CONFIG_SEALS) == CONFIG_SEALS;
}

static int on_config(struct monitor *monitor, struct call *call)
{
	struct monitor_config config = { 0 };
	struct bytes fixed = reader_raw(&call->in, sizeof(config));

	memcpy(&config, fixed.data, fixed.len);
	if (call->in.bad || config.user[sizeof(config.user) - 1] ||
	    config.notify[sizeof(config.notify) - 1] ||
	    config.workspace[sizeof(config.workspace) - 1] || config.backend >= BACKEND_COUNT ||
	    (call->fds->len > 0 && !is_sealed_memfd(call->fds->fds[0])) ||
	    (call->fds->len > 1 && !is_sealed_memfd(call->fds->fds[1])))
		return broke_protocol(call);
	monitor->config = config;
	buf_add(&monitor->groups, call->in.next, call->in.left);
	monitor->account = (struct user_ids){ config.uid, config.gid, (void *)monitor->groups.data,
		                              monitor->groups.len / sizeof(gid_t) };
	if (call->fds->len > 0)
		monitor->runner_config_fd = take_fd(&call->fds->fds[0]);
	if (call->fds->len > 1)
		monitor->rules_fd = take_fd(&call->fds->fds[1]);
	monitor->log.role = config.user[0] ? LOGGER_COMMAND : LOGGER_DAEMON;
	monitor->log.user = config.user[0] ? monitor->config.user : NULL;
	monitor->log.has_share_limit = config.has_log_share;
	monitor->log.share_limit = config.log_share;
	monitor->stage = STAGE_IDLE;
	return 0;
}

static int on_connect_log(struct monitor *monitor, struct call *call)
{
	return give(call, logger_connect(monitor->host->log_path, &monitor->log, call->err));
}

/* The caller of agent-sandbox passes its environment on, which a desktop's notices need. */
static int on_start_notifier(struct monitor *monitor, struct call *call)
{
	struct monitor_config *config = &monitor->config;
	const struct logger_binding binding = { .role = LOGGER_NOTIFIER, .user = config->user };

	if (!config->notify[0])
		return broke_protocol(call);

	auto_close int fd = logger_connect(monitor->host->log_path, &binding, call->err);
	const struct spawn notifier = { .argv = (char *[]){ NOTIFIER_NAME, config->notify, NULL },
		                        .user = { .uid = config->notify_uid,
		                                  .gid = config->notify_gid },
		                        .fds = &fd,
		                        .fd_count = 1,
		                        .keeps_context = geteuid() != 0 };

	TRY(fd);
	TRY(spawn_orphan(&notifier, call->err));
	return 0;
}

static int on_start_proxy(struct monitor *monitor, struct call *call)
{
	if (!monitor->config.has_network || monitor->resources.proxy_fd >= 0)
		return broke_protocol(call);
	return give(call, resources_start_proxy(monitor, call->err));
}

static int on_start(struct monitor *monitor, struct call *call)
{
	struct command_resources *resources = &monitor->resources;
	struct buf *out = &call->reply->body;

	resources->parks = reader_u32(&call->in);
	resources->session_name = reader_str(&call->in);
	resources->session_dir = reader_str(&call->in);
	if (!reader_finish(&call->in) || monitor->runner_config_fd < 0 ||
	    monitor->starts >= STARTS_MAX)
		return broke_protocol(call);
	monitor->starts += resources->parks ? 1 : STARTS_MAX;
	monitor->stage = STAGE_STARTED;
	TRY(give(call, resources_start(monitor, call->err)));
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		pack_str(out, resources->cgroup.dirs[i].path ?: "");
		pack_u32(out, resources->cgroup.dirs[i].v2);
	}
	pack_u64(out, resources->session.bytes_kept);
	return resources->session.fd < 0 ? 0 : give(call, take_fd(&resources->session.fd));
}

static int on_check(struct monitor *monitor, struct call *call)
{
	const struct backend_ops *ops = &backend_ops[monitor->config.backend];

	pack_u32(&call->reply->body, ops->check && ops->check(monitor, call->type));
	return 0;
}

static int on_stop(struct monitor *monitor, struct call *call)
{
	resources_stop(monitor, reader_u32(&call->in));
	return 0;
}

static int on_remove(struct monitor *monitor, struct call *call)
{
	resources_stop(monitor, STOP_ALL);
	TRY(resources_remove(monitor, call->err));
	record_new_id(monitor->log.id);
	monitor->stage = STAGE_IDLE;
	return 0;
}

/* All that root does for a supervisor. Any other request ends the conversation. */
static const struct handler {
	enum monitor_message type;
	unsigned stages;
	size_t fds_max;
	int (*handle)(struct monitor *monitor, struct call *call);
} handlers[] = {
	/*
	 * The one request that is trusted. It is taken once, and the supervisor sends it before it
	 * reads the agent's request. No later request names an account, a limit or a host's path.
	 */
	{ MONITOR_CONFIG, STAGE_NEW, 2, on_config },
	/* The connection adds records only under the config's account and an id of root's choice.
	 */
	{ MONITOR_CONNECT_LOG, STAGE_IDLE | STAGE_STARTED, 0, on_connect_log },
	/* The program and its user are the config's, and it gets only that account's records. */
	{ MONITOR_START_NOTIFIER, STAGE_IDLE | STAGE_STARTED, 0, on_start_notifier },
	/* Only if the config has a network, one for each container, and as the config's user. */
	{ MONITOR_START_PROXY, STAGE_IDLE, 0, on_start_proxy },
	/* The config describes the container. The session named is among that account's own. */
	{ MONITOR_START, STAGE_IDLE, 0, on_start },
	/* Each tells one bit about this monitor's container. */
	{ MONITOR_CHECK_IMAGE, STAGE_STARTED, 0, on_check },
	{ MONITOR_CHECK_MEMORY, STAGE_STARTED, 0, on_check },
	/* It takes no pid, and reaches only what this monitor has started. */
	{ MONITOR_STOP, STAGE_IDLE | STAGE_STARTED, 0, on_stop },
	/* It takes no path, and removes only what this monitor has listed. */
	{ MONITOR_REMOVE, STAGE_STARTED, 0, on_remove },
};

void monitor_init(struct monitor *monitor, const struct monitor_host *host)
{
	*monitor = (struct monitor){ .host = host,
		                     .stage = STAGE_NEW,
		                     .runner_config_fd = -1,
		                     .rules_fd = -1,
		                     .state_fd = -1,
		                     .resources = resources_none() };
	record_new_id(monitor->log.id);
}

int monitor_handle(struct monitor *monitor, const struct message *request, struct fd_list *fds,
                   struct reply *reply, struct error *err)
{
	struct call call = { request->type, message_reader(request), fds, reply, err };

	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == request->type && (row->stages & monitor->stage) &&
		    fds->len <= row->fds_max)
			return row->handle(monitor, &call);
	return broke_protocol(&call);
}

int monitor_finish(struct monitor *monitor)
{
	struct error ignored; /* The sweep meets the failure again, and reports it. */

	resources_stop(monitor, STOP_ALL);
	if (monitor->resources.cleanup_list_fd >= 0)
		TRY(logger_abandon(monitor->host->log_path, monitor->log.id, -1, &ignored));
	return resources_remove(monitor, &ignored);
}
