#include "supervisor/monitor_client.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "supervisor/warm.h"

void monitor_client_renew(struct monitor_client *monitor)
{
	struct channel root = channel_of(monitor->root_fd);
	auto_channel struct channel inner = channel_of(-1);

	channel_close(&monitor->channel);
	monitor->is_configured = false;
	if (channel_pair(&monitor->channel, &inner) == 0)
		channel_send(&root, ROOT_NEW_MONITOR, NULL, &(struct fd_list){ { inner.fd }, 1 });
}

void monitor_client_open(struct monitor_client *monitor, const struct engine *engine)
{
	*monitor = (struct monitor_client){ .engine = engine,
		                            .is_remote = true,
		                            .root_fd = engine->root_fd,
		                            .channel = channel_of(-1) };
	monitor_client_renew(monitor);
}

void monitor_client_close(struct monitor_client *monitor)
{
	fd_close(&monitor->root_fd);
	channel_close(&monitor->channel);
}

static int call_own(struct monitor_client *monitor, enum monitor_message type,
                    const struct buf *body, struct fd_list *fds, struct reply *reply,
                    struct error *err)
{
	const struct message request = { type,
		                         { body ? body->data : "", body ? body->len : 0 },
		                         fds->len };

	return monitor->handle(monitor->own, &request, fds, reply, err);
}

void monitor_client_configure(struct monitor_client *monitor, const struct monitor_config *config,
                              const struct account *account, int runner_config_fd, int rules_fd)
{
	auto_fd_list struct fd_list fds = { { runner_config_fd, rules_fd },
		                            (size_t)(runner_config_fd >= 0) + (rules_fd >= 0) };
	auto_buf struct buf body = { 0 };
	struct error ignored;

	buf_add(&body, config, sizeof(*config));
	if (account)
		buf_add(&body, account->gids, account->groups.len * sizeof(gid_t));
	monitor->is_configured = true;
	if (!monitor->is_remote)
		call_own(monitor, MONITOR_CONFIG, &body, &fds, NULL, &ignored);
	else if (channel_send(&monitor->channel, MONITOR_CONFIG, &body, &fds) < 0)
		channel_close(&monitor->channel);
}

void monitor_client_prepare_seal(void)
{
	(void)capabilities_hold("cap_dac_read_search=ep");
}

void monitor_client_seal(struct monitor_client *monitor)
{
	warm_seal();
	if (!monitor->is_remote)
		return;
	/* A monitor without a config would still take one. */
	if (!monitor->is_configured)
		channel_close(&monitor->channel);
	fd_close(&monitor->root_fd);
	rules_cache_seal(monitor->engine->rules_cache);
	if (capabilities_hold("=") < 0)
		_exit(STATUS_FAILED);
}

static int take_reply(struct channel *channel, const struct message *message, struct reply *reply,
                      struct error *err)
{
	struct reader in = message_reader(message);

	reply->fds = channel_take_fds(channel, message);
	if (message->type == MONITOR_DONE) {
		buf_add(&reply->body, message->body.data, message->body.len);
		return 0;
	}

	int errnum = (int)reader_u32(&in);

	error_format(err, 0, "%s", reader_str(&in));
	return errnum > 0 ? -errnum : -EIO;
}

static int ask_remote(struct channel *channel, enum monitor_message type, const struct buf *body,
                      struct reply *reply, struct error *err)
{
	struct message message;
	int result = channel->fd < 0 ? -ECONNRESET : channel_send(channel, type, body, NULL);

	if (result == 0)
		result = channel_wait(channel, NO_DEADLINE, &message);
	if (result == 0)
		return take_reply(channel, &message, reply, err);
	/* A late answer would be taken for that of the next request. */
	channel_close(channel);
	return error_set(err, -result, "the part of sbshd that is root does not answer");
}

int monitor_client_ask(struct monitor_client *monitor, enum monitor_message type,
                       const struct buf *body, struct reply *reply, struct error *err)
{
	auto_reply struct reply unwanted = { 0 };

	if (monitor->is_remote)
		return ask_remote(&monitor->channel, type, body, reply ?: &unwanted, err);
	return call_own(monitor, type, body, &(struct fd_list){ 0 }, reply ?: &unwanted, err);
}

int monitor_client_fetch(struct monitor_client *monitor, enum monitor_message type,
                         struct error *err)
{
	auto_reply struct reply reply = { 0 };

	TRY(monitor_client_ask(monitor, type, NULL, &reply, err));
	return take_fd(&reply.fds.fds[0]);
}

bool monitor_client_check(struct monitor_client *monitor, enum monitor_message type)
{
	auto_reply struct reply reply = { 0 };
	struct error ignored;

	if (monitor_client_ask(monitor, type, NULL, &reply, &ignored) < 0)
		return false;

	struct reader in = reader_of(reply.body.data, reply.body.len);

	return reader_u32(&in);
}

bool monitor_client_stop(struct monitor_client *monitor, enum monitor_stop what)
{
	auto_buf struct buf body = { 0 };
	struct error ignored;

	pack_u32(&body, what);
	return monitor_client_ask(monitor, MONITOR_STOP, &body, NULL, &ignored) == 0;
}

/* If the removal fails, the monitor tries again as it leaves, and then a sweep does. */
void monitor_client_leave(struct monitor_client *monitor)
{
	struct error ignored;

	if (monitor->is_remote)
		channel_send(&monitor->channel, MONITOR_REMOVE, NULL, NULL);
	else
		monitor_client_ask(monitor, MONITOR_REMOVE, NULL, NULL, &ignored);
	channel_close(&monitor->channel);
}

static int connect_logger(void *monitor, struct error *err)
{
	return monitor_client_fetch(monitor, MONITOR_CONNECT_LOG, err);
}

struct logger_client monitor_client_logger(struct monitor_client *monitor)
{
	struct logger_client logger = logger_client_of(-1);

	logger.connect = connect_logger;
	logger.context = monitor;
	return logger;
}
