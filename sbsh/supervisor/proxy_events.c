#include "supervisor/proxy_events.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/socket.h>

#include "wire/network.h"
#include "wire/ssh.h"

#define FINISH_PATIENCE_MS 10000
/* These few always fit in the runner's socket, so sending them never waits. */
#define NOTICES_MAX 32
#define NOTICE_BYTES_MAX 1000
/* A proxy has fewer connections, and shortens what it says of each. */
#define UNDER_WAY_MAX 2048
#define UNDER_WAY_BYTES_MAX (16UL * 1024)

static int broke_protocol(struct error *err)
{
	return error_msg(err, "the proxy broke the protocol");
}

static void record_if_any(json_t *record, const char *key, const char *text)
{
	if (text[0])
		record_text(record, key, text);
}

static int hold_or_append(struct job *job, json_t *record, struct report_stage stage, size_t size,
                          struct error *err)
{
	auto_free char *request_id = xasprintf("%" PRIu64, stage.request_id);
	json_t **held = &job->proxy_client.under_way;

	if (!stage.under_way) {
		json_object_del(*held, request_id);
		return logger_append(&job->logger, record, err);
	}
	if (json_object_size(*held) >= UNDER_WAY_MAX || size > UNDER_WAY_BYTES_MAX)
		return broke_protocol(err);
	*held = *held ?: json_object();
	record_text(record, "reason", "the proxy was lost while this was under way");
	record_set(*held, request_id, json_incref(record));
	return 0;
}

/* The command fails anyway if any are left, so a failure of the log adds nothing. */
static void stop_proxy(struct job *job)
{
	json_auto_t *held = take_ptr(&job->proxy_client.under_way);
	struct error ignored;

	proxy_client_stop(&job->proxy_client);
	for (void *at = json_object_iter(held); at; at = json_object_iter_next(held, at))
		(void)logger_append(&job->logger, json_object_iter_value(at), &ignored);
}

static int on_http(struct job *job, const struct message *message, struct error *err)
{
	json_auto_t *record = record_fields("http");
	struct http_report report;

	if (!http_report_unpack(message, &report))
		return broke_protocol(err);
	record_text(record, "method", report.method);
	record_text(record, "url", report.url);
	record_set(record, "allowed", json_boolean(report.allowed));
	record_number(record, "status", report.status);
	record_if_any(record, "rule", report.rule);
	record_if_any(record, "reason", report.reason);
	record_if_any(record, "secrets", report.secrets);
	record_if_any(record, "approval", report.approval);
	record_number(record, "duration_ms", report.duration_us / 1000);
	record_number(record, "request_size", report.request_size);
	record_number(record, "response_size", report.response_size);
	record_bytes(record, "request_body", report.request_body.data, report.request_body.len);
	record_bytes(record, "response_body", report.response_body.data, report.response_body.len);
	return hold_or_append(job, record, report.stage, message->body.len, err);
}

/* advice may be NULL. */
static int tell_agent(struct job *job, const char *text, const char *advice, struct error *err)
{
	struct strv *unsaid = &job->proxy_client.unsaid;

	if (!text || unsaid->len >= NOTICES_MAX)
		return broke_protocol(err);
	strv_push(unsaid,
	          xasprintf("%.*s%s%s", NOTICE_BYTES_MAX, text, advice ? "; " : "", advice ?: ""));
	/* If the runner has gone, the notice goes with the answer. */
	(void)network_text_send(&job->runner, NETWORK_NOTICE, unsaid->items[unsaid->len - 1]);
	return 0;
}

static int give_id(struct job *job, const struct connect_report *report, json_t *record,
                   struct error *err)
{
	auto_free char *advice = NULL;

	TRY(approvals_note_host(job, report->host, (uint16_t)report->port, record, &advice, err));
	return report->notice[0] ? tell_agent(job, report->notice, advice, err) : 0;
}

static int on_connect(struct job *job, const struct message *message, struct error *err)
{
	json_auto_t *record = record_fields("connect");
	struct connect_report report;

	if (!connect_report_unpack(message, &report))
		return broke_protocol(err);
	record_text(record, "host", report.host);
	record_set(record, "port", report.port ? json_integer(report.port) : json_null());
	record_set(record, "allowed", json_boolean(report.allowed));
	record_if_any(record, "rule", report.rule);
	record_if_any(record, "reason", report.reason);
	record_number(record, "duration_ms", report.duration_us / 1000);
	record_number(record, "sent", report.sent);
	record_number(record, "received", report.received);
	if (report.needs_id)
		TRY(give_id(job, &report, record, err));
	return hold_or_append(job, record, report.stage, message->body.len, err);
}

static int on_sign(struct job *job, const struct message *message, struct error *err)
{
	json_auto_t *record = record_fields("sign");
	struct sign_report report;

	if (!sign_report_unpack(message, &report))
		return broke_protocol(err);
	record_text(record, "purpose", report.purpose);
	record_if_any(record, "secret", report.secret);
	record_if_any(record, "destination", report.destination);
	record_if_any(record, "digest", report.digest);
	record_set(record, "allowed", json_boolean(!report.reason[0]));
	record_if_any(record, "reason", report.reason);
	return logger_append(&job->logger, record, err);
}

static int on_notice(struct job *job, const struct message *message, struct error *err)
{
	return tell_agent(job, network_text_unpack(message), NULL, err);
}

static int on_approval(struct job *job, const struct message *message, struct error *err)
{
	return approvals_hear(job, &job->proxy_client.channel, message, err);
}

static int on_failed(struct job *job, const struct message *message, struct error *err)
{
	const char *text = network_text_unpack(message);

	(void)job;
	return text ? error_msg(err, "%s", text) : broke_protocol(err);
}

static int on_done(struct job *job, const struct message *message, struct error *err)
{
	struct reader in = message_reader(message);

	job->proxy_client.refusals_not_recorded = reader_u64(&in);
	job->proxy_client.done = reader_finish(&in);
	return job->proxy_client.done ? 0 : broke_protocol(err);
}

static const struct {
	uint32_t type;
	int (*handle)(struct job *job, const struct message *message, struct error *err);
} handlers[] = {
	/* Fixed events with fixed fields, under this command's user and id. */
	{ NETWORK_HTTP, on_http },
	{ NETWORK_CONNECT, on_connect },
	{ NETWORK_SIGN, on_sign },
	/* These reach only this command's caller and its `end`, as escaped text and a number. */
	{ NETWORK_NOTICE, on_notice },
	{ NETWORK_FAILED, on_failed },
	{ NETWORK_DONE, on_done },
	/* The logger decides, and only by this account's grants. */
	{ APPROVAL_REQUEST, on_approval },
	{ APPROVAL_WITHDRAW, on_approval },
};

static int dispatch(struct job *job, const struct message *message, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
		if (handlers[i].type == message->type)
			return handlers[i].handle(job, message, err);
	return broke_protocol(err);
}

int proxy_events_hear(struct job *job, struct error *err)
{
	struct channel *proxy = &job->proxy_client.channel;
	struct message message;
	int result = channel_fill(proxy);
	int handled = 0;

	while (handled == 0 && result >= 0 && (result = channel_next(proxy, &message)) > 0)
		handled = dispatch(job, &message, err);
	if (handled == 0 && result < 0)
		handled = error_msg(err, "the command's proxy died");
	/* No record, no traffic. */
	if (handled < 0)
		stop_proxy(job);
	return handled;
}

int proxy_events_finish(struct job *job, struct error *err)
{
	struct proxy_client *proxy_client = &job->proxy_client;
	struct pollfd readable = { .fd = proxy_client->channel.fd, .events = POLLIN };
	int result = 0;

	if (!proxy_client->monitor)
		return 0;
	shutdown(readable.fd, SHUT_WR);
	while (job->started_at && result == 0 && !proxy_client->done)
		result = poll(&readable, 1, FINISH_PATIENCE_MS) == 0
		                 ? error_msg(err,
		                             "the command's proxy hangs; its last records are lost")
		                 : proxy_events_hear(job, err);
	/* One that is done has closed its sockets, and the caller need not wait for its exit. */
	if (!proxy_client->done || json_object_size(proxy_client->under_way) > 0)
		stop_proxy(job);
	return result;
}
