#include "monitor/monitor.h"

#include <fcntl.h>
#include <string.h>

#include "audit/files.h"
#include "base/fd.h"
#include "monitor/cleanup_list.h"

/* Each account has a range of bytes in this file, and a command locks one of them. */
#define PLACES_FILE "places"

struct call {
	struct warden *warden;
	struct works *works;
	struct reader in;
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

static int on_reopen_log(struct call *call)
{
	return give(call, audit_open_file(call->warden->engine->log_path, call->err));
}

static int on_open_log(struct call *call)
{
	const char *path = call->warden->engine->log_path;
	const char *user = reader_str(&call->in);
	int dir = audit_open_state(path, call->err);

	if (dir < 0)
		return dir;
	fd_close(&call->warden->state_fd);
	call->warden->state_fd = dir;
	call->warden->stage = STAGE_IDLE;

	int result =
		on_reopen_log(call)
			?: give(call, audit_open_beside(path, dir, AUDIT_HEAD_FILE, call->err));

	if (result < 0 || !user[0])
		return result;
	return give(call, audit_open_share(path, dir, user, call->err))
	               ?: give(call, audit_open_beside(path, dir, PLACES_FILE, call->err));
}

static int on_order(struct call *call)
{
	struct order *order = &call->warden->order;

	order_free(order);
	if (order_unpack((struct bytes){ call->in.next, call->in.left }, order))
		return 0;
	order_free(order);
	return broke_protocol(call->err);
}

static int on_seal(struct call *call)
{
	call->warden->is_sealed = true;
	return 0;
}

static void begin_works(struct warden *warden)
{
	works_free(&warden->works);
	fd_close(&warden->note_fd);
	warden->works = works_new(warden->engine, &warden->order, warden->state_fd);
	warden->stage = STAGE_IDLE;
}

/* The id becomes part of paths. */
static int on_adopt(struct call *call)
{
	const char *id = reader_str(&call->in);

	if (!reader_finish(&call->in) || !record_is_id(id))
		return broke_protocol(call->err);
	begin_works(call->warden);
	memcpy(call->works->id, id, RECORD_ID_SIZE);

	int result = give(call, inventory_adopt(call->works, call->err));

	if (result == 0)
		call->warden->stage = STAGE_EMPTY;
	return result;
}

static int on_forget(struct call *call)
{
	inventory_forget(call->works);
	fd_close(&call->warden->note_fd);
	call->warden->stage = STAGE_IDLE;
	return 0;
}

static int on_plan(struct call *call)
{
	struct warden *warden = call->warden;

	if (!warden->order.workspace || warden->is_spent)
		return broke_protocol(call->err);
	warden->is_spent = warden->is_sealed;
	begin_works(warden);
	record_new_id(call->works->id);
	buf_add(&call->reply->body, call->works->id, RECORD_ID_SIZE);

	int result = works_plan(call->works, call->err);

	if (result < 0 || (result = inventory_create(call->works, call->err)) < 0)
		return result;
	warden->note_fd = result;
	if (give(call, fcntl(warden->note_fd, F_DUPFD_CLOEXEC, 0)) == 0) {
		warden->stage = STAGE_PLANNED;
		return 0;
	}
	result = audit_cannot_write(warden->engine->log_path, errno, call->err);
	return on_forget(call) ?: result;
}

static int on_start_proxy(struct call *call)
{
	if (!call->warden->order.has_network || call->works->door_fd >= 0)
		return broke_protocol(call->err);
	return give(call, works_start_proxy(call->works, call->err));
}

static int on_build(struct call *call)
{
	struct works *works = call->works;
	struct occasion occasion = { .session = reader_str(&call->in) };

	occasion.is_ahead = reader_u32(&call->in);
	if (!reader_finish(&call->in))
		return broke_protocol(call->err);
	call->warden->stage = STAGE_BUILT;

	int result = give(call, works_build(works, &occasion, call->err));

	if (result < 0)
		return result;
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		pack_str(&call->reply->body, works->cgroup.dirs[i].path ?: "");
		pack_u32(&call->reply->body, works->cgroup.dirs[i].v2);
	}
	pack_u64(&call->reply->body, works->lease.bytes_kept);
	give(call, take_fd(&works->lease.keeper.fd));
	return 0;
}

static int on_check_image(struct call *call)
{
	const struct docker *docker = &call->works->docker;

	pack_u32(&call->reply->body, docker->socket && docker_has_current_image(docker));
	return 0;
}

static int on_check_memory(struct call *call)
{
	const struct docker *docker = &call->works->docker;

	pack_u32(&call->reply->body, docker->socket && docker_ran_out_of_memory(docker));
	return 0;
}

static int on_stop_proxy(struct call *call)
{
	works_stop_proxy(call->works);
	return 0;
}

static int on_stop_runner(struct call *call)
{
	works_stop_runner(call->works);
	return 0;
}

static int on_empty(struct call *call)
{
	works_empty(call->works);
	call->warden->stage = STAGE_EMPTY;
	return 0;
}

static int on_remove(struct call *call)
{
	int result = inventory_remove(call->works, call->err);

	if (result == 0)
		call->warden->stage = STAGE_REMOVED;
	return result;
}

/* A note that is left behind is the business of a sweep. */
#define AT_REST (STAGE_IDLE | STAGE_EMPTY | STAGE_REMOVED)
#define WITH_NOTE (STAGE_PLANNED | STAGE_BUILT | STAGE_EMPTY | STAGE_REMOVED)

/* All that root does for a supervisor, and how far a sealed one gets by it. */
static const struct handler {
	uint32_t type;
	unsigned stages;
	bool needs_trust;
	int (*handle)(struct call *call);
} handlers[] = {
	{ WARDEN_OPEN_LOG, STAGE_NEW | AT_REST, true, on_open_log },
	{ WARDEN_ORDER, AT_REST, true, on_order },
	{ WARDEN_ADOPT, AT_REST, true, on_adopt },
	{ WARDEN_SEAL, STAGE_NEW | STAGE_IDLE | WITH_NOTE, false, on_seal },
	/* It has had the log from the start. */
	{ WARDEN_REOPEN_LOG, STAGE_IDLE | WITH_NOTE, false, on_reopen_log },
	/* Once more at most, under an id that the warden chooses. */
	{ WARDEN_PLAN, STAGE_IDLE, false, on_plan },
	/* These follow the order, one container at a time. A session is only hashed and logged. */
	{ WARDEN_START_PROXY, STAGE_PLANNED, false, on_start_proxy },
	{ WARDEN_BUILD, STAGE_PLANNED, false, on_build },
	/* These take no argument, and reach only what this warden has made or adopted. */
	{ WARDEN_CHECK_IMAGE, STAGE_BUILT, false, on_check_image },
	{ WARDEN_STOP_PROXY, WITH_NOTE, false, on_stop_proxy },
	{ WARDEN_STOP_RUNNER, WITH_NOTE, false, on_stop_runner },
	{ WARDEN_EMPTY, WITH_NOTE, false, on_empty },
	{ WARDEN_CHECK_MEMORY, STAGE_EMPTY, false, on_check_memory },
	{ WARDEN_REMOVE, STAGE_EMPTY, false, on_remove },
	{ WARDEN_FORGET, STAGE_REMOVED, false, on_forget },
};

void warden_init(struct warden *warden, const struct engine *engine)
{
	*warden = (struct warden){
		.engine = engine, .stage = STAGE_NEW, .state_fd = -1, .note_fd = -1
	};
	warden->works = works_new(engine, &warden->order, -1);
}

int warden_handle(struct warden *warden, const struct message *request, struct reply *reply,
                  struct error *err)
{
	struct call call = { warden, &warden->works, message_reader(request), reply, err };

	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == request->type && (row->stages & warden->stage) &&
		    !(row->needs_trust && warden->is_sealed) && request->fd_count == 0)
			return row->handle(&call);
	return broke_protocol(err);
}

void warden_free(struct warden *warden)
{
	works_free(&warden->works);
	order_free(&warden->order);
	fd_close(&warden->note_fd);
	fd_close(&warden->state_fd);
}
