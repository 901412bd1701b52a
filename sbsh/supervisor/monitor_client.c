#include "supervisor/monitor_client.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "wire/messages.h"

void link_renew(struct link *link)
{
	struct channel root = channel_of(link->root_fd);
	auto_channel struct channel inner = channel_of(-1);

	channel_close(&link->channel);
	link->warden_is_sealed = false;
	if (link->is_remote && channel_pair(&link->channel, &inner) == 0)
		channel_send(&root, MESSAGE_CLIENT, NULL, &(struct fd_list){ { inner.fd }, 1 });
}

void link_open(struct link *link, const struct engine *engine)
{
	*link = (struct link){ .engine = engine,
		               .is_remote = engine->root_fd >= 0,
		               .root_fd = engine->root_fd,
		               .channel = channel_of(-1) };
	warden_init(&link->own, engine);
	link_renew(link);
}

void link_close(struct link *link)
{
	fd_close(&link->root_fd);
	channel_close(&link->channel);
	warden_free(&link->own);
}

static int take_reply(struct channel *channel, const struct message *message, struct reply *reply,
                      struct error *err)
{
	struct reader in = message_reader(message);

	reply->fds = channel_take_fds(channel, message);
	if (message->type == WARDEN_DONE) {
		buf_add(&reply->body, message->body.data, message->body.len);
		return 0;
	}

	int errnum = (int)reader_u32(&in);

	error_format(err, 0, "%s", reader_str(&in));
	return errnum > 0 ? -errnum : -EIO;
}

static int ask_remote(struct channel *channel, enum warden_message type, const struct buf *body,
                      struct reply *reply, struct error *err)
{
	struct message message;
	int result = channel_send(channel, type, body, NULL);

	if (result == 0 && !warden_answers(type))
		return 0;
	if (result == 0 && (result = channel_wait(channel, NO_DEADLINE, &message)) == 0)
		return take_reply(channel, &message, reply, err);
	/* A late answer would be taken for that of the next question. */
	channel_close(channel);
	return error_set(err, -result, "the part of sbshd that is root does not answer");
}

int link_ask(struct link *link, enum warden_message type, const struct buf *body,
             struct reply *reply, struct error *err)
{
	auto_reply struct reply unwanted = { 0 };
	struct message request = { .type = type };

	if (link->is_remote)
		return ask_remote(&link->channel, type, body, reply ?: &unwanted, err);
	if (body)
		request.body = (struct bytes){ body->data, body->len };
	return warden_handle(&link->own, &request, reply ?: &unwanted, err);
}

int link_fetch(struct link *link, enum warden_message type, const char *text, struct error *err)
{
	auto_reply struct reply reply = { 0 };
	auto_buf struct buf body = { 0 };

	if (text)
		pack_str(&body, text);
	return link_ask(link, type, &body, &reply, err) ?: take_fd(&reply.fds.fds[0]);
}

bool link_tell(struct link *link, enum warden_message type)
{
	auto_reply struct reply reply = { 0 };
	struct error ignored;

	if (link_ask(link, type, NULL, &reply, &ignored) < 0)
		return false;

	struct reader in = reader_of(reply.body.data, reply.body.len);

	return reply.body.len == 0 || reader_u32(&in);
}

/* If the message is not sent, the socket is closed, which seals as well. */
static void seal_warden(struct link *link)
{
	if (!link->warden_is_sealed)
		link_tell(link, WARDEN_SEAL);
	link->warden_is_sealed = true;
}

void link_prepare_seal(struct link *link)
{
	seal_warden(link);
	/* This changes nothing, but pages libcap in. */
	(void)capabilities_hold("cap_dac_read_search=ep");
}

void link_seal(struct link *link)
{
	seal_warden(link);
	fd_close(&link->root_fd);
	if (link->is_remote && capabilities_hold("=") < 0)
		_exit(STATUS_FAILED);
}

static int reopen_log(void *link, struct error *err)
{
	return link_fetch(link, WARDEN_REOPEN_LOG, NULL, err);
}

int link_open_log(struct link *link, const char *user, struct audit_log **ret_log,
                  int *ret_places_fd, struct error *err)
{
	auto_reply struct reply reply = { 0 };
	auto_buf struct buf body = { 0 };
	int *fds = reply.fds.fds;

	pack_str(&body, user ?: "");

	int result = link_ask(link, WARDEN_OPEN_LOG, &body, &reply, err);

	if (result < 0)
		return result;

	int fd = take_fd(&fds[0]);
	struct audit_log *log = audit_adopt(link->engine->log_path, fd, take_fd(&fds[1]));

	if (link->is_remote)
		audit_reopen_by(log, reopen_log, link);
	if (user) {
		share_begin(&log->share, take_fd(&fds[2]), user);
		*ret_places_fd = take_fd(&fds[3]);
	}
	*ret_log = log;
	return 0;
}
