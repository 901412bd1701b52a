#include "supervisor/monitor_client.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "wire/messages.h"

void monitor_client_renew(struct monitor_client *monitor)
{
	struct channel root = channel_of(monitor->root_fd);
	auto_channel struct channel inner = channel_of(-1);

	channel_close(&monitor->channel);
	monitor->monitor_is_sealed = false;
	if (monitor->is_remote && channel_pair(&monitor->channel, &inner) == 0)
		channel_send(&root, MESSAGE_CLIENT, NULL, &(struct fd_list){ { inner.fd }, 1 });
}

void monitor_client_open(struct monitor_client *monitor, const struct engine *engine)
{
	*monitor = (struct monitor_client){ .engine = engine,
		                            .is_remote = engine->root_fd >= 0,
		                            .root_fd = engine->root_fd,
		                            .channel = channel_of(-1) };
	monitor_init(&monitor->own, engine);
	monitor_client_renew(monitor);
}

void monitor_client_close(struct monitor_client *monitor)
{
	fd_close(&monitor->root_fd);
	channel_close(&monitor->channel);
	monitor_free(&monitor->own);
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
                      const struct fd_list *fds, struct reply *reply, struct error *err)
{
	struct message message;
	int result = channel_send(channel, type, body, fds);

	if (result == 0 && !monitor_answers(type))
		return 0;
	if (result == 0 && (result = channel_wait(channel, NO_DEADLINE, &message)) == 0)
		return take_reply(channel, &message, reply, err);
	/* A late answer would be taken for that of the next question. */
	channel_close(channel);
	return error_set(err, -result, "the part of sbshd that is root does not answer");
}

int monitor_client_ask_with(struct monitor_client *monitor, enum monitor_message type,
                            const struct buf *body, struct fd_list *fds, struct reply *reply,
                            struct error *err)
{
	auto_reply struct reply unwanted = { 0 };
	struct message request = { .type = type };

	if (monitor->is_remote)
		return ask_remote(&monitor->channel, type, body, fds, reply ?: &unwanted, err);
	if (body)
		request.body = (struct bytes){ body->data, body->len };
	return monitor_handle(&monitor->own, &request, fds, reply ?: &unwanted, err);
}

int monitor_client_ask(struct monitor_client *monitor, enum monitor_message type,
                       const struct buf *body, struct reply *reply, struct error *err)
{
	return monitor_client_ask_with(monitor, type, body, &(struct fd_list){ 0 }, reply, err);
}

int monitor_client_fetch(struct monitor_client *monitor, enum monitor_message type,
                         const char *text, struct error *err)
{
	auto_reply struct reply reply = { 0 };
	auto_buf struct buf body = { 0 };

	if (text)
		pack_str(&body, text);
	return monitor_client_ask(monitor, type, &body, &reply, err) ?: take_fd(&reply.fds.fds[0]);
}

bool monitor_client_tell(struct monitor_client *monitor, enum monitor_message type)
{
	auto_reply struct reply reply = { 0 };
	struct error ignored;

	if (monitor_client_ask(monitor, type, NULL, &reply, &ignored) < 0)
		return false;

	struct reader in = reader_of(reply.body.data, reply.body.len);

	return reply.body.len == 0 || reader_u32(&in);
}

/* If the message is not sent, the socket is closed, which seals as well. */
static void seal_monitor(struct monitor_client *monitor)
{
	if (!monitor->monitor_is_sealed)
		monitor_client_tell(monitor, MONITOR_SEAL);
	monitor->monitor_is_sealed = true;
}

void monitor_client_prepare_seal(struct monitor_client *monitor)
{
	seal_monitor(monitor);
	/* This changes nothing, but pages libcap in. */
	(void)capabilities_hold("cap_dac_read_search=ep");
}

void monitor_client_seal(struct monitor_client *monitor)
{
	seal_monitor(monitor);
	fd_close(&monitor->root_fd);
	if (monitor->is_remote && capabilities_hold("=") < 0)
		_exit(STATUS_FAILED);
}

/* If the message is not sent, the next question fails. */
void monitor_client_bind_log(struct monitor_client *monitor, const char *user,
                             const struct profile *profile)
{
	auto_buf struct buf body = { 0 };
	struct error ignored;

	pack_str(&body, user ? user : "");
	pack_u32(&body, profile != NULL);
	pack_u64(&body, profile ? profile->log_share : 0);
	(void)monitor_client_ask(monitor, MONITOR_BIND_LOG, &body, NULL, &ignored);
}

static int connect_logger(void *monitor, struct error *err)
{
	return monitor_client_fetch(monitor, MONITOR_CONNECT_LOG, NULL, err);
}

struct logger_client monitor_client_logger(struct monitor_client *monitor)
{
	struct logger_client logger = logger_client_of(-1);

	logger.connect = connect_logger;
	logger.context = monitor;
	return logger;
}
