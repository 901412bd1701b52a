#include "wire/network.h"

#define BODIES_PER_COMMAND 256

struct proxy_limits proxy_limits_for(uint64_t capture)
{
	if (capture > BODY_CAPTURE_MAX)
		capture = BODY_CAPTURE_MAX;
	return (struct proxy_limits){
		.connections = 1024,
		.request_ms = 2 * 60 * 1000,
		.connect_ms = 30 * 1000,
		.silence_ms = 15 * 60 * 1000,
		.refusals = 1000,
		.capture = capture,
		.log_bodies = capture * BODIES_PER_COMMAND,
		.log_heads = 128UL * 1024 * 1024,
	};
}

void proxy_settings_pack(const struct proxy_settings *settings, struct buf *out)
{
	pack_u32(out, settings->limits.connections);
	pack_u32(out, settings->limits.request_ms);
	pack_u32(out, settings->limits.connect_ms);
	pack_u32(out, settings->limits.silence_ms);
	pack_u32(out, settings->limits.refusals);
	pack_u64(out, settings->limits.capture);
	pack_u64(out, settings->limits.log_bodies);
	pack_u64(out, settings->limits.log_heads);
	pack_str(out, settings->upstream);
	pack_str(out, settings->upstream_login);
	pack_str(out, settings->roots);
}

struct proxy_settings proxy_settings_read(struct reader *in)
{
	struct proxy_settings settings;

	settings.limits.connections = reader_u32(in);
	settings.limits.request_ms = reader_u32(in);
	settings.limits.connect_ms = reader_u32(in);
	settings.limits.silence_ms = reader_u32(in);
	settings.limits.refusals = reader_u32(in);
	settings.limits.capture = reader_u64(in);
	settings.limits.log_bodies = reader_u64(in);
	settings.limits.log_heads = reader_u64(in);
	settings.upstream = reader_str(in);
	settings.upstream_login = reader_str(in);
	settings.roots = reader_str(in);
	return settings;
}

void secret_grant_pack(const struct secret_grant *grant, struct buf *out)
{
	pack_str(out, grant->name);
	pack_str(out, grant->value);
	pack_str(out, grant->placeholder);
	pack_str(out, grant->header);
	pack_str(out, grant->git_user);
	pack_u32(out, grant->exposed);
	net_rules_pack(&grant->hosts, out);
}

struct secret_grant secret_grant_read(struct reader *in)
{
	struct secret_grant grant = { 0 };

	grant.name = reader_str(in);
	grant.value = reader_str(in);
	grant.placeholder = reader_str(in);
	grant.header = reader_str(in);
	grant.git_user = reader_str(in);
	grant.exposed = reader_u32(in);
	net_rules_unpack(in, &grant.hosts);
	return grant;
}

int network_text_send(struct channel *channel, enum network_message type, const char *text)
{
	auto_buf struct buf out = { 0 };

	pack_str(&out, text);
	return channel_send(channel, type, &out, NULL);
}

const char *network_text_unpack(const struct message *message)
{
	struct reader in = message_reader(message);
	const char *text = reader_str(&in);

	return reader_finish(&in) ? text : NULL;
}

int trust_report_send(struct channel *channel, const struct trust_report *report)
{
	auto_buf struct buf out = { 0 };

	pack_bytes(&out, report->pem.data, report->pem.len);
	pack_bytes(&out, report->java.data, report->java.len);
	pack_bytes(&out, report->nss.data, report->nss.len);
	return channel_send(channel, NETWORK_ROOTS, &out, NULL);
}

bool trust_report_unpack(const struct message *message, struct trust_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->pem = reader_bytes(&in);
	ret_report->java = reader_bytes(&in);
	ret_report->nss = reader_bytes(&in);
	return reader_finish(&in);
}

static void stage_pack(struct buf *out, struct report_stage stage)
{
	pack_u64(out, stage.request_id);
	pack_u32(out, stage.under_way);
}

static struct report_stage stage_read(struct reader *in)
{
	struct report_stage stage = { .request_id = reader_u64(in) };

	stage.under_way = reader_u32(in);
	return stage;
}

int http_report_send(struct channel *channel, const struct http_report *report)
{
	auto_buf struct buf out = { 0 };

	stage_pack(&out, report->stage);
	pack_str(&out, report->method);
	pack_str(&out, report->url);
	pack_str(&out, report->rule);
	pack_str(&out, report->reason);
	pack_str(&out, report->secrets);
	pack_str(&out, report->approval ? report->approval : "");
	pack_u32(&out, report->allowed);
	pack_u32(&out, report->status);
	pack_bytes(&out, report->request_body.data, report->request_body.len);
	pack_bytes(&out, report->response_body.data, report->response_body.len);
	pack_u64(&out, report->request_size);
	pack_u64(&out, report->response_size);
	pack_u64(&out, report->duration_us);
	return channel_send(channel, NETWORK_HTTP, &out, NULL);
}

bool http_report_unpack(const struct message *message, struct http_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->stage = stage_read(&in);
	ret_report->method = reader_str(&in);
	ret_report->url = reader_str(&in);
	ret_report->rule = reader_str(&in);
	ret_report->reason = reader_str(&in);
	ret_report->secrets = reader_str(&in);
	ret_report->approval = reader_str(&in);
	ret_report->allowed = reader_u32(&in);
	ret_report->status = reader_u32(&in);
	ret_report->request_body = reader_bytes(&in);
	ret_report->response_body = reader_bytes(&in);
	ret_report->request_size = reader_u64(&in);
	ret_report->response_size = reader_u64(&in);
	ret_report->duration_us = reader_u64(&in);
	return reader_finish(&in);
}

int connect_report_send(struct channel *channel, const struct connect_report *report)
{
	auto_buf struct buf out = { 0 };

	stage_pack(&out, report->stage);
	pack_str(&out, report->host);
	pack_str(&out, report->rule);
	pack_str(&out, report->reason);
	pack_u32(&out, report->allowed);
	pack_u32(&out, report->needs_id);
	pack_str(&out, report->notice ? report->notice : "");
	pack_u32(&out, report->port);
	pack_u64(&out, report->sent);
	pack_u64(&out, report->received);
	pack_u64(&out, report->duration_us);
	return channel_send(channel, NETWORK_CONNECT, &out, NULL);
}

bool connect_report_unpack(const struct message *message, struct connect_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->stage = stage_read(&in);
	ret_report->host = reader_str(&in);
	ret_report->rule = reader_str(&in);
	ret_report->reason = reader_str(&in);
	ret_report->allowed = reader_u32(&in);
	ret_report->needs_id = reader_u32(&in);
	ret_report->notice = reader_str(&in);
	ret_report->port = reader_u32(&in);
	ret_report->sent = reader_u64(&in);
	ret_report->received = reader_u64(&in);
	ret_report->duration_us = reader_u64(&in);
	return reader_finish(&in);
}
