#include "monitor/monitor.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "audit/files.h"
#include "base/fd.h"
#include "monitor/backend.h"
#include "monitor/cleanup_list.h"
#include "wire/runner.h"

struct call {
	struct monitor *monitor;
	struct command_resources *resources;
	struct reader in;
	struct fd_list *fds;
	struct reply *reply;
	struct error *err;
};

void reply_free(struct reply *reply)
{
	buf_free(&reply->body);
	fd_list_close(&reply->fds);
}

static int broke_protocol(struct error *err)
{
	return error_set(err, EPROTO, "the supervisor has asked for what it may not");
}

/* Takes over a descriptor, or passes its failure on. */
static int give(struct call *call, int fd)
{
	if (fd >= 0)
		call->reply->fds.fds[call->reply->fds.len++] = fd;
	return fd < 0 ? fd : 0;
}

static int on_bind_log(struct call *call)
{
	struct monitor *monitor = call->monitor;
	struct logger_binding *binding = &monitor->log_binding;
	const char *user = reader_str(&call->in);

	binding->has_share_limit = reader_u32(&call->in);
	binding->share_limit = reader_u64(&call->in);
	if (!reader_finish(&call->in) || strlen(user) >= sizeof(monitor->user))
		return broke_protocol(call->err);
	snprintf(monitor->user, sizeof(monitor->user), "%s", user);
	binding->role = user[0] ? LOGGER_COMMAND : LOGGER_DAEMON;
	binding->user = user[0] ? monitor->user : NULL;
	monitor->stage = STAGE_IDLE;
	return 0;
}

static int on_connect_log(struct call *call)
{
	const struct monitor *monitor = call->monitor;

	return give(call,
	            logger_connect(monitor->engine->log_path, &monitor->log_binding, call->err));
}

static int on_sweep(struct call *call)
{
	return cleanup_list_sweep(call->monitor->engine->log_path, call->err);
}

static bool is_sealed_memfd(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);

	return seals >= 0 && (seals & CONFIG_SEALS) == CONFIG_SEALS;
}

static int on_config(struct call *call)
{
	struct monitor_config *config = &call->monitor->config;

	monitor_config_free(config);
	if (monitor_config_unpack((struct bytes){ call->in.next, call->in.left }, config) &&
	    is_sealed_memfd(call->fds->fds[0])) {
		config->runner_config_fd = take_fd(&call->fds->fds[0]);
		return 0;
	}
	monitor_config_free(config);
	return broke_protocol(call->err);
}

static int on_seal(struct call *call)
{
	call->monitor->is_sealed = true;
	return 0;
}

static int on_plan(struct call *call)
{
	struct monitor *monitor = call->monitor;

	if (!monitor->config.workspace || monitor->is_spent)
		return broke_protocol(call->err);
	monitor->is_spent = monitor->is_sealed;
	if (monitor->state_fd < 0)
		TRY(monitor->state_fd = audit_open_state(monitor->engine->log_path, call->err));
	resources_free(&monitor->resources);
	monitor->resources = resources_new(monitor->engine, &monitor->config, monitor->state_fd);
	memcpy(call->resources->id, monitor->log_binding.id, RECORD_ID_SIZE);
	TRY(resources_plan(call->resources, call->err));
	TRY(monitor->cleanup_list_fd = cleanup_list_create(call->resources, call->err));
	monitor->stage = STAGE_PLANNED;
	return 0;
}

static int on_start_proxy(struct call *call)
{
	if (!call->monitor->config.has_network || call->resources->proxy_fd >= 0)
		return broke_protocol(call->err);
	return give(call, resources_start_proxy(call->resources, call->err));
}

static int on_build(struct call *call)
{
	struct command_resources *resources = call->resources;
	struct build_request build_request = { .session = reader_str(&call->in) };

	build_request.session_dir = reader_str(&call->in);
	build_request.is_ahead = reader_u32(&call->in);
	if (!reader_finish(&call->in))
		return broke_protocol(call->err);
	call->monitor->stage = STAGE_BUILT;

	int result = give(call, resources_build(resources, &build_request, call->err));

	if (result < 0)
		return result;
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		pack_str(&call->reply->body, resources->cgroup.dirs[i].path ?: "");
		pack_u32(&call->reply->body, resources->cgroup.dirs[i].v2);
	}
	pack_bytes(&call->reply->body, buf_str(&resources->session.body),
	           resources->session.body.len);
	give(call, take_fd(&resources->session.fd));
	return 0;
}

static int on_check_image(struct call *call)
{
	const struct backend_ops *ops = &backend_ops[call->resources->config->backend];

	pack_u32(&call->reply->body,
	         ops->has_current_image && ops->has_current_image(call->resources));
	return 0;
}

static int on_check_memory(struct call *call)
{
	const struct backend_ops *ops = &backend_ops[call->resources->config->backend];

	pack_u32(&call->reply->body,
	         ops->ran_out_of_memory && ops->ran_out_of_memory(call->resources));
	return 0;
}

static int on_stop_proxy(struct call *call)
{
	resources_stop_proxy(call->resources);
	return 0;
}

static int on_stop_runner(struct call *call)
{
	resources_stop_runner(call->resources);
	return 0;
}

static int on_empty(struct call *call)
{
	resources_empty(call->resources);
	call->monitor->stage = STAGE_EMPTY;
	return 0;
}

static int on_remove(struct call *call)
{
	struct monitor *monitor = call->monitor;

	TRY(cleanup_list_remove(monitor->state_fd, monitor->log_binding.id, call->err));
	fd_close(&monitor->cleanup_list_fd);
	record_new_id(monitor->log_binding.id);
	monitor->stage = STAGE_IDLE;
	return 0;
}

#define WITH_CLEANUP_LIST (STAGE_PLANNED | STAGE_BUILT | STAGE_EMPTY)

/* All that root does for a supervisor, and how far a sealed one gets by it. */
static const struct handler {
	uint32_t type;
	unsigned stages;
	bool needs_trust;
	int (*handle)(struct call *call);
} handlers[] = {
	{ MONITOR_BIND_LOG, STAGE_NEW | STAGE_IDLE, true, on_bind_log },
	{ MONITOR_ORDER, STAGE_IDLE, true, on_config },
	{ MONITOR_SWEEP, STAGE_NEW, true, on_sweep },
	{ MONITOR_SEAL, STAGE_NEW | STAGE_IDLE | WITH_CLEANUP_LIST, false, on_seal },
	/* The account was named before the seal, and the monitor has chosen the id. */
	{ MONITOR_CONNECT_LOG, STAGE_IDLE | WITH_CLEANUP_LIST, false, on_connect_log },
	/* Once more at most, under an id that the monitor chooses. */
	{ MONITOR_PLAN, STAGE_IDLE, false, on_plan },
	/* These follow the order, one container at a time. A session is one of the account's. */
	{ MONITOR_START_PROXY, STAGE_PLANNED, false, on_start_proxy },
	{ MONITOR_BUILD, STAGE_PLANNED, false, on_build },
	/* These take no argument, and reach only what this monitor has made. */
	{ MONITOR_CHECK_IMAGE, STAGE_BUILT, false, on_check_image },
	{ MONITOR_STOP_PROXY, WITH_CLEANUP_LIST, false, on_stop_proxy },
	{ MONITOR_STOP_RUNNER, WITH_CLEANUP_LIST, false, on_stop_runner },
	{ MONITOR_EMPTY, WITH_CLEANUP_LIST, false, on_empty },
	{ MONITOR_CHECK_MEMORY, STAGE_EMPTY, false, on_check_memory },
	{ MONITOR_REMOVE, STAGE_EMPTY, false, on_remove },
};

void monitor_init(struct monitor *monitor, const struct engine *engine)
{
	*monitor = (struct monitor){ .engine = engine,
		                     .stage = STAGE_NEW,
		                     .state_fd = -1,
		                     .cleanup_list_fd = -1,
		                     .config.runner_config_fd = -1 };
	monitor->resources = resources_new(engine, &monitor->config, -1);
	record_new_id(monitor->log_binding.id);
}

int monitor_handle(struct monitor *monitor, const struct message *request, struct fd_list *fds,
                   struct reply *reply, struct error *err)
{
	struct call call = {
		monitor, &monitor->resources, message_reader(request), fds, reply, err
	};

	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == request->type && (row->stages & monitor->stage) &&
		    !(row->needs_trust && monitor->is_sealed) &&
		    fds->len == (row->type == MONITOR_ORDER))
			return row->handle(&call);
	return broke_protocol(err);
}

int monitor_finish(struct monitor *monitor)
{
	const char *id = monitor->log_binding.id;
	struct error ignored; /* The sweep meets it again, and reports it. */

	if (monitor->cleanup_list_fd < 0)
		return 0;
	resources_empty(&monitor->resources);
	TRY(logger_abandon(monitor->engine->log_path, id, &ignored));
	return cleanup_list_remove(monitor->state_fd, id, &ignored);
}

void monitor_free(struct monitor *monitor)
{
	resources_free(&monitor->resources);
	monitor_config_free(&monitor->config);
	fd_close(&monitor->cleanup_list_fd);
	fd_close(&monitor->state_fd);
}
