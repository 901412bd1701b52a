#include "proxy/exchange.h"

#include "base/clock.h"
#include "base/text.h"
#include "proxy/http/steering.h"
#include "proxy/http/upgrade.h"
#include "proxy/server.h"

#define NOTICE_URL_MAX 200

struct exchange *exchange_new(struct client_connection *connection, const struct side_ops *client)
{
	struct exchange *exchange = xcalloc(1, sizeof(*exchange));

	exchange->connection = connection;
	exchange->client.ops = client;
	exchange->deadline = NO_DEADLINE;
	exchange->started_us = clock_us();
	http_init(&exchange->request, HTTP_REQUEST);
	http_init(&exchange->response, HTTP_RESPONSE);
	TAILQ_INSERT_TAIL(&connection->exchanges, exchange, list);
	return exchange;
}

static void exchange_free(struct exchange *exchange)
{
	struct reporter *reporter = &exchange->connection->proxy->reporter;

	TAILQ_REMOVE(&exchange->connection->exchanges, exchange, list);
	http_free(&exchange->request);
	http_free(&exchange->response);
	push_free(exchange->push);
	approval_wait_free(&exchange->approval);
	free(exchange->refusal);
	buf_free(&exchange->body_start);
	capture_free(reporter, &exchange->sent);
	capture_free(reporter, &exchange->received);
	mask_stream_free(&exchange->masking);
	grpc_body_free(&exchange->messages);
	websocket_free(&exchange->outward);
	websocket_free(&exchange->inward);
	strv_free(&exchange->secrets);
	free(exchange);
}

/* why is NULL for as long as the exchange is under way. */
static void record(struct exchange *exchange, const char *why)
{
	struct proxy *proxy = exchange->connection->proxy;
	auto_free char *url = route_url(&exchange->route, exchange->connection->arrival.tls);
	auto_free char *method = xstrdup(http_method(&exchange->request));
	auto_buf struct buf secrets = { 0 };

	mask_apply(&proxy->vault.from_log, method, strlen(method));
	for (size_t i = 0; i < exchange->secrets.len; i++)
		buf_printf(&secrets, "%s%s", i ? ", " : "", exchange->secrets.items[i]);

	struct http_report report = {
		.stage.request_id = exchange->request_id,
		.method = method,
		.url = url,
		.rule = exchange->allowed ? exchange->route.rule->text : "",
		.reason = why ?: "",
		.secrets = buf_str(&secrets),
		.approval = exchange->approval.id,
		.allowed = exchange->allowed,
		.status = exchange->status,
		.duration_us = clock_us() - exchange->started_us,
	};

	if (why)
		report_http(&proxy->reporter, report, &exchange->sent, &exchange->received);
	else
		announce_http(&proxy->reporter, report, &exchange->request_id);
}

void exchange_announce(struct exchange *exchange)
{
	record(exchange, NULL);
}

static void leave_server(struct exchange *exchange, enum ending ending)
{
	if (exchange->service.ops)
		exchange->service.ops->release(exchange, ending);
	exchange->service = (struct side){ 0 };
	if (exchange->server)
		server_leave(take_ptr(&exchange->server));
	exchange->connection->changes++;
}

void exchange_close(struct exchange *exchange, enum ending ending, const char *why)
{
	leave_server(exchange, ending);
	exchange->client.ops->release(exchange, ending);
	/* Without a route, not even a head has come. */
	if (exchange->route.target)
		record(exchange, exchange->refusal ?: why);
	exchange_free(exchange);
}

/* The caller frees the line that was said. */
static char *say_why(struct exchange *exchange, const char *why)
{
	struct proxy *proxy = exchange->connection->proxy;
	auto_free char *url = route_url(&exchange->route, exchange->connection->arrival.tls);
	const char *method = http_method(&exchange->request);

	/* Mask before truncating, which could leave the start of a secret. */
	mask_apply(&proxy->vault.from_log, url, strlen(url));
	url[strcspn(url, "?")] = '\0';

	const char *advice = exchange->approval.advice ?: "";
	char *line = xasprintf("%s: %s%s%.*s: %s%s%s", exchange->allowed ? "failed" : "refused",
	                       method, method[0] ? " " : "", NOTICE_URL_MAX, url, why,
	                       *advice ? "; " : "", advice);

	report_notice(&proxy->reporter, "%s", line);
	return line;
}

static void respond(struct exchange *exchange, unsigned status, const char *type, struct bytes body)
{
	const struct side_ops *client = exchange->client.ops;
	struct http_message *response = &exchange->response;
	auto_buf struct buf headers = { 0 };
	auto_free char *length = xasprintf("%zu", body.len);

	http_fields_add(&headers, "Content-Type", type);
	http_fields_add(&headers, "Content-Length", length);
	http_reset(response);
	buf_add_str(&response->subject, "Stopped by sbsh");
	response->status = exchange->status = status;
	response->has_body = !streq(http_method(&exchange->request), "HEAD");
	client->send_head(exchange, http_fields_of(&headers));
	if (!response->has_body)
		return;
	client->send_body(exchange, body);
	client->send_end(exchange, (struct http_fields){ 0 });
}

/* A gRPC client shows only what its own fields say, which may follow a response that has begun. */
static void fail_call(struct exchange *exchange, unsigned status, const char *why)
{
	auto_free char *line = say_why(exchange, why);
	auto_free char *message = xasprintf("sbsh: %s", line);
	auto_buf struct buf fields = { 0 };

	leave_server(exchange, ENDED_CUT);
	if (!exchange->status)
		http_fields_add(&fields, "Content-Type", "application/grpc");
	grpc_add_failure(&fields, status, message);
	if (exchange->status) {
		exchange->client.ops->send_end(exchange, http_fields_of(&fields));
	} else {
		http_reset(&exchange->response);
		exchange->response.status = HTTP_STATUS_OK;
		exchange->status = status;
		exchange->client.ops->send_head(exchange, http_fields_of(&fields));
	}
	exchange_close(exchange, ENDED_WHOLE, why);
}

void exchange_fail(struct exchange *exchange, unsigned status, const char *why)
{
	if (exchange->grpc) {
		fail_call(exchange, status, why);
		return;
	}
	if (exchange->status) {
		free(say_why(exchange, why));
		exchange_close(exchange, ENDED_CUT, why);
		return;
	}

	auto_free char *line = say_why(exchange, why);
	auto_buf struct buf body = { 0 };

	buf_add_str(&body, "sbsh: ");
	text_add_visible(&body, line, strlen(line));
	buf_add_char(&body, '\n');
	leave_server(exchange, ENDED_CUT);
	respond(exchange, status, "text/plain; charset=utf-8", buf_bytes(&body));
	exchange_close(exchange, ENDED_WHOLE, why);
}

void exchange_answer(struct exchange *exchange, unsigned status, const char *type,
                     struct bytes body, const char *why)
{
	free(say_why(exchange, why));
	respond(exchange, status, type, body);
	exchange_close(exchange, ENDED_WHOLE, why);
}

static void refuse_for_limit(struct exchange *exchange, const char *why)
{
	exchange->allowed = exchange->attempts > 0;
	exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, why);
}

/* A deny of a method or path at an address holds for each name that resolves to it. */
static void start_unless_denied(struct exchange *exchange)
{
	const struct net_rules *rules = &exchange->connection->proxy->rules;
	struct route *route = &exchange->route;
	struct error err;

	if (!dial_address_denial(exchange->server->dial, route->address)) {
		relay_start(exchange);
		return;
	}

	const struct net_rule *denial =
		net_rules_request_denial(rules, route->address, route->to.port,
	                                 http_method(&exchange->request), route->target);

	if (denial)
		error_format(&err, 0, "the policy denies %s", denial->text);
	exchange->allowed = !denial && !steering_check(rules, &exchange->request, route, &err);
	if (exchange->allowed)
		relay_start(exchange);
	else
		exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, err.text);
}

static void await_server(struct exchange *exchange)
{
	if (!exchange->server) {
		exchange->server = server_join(exchange->connection, &exchange->route);
		if (!exchange->server) {
			refuse_for_limit(exchange, CONNECTION_TOO_MANY);
			return;
		}
		/* The look-up and the handshake, which start on the next turn, let the name out. */
		if (!server_is_ready(exchange->server))
			exchange_announce(exchange);
	}

	const struct dial *dial = exchange->server->dial;

	if (server_is_ready(exchange->server) && server_is_overbooked(exchange->server)) {
		leave_server(exchange, ENDED_CUT);
	} else if (server_is_ready(exchange->server)) {
		start_unless_denied(exchange);
	} else if (dial->stage > DIAL_DONE) {
		exchange->allowed = dial->stage != DIAL_REFUSED;
		exchange_fail(exchange,
		              exchange->allowed ? HTTP_STATUS_BAD_GATEWAY : HTTP_STATUS_FORBIDDEN,
		              dial->fault.text);
	}
}

void exchange_retry(struct exchange *exchange)
{
	leave_server(exchange, ENDED_CUT);
	http_reset(&exchange->response);
	exchange->unprocessed = exchange->bad_http2 = false;
	exchange->phase = EXCHANGE_CONNECTING;
	exchange->deadline = NO_DEADLINE;
}

static void go_ahead(struct exchange *exchange)
{
	struct client_connection *connection = exchange->connection;

	if (connection_limit_reached(connection)) {
		refuse_for_limit(exchange, connection_limit_reached(connection));
	} else if (exchange->route.is_push) {
		relay_init(exchange);
		push_begin(exchange);
	} else {
		exchange->allowed = true;
		exchange->phase = EXCHANGE_CONNECTING;
		relay_init(exchange);
		await_server(exchange);
	}
}

static void seek_approval(struct exchange *exchange, const char *refusal)
{
	const struct route *route = &exchange->route;
	auto_approval_request struct approval_request request = {
		.ground = route->ground,
		.rule = route->stopped_by ? xstrdup(route->stopped_by->text) : NULL,
		.host = xstrdup(host_unaliased(route->to.host)),
		.port = route->to.port,
		.method = xstrdup(http_method(&exchange->request)),
		.url = route_url(route, exchange->connection->arrival.tls),
	};

	mask_apply(&exchange->connection->proxy->vault.from_log, request.url, strlen(request.url));
	exchange->phase = EXCHANGE_AWAITING_APPROVAL;
	exchange->refusal = xstrdup(refusal);
	approval_wait_begin(&exchange->approval, exchange->connection, &request);
}

static bool client_has_left(struct exchange *exchange)
{
	struct stream *client = &exchange->connection->client;

	if (exchange->request.version != HTTP_2)
		stream_peek(client);
	return exchange->abandoned || client->ended || client->unwritable;
}

/* The id of a deny is of no use to the client, so only the command's standard error gets it. */
static void refuse(struct exchange *exchange, const char *why)
{
	struct reporter *reporter = &exchange->connection->proxy->reporter;
	bool is_denied = exchange->route.ground == GROUND_DENIED;
	auto_free char *advice = is_denied ? take_ptr(&exchange->approval.advice) : NULL;

	exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, why);
	if (advice)
		report_notice(reporter, "%s", advice);
}

static void await_approval(struct exchange *exchange)
{
	struct error err;

	if (exchange->approval.connection) {
		if (exchange->route.ground == GROUND_ASK && client_has_left(exchange))
			exchange_close(exchange, ENDED_CUT, "");
		return;
	}

	auto_free char *refusal = take_ptr(&exchange->refusal);
	int result = exchange->approval.is_approved
	                     ? route_check_rest(&exchange->connection->proxy->rules,
	                                        &exchange->request, &exchange->route, &err)
	                     : 0;

	exchange->connection->changes++;
	exchange->route.rule = &approved_rule;
	if (!exchange->approval.is_approved)
		refuse(exchange, refusal);
	else if (result < 0)
		exchange_fail(exchange, (unsigned)-result, err.text);
	else
		go_ahead(exchange);
}

void exchange_begin(struct exchange *exchange)
{
	struct client_connection *connection = exchange->connection;
	struct error err;
	unsigned refusal = -route_request(&connection->proxy->rules, &connection->arrival,
	                                  &exchange->request, &exchange->route, &err);

	connection->changes++;
	exchange->grpc = exchange->request.version == HTTP_2 && grpc_is_call(&exchange->request);
	if (exchange->route.ground != GROUND_NONE)
		seek_approval(exchange, err.text);
	else if (refusal)
		exchange_fail(exchange, refusal, err.text);
	else
		go_ahead(exchange);
}

void exchange_advance(struct exchange *exchange)
{
	if (exchange->phase == EXCHANGE_AWAITING_APPROVAL)
		await_approval(exchange);
	else if (exchange->phase == EXCHANGE_READING_PUSH)
		push_advance(exchange);
	else if (exchange->phase == EXCHANGE_CONNECTING)
		await_server(exchange);
	else if (exchange->phase == EXCHANGE_RELAYING)
		relay_advance(exchange);
	else if (exchange->phase == EXCHANGE_UPGRADED)
		upgrade_advance(exchange);
}
