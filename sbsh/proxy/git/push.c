#include "proxy/git/push.h"

#include "base/clock.h"
#include "base/text.h"
#include "proxy/exchange.h"
#include "proxy/git/receive_pack.h"
#include "proxy/git/route.h"

#define READS_MAX 64
#define RULES_SHOWN_MAX 8

struct push {
	struct receive_pack commands;
	size_t fed;          /* How much of the exchange's body_start has been parsed. */
	char *refusal;       /* Or NULL. */
	struct strv reasons; /* One for each ref, if git is to be told in its own protocol. */
};

static void note_progress(struct exchange *exchange)
{
	exchange->connection->changes++;
	exchange->deadline = clock_deadline(exchange->connection->proxy->limits.silence_ms);
}

void push_begin(struct exchange *exchange)
{
	exchange->push = xcalloc(1, sizeof(*exchange->push));
	exchange->phase = EXCHANGE_READING_PUSH;
	exchange->allowed = false;
	note_progress(exchange);
	/* The server cannot be asked before the refs are known. */
	if (http_header_lists(&exchange->request, "Expect", "100-continue") &&
	    exchange->request.version != HTTP_1_0) {
		exchange->response.status = HTTP_STATUS_CONTINUE;
		buf_add_str(&exchange->response.subject, "Continue");
		exchange->client.ops->send_head(exchange, (struct http_fields){ 0 });
		http_reset(&exchange->response);
	}
}

void push_free(struct push *push)
{
	if (!push)
		return;
	receive_pack_free(&push->commands);
	free(push->refusal);
	strv_free(&push->reasons);
	free(push);
}

static char *refusal_of(const struct push_rules *rules, const char *ref)
{
	struct buf text = { 0 };

	buf_printf(&text, "%s is not in the policy's `git_push`, which has: ", ref);
	push_rules_list(rules, RULES_SHOWN_MAX, &text);
	return buf_take(&text);
}

/* One refused ref stops them all, since the rest of the body is not rewritten. */
static void judge(struct push *push, const struct push_rules *rules, const struct route *route)
{
	auto_free char *repository = git_route_repository(route);
	const struct push_target target = { &route->to, repository };
	const struct strv *refs = &push->commands.refs;

	if (push->commands.has_options)
		push->refusal = xstrdup("options (git push -o) can make a server merge, so they "
		                        "need git_push = refs/*");
	for (size_t i = 0; i < refs->len; i++) {
		bool allowed = push_rules_allow_ref(rules, target, refs->items[i]);

		if (!allowed && !push->refusal)
			push->refusal = refusal_of(rules, refs->items[i]);
		strv_add(&push->reasons, !allowed ? "sbsh: not in the policy's `git_push`"
		                         : push->commands.has_options
		                                 ? "sbsh: push options are refused"
		                                 : "sbsh: another ref of this push is refused");
	}
}

static void take_body(struct exchange *exchange)
{
	struct push *push = exchange->push;
	struct buf *body = &exchange->body_start;

	if (push->commands.phase == RECEIVE_PACK_READING) {
		receive_pack_feed(&push->commands, (struct bytes){ buf_str(body) + push->fed,
		                                                   body->len - push->fed });
		push->fed = body->len;
		if (push->commands.phase == RECEIVE_PACK_WHOLE)
			judge(push, &exchange->connection->proxy->rules.pushes, &exchange->route);
		if (push->commands.phase == RECEIVE_PACK_MALFORMED)
			push->refusal = xstrdup(push->commands.fault);
	}
	if (push->refusal)
		buf_free(body);
}

/*
 * For a 403 at this point git shows only the number, and then "Everything up-to-date". Git does
 * show a report-status, but reads that only after sending the whole pack.
 */
static bool gets_report(const struct exchange *exchange)
{
	const struct push *push = exchange->push;

	return push->reasons.len > 0 && push->commands.wants_report &&
	       strcasestr(http_header(&exchange->request, "User-Agent") ?: "", "git/");
}

static bool needs_more(const struct exchange *exchange)
{
	const struct push *push = exchange->push;

	return exchange->request.phase == HTTP_IN_BODY &&
	       (push->commands.phase == RECEIVE_PACK_READING ||
	        (push->refusal && gets_report(exchange)));
}

static void refuse(struct exchange *exchange)
{
	const struct push *push = exchange->push;
	auto_free char *why = xstrdup(push->refusal ?: "it ends within the list of refs");
	auto_buf struct buf report = { 0 };

	if (exchange->request.cut) {
		exchange_close(exchange, ENDED_CUT, why);
	} else if (exchange->request.phase == HTTP_WHOLE && gets_report(exchange)) {
		receive_pack_reject(&push->commands, &push->reasons, &report);
		exchange->sent.whole = true;
		exchange_answer(exchange, HTTP_STATUS_OK, "application/x-git-receive-pack-result",
		                buf_bytes(&report), why);
	} else {
		exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, why);
	}
}

void push_advance(struct exchange *exchange)
{
	const struct push *push = exchange->push;

	for (unsigned reads = 0;
	     reads < READS_MAX && needs_more(exchange) && exchange->client.ops->read(exchange);
	     reads++) {
		take_body(exchange);
		note_progress(exchange);
	}
	if (needs_more(exchange) && exchange->connection->woken_us < exchange->deadline)
		return;
	if (push->refusal || push->commands.phase != RECEIVE_PACK_WHOLE) {
		refuse(exchange);
		return;
	}
	push_free(take_ptr(&exchange->push));
	exchange->allowed = true;
	exchange->phase = EXCHANGE_CONNECTING;
	exchange->deadline = NO_DEADLINE;
	exchange->connection->changes++;
}
