#include "session/loopback/member.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"

/* Takes a message that no question is waiting for. */
static void note(struct member_peer *peer, const struct message *message)
{
	auto_fd_list struct fd_list late = channel_take_fds(&peer->channel, message);

	if (message->type == LOOPBACK_SYNC)
		peer->syncs_wanted++;
	else
		peer->owes_answer = false;
}

static void note_received(struct member_peer *peer)
{
	struct message message;

	while (channel_next(&peer->channel, &message) > 0)
		note(peer, &message);
}

void member_hear(struct member_peer *peer)
{
	if (channel_fill(&peer->channel) < 0)
		channel_close(&peer->channel);
	else
		note_received(peer);
}

static int await_answer(struct member_peer *peer)
{
	uint64_t deadline = clock_deadline(LOOPBACK_PATIENCE_MS);
	struct message message;

	for (;;) {
		TRY(channel_wait(&peer->channel, deadline, &message));
		if (message.type == LOOPBACK_ANSWER)
			break;
		note(peer, &message);
	}

	auto_fd_list struct fd_list given = channel_take_fds(&peer->channel, &message);
	struct reader in = message_reader(&message);
	uint8_t errnum = (uint8_t)reader_u32(&in);

	peer->owes_answer = false;
	note_received(peer);
	return given.len > 0 ? take_fd(&given.fds[0]) : -errnum;
}

int member_ask(struct member_peer *peer, enum loopback_message type, int family, uint16_t port)
{
	auto_buf struct buf body = { 0 };

	if (peer->owes_answer)
		return -ETIMEDOUT;
	pack_u32(&body, (uint32_t)family);
	pack_u32(&body, port);
	TRY(channel_send(&peer->channel, type, &body, NULL));
	peer->owes_answer = true;
	return await_answer(peer);
}

struct member *member_new(struct channel *session, const struct message *message)
{
	auto_fd_list struct fd_list fds = channel_take_fds(session, message);
	struct reader in = message_reader(message);

	if (fds.len != 2)
		return NULL;

	struct member *member = xcalloc(1, sizeof(*member));

	member->init.channel = channel_of(take_fd(&fds.fds[0]));
	member->supervisor.channel = channel_of(take_fd(&fds.fds[1]));
	reader_strv(&in, &member->published);
	member->diag_fd = -1;
	return member;
}

void member_greet(struct member *member)
{
	member->diag_fd = member_ask(&member->init, LOOPBACK_SOCKET, AF_NETLINK, 0);
	if (member->diag_fd == -EPIPE || member->diag_fd == -ECONNRESET)
		channel_close(&member->init.channel);
	else if (member->diag_fd < 0 || listeners_list(member->diag_fd, &member->of_proxy) < 0)
		channel_close(&member->supervisor.channel);
}

void member_free(struct member *member)
{
	channel_offer(&member->supervisor.channel, LOOPBACK_LEFT, 0);
	channel_close(&member->init.channel);
	channel_close(&member->supervisor.channel);
	fd_close(&member->diag_fd);
	strv_free(&member->published);
	listeners_free(&member->of_proxy);
	listeners_free(&member->of_command);
	free(member);
}

bool member_has_left(const struct member *member)
{
	return member->init.channel.fd < 0 || member->supervisor.channel.fd < 0;
}

bool member_publishes(const struct member *member, uint16_t port)
{
	char text[sizeof("65535")];

	snprintf(text, sizeof(text), "%u", port);
	return strv_contains(&member->published, text);
}
