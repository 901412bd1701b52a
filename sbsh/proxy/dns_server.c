#include "proxy/dns_server.h"

#include <netinet/in.h>

#include "proxy/approval.h"
#include "proxy/dns.h"
#include "verdict/network/netmap.h"

struct query {
	struct approval_wait wait; /* First, so that on_reply() finds the query. */
	struct proxy *proxy;
	int fd;
	struct sockaddr_in from;
	struct dns_answer answer;
};

static void send_answer(const struct query *query)
{
	const struct dns_answer *answer = &query->answer;

	if (answer->refused[0])
		report_unapproved(&query->proxy->reporter, answer->refused, 0);
	if (answer->len > 0)
		(void)sendto(query->fd, answer->packet, answer->len, 0,
		             (const struct sockaddr *)&query->from, sizeof(query->from));
}

static void remember_granted(struct proxy *proxy, const char *host)
{
	if (!strv_contains(&proxy->granted_names, host))
		strv_add(&proxy->granted_names, host);
	free(proxy->last_granted_name);
	proxy->last_granted_name = xstrdup(host);
}

static void on_reply(struct approval_wait *wait)
{
	auto_free struct query *query = (struct query *)wait;

	if (wait->is_approved) {
		remember_granted(query->proxy, query->answer.refused);
		dns_answer_accept(&query->answer, NET_GRANTED_ADDRESS);
	}
	send_answer(query);
	approval_wait_free(wait);
}

static void ask_supervisor(const struct query *query)
{
	struct query *waiting = xmalloc(sizeof(*waiting));
	auto_approval_request struct approval_request request = {
		.ground = GROUND_UNLISTED,
		.is_preview = true,
		.host = xstrdup(query->answer.refused),
	};

	*waiting = *query;
	waiting->wait.on_reply = on_reply;
	(void)approval_queue_add(&query->proxy->approvals, &request, waiting);
}

bool dns_server_take_query(struct proxy *proxy, int fd)
{
	unsigned char packet[DNS_PACKET_MAX];
	struct query query = { .proxy = proxy, .fd = fd };
	ssize_t got = recvfrom(fd, packet, sizeof(packet), 0, (struct sockaddr *)&query.from,
	                       &(socklen_t){ sizeof(query.from) });

	if (got < 0)
		return false;
	dns_answer(&proxy->rules, packet, (size_t)got, &query.answer);
	if (query.answer.refused[0] && proxy->approvals.len < APPROVALS_OPEN_MAX &&
	    !net_rules_denial(&proxy->rules, query.answer.refused, 0))
		ask_supervisor(&query);
	else
		send_answer(&query);
	return true;
}

void dns_server_finish(struct proxy *proxy)
{
	for (size_t i = 0; i < proxy->approvals.len; i++) {
		struct approval_wait *wait = proxy->approvals.items[i].owner;

		if (wait && wait->on_reply) {
			(void)approval_queue_withdraw(&proxy->approvals, wait);
			on_reply(wait);
		}
	}
}
