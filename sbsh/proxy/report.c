#include "proxy/report.h"

#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/text.h"
#include "verdict/network/github.h"
#include "verdict/network/netmap.h"

#define NOTICES_MAX 20
#define HELD_BYTES_MORE (4UL * 1024 * 1024) /* Besides the two bodies of one request. */
#define RECORD_BYTES 400                    /* About what the fixed fields of a record take. */
#define SHORT_TEXT_MAX 2048
#define SAME_LOOKUP_US 50000
#define GZIP_WINDOW (16 + MAX_WBITS)

/* No record, no traffic. */
static void sent_or_die(int result)
{
	if (result < 0)
		_exit(STATUS_FAILED);
}

static size_t least(uint64_t a, uint64_t b)
{
	return (size_t)(a < b ? a : b);
}

static size_t body_limit(const struct reporter *reporter)
{
	return least(reporter->limits->capture,
	             reporter->limits->log_bodies - reporter->body_bytes);
}

/* A secret that lies across the limit is recognised only with what follows it. */
static size_t keep_limit(const struct reporter *reporter)
{
	size_t limit = body_limit(reporter);

	return limit ? limit + reporter->mask->longest : 0;
}

void capture_add(struct reporter *reporter, struct capture *capture, const char *data, size_t len)
{
	size_t limit = keep_limit(reporter);
	size_t room = capture->cut || capture->kept.len > limit ? 0 : limit - capture->kept.len;
	size_t held_max = HELD_BYTES_MORE + 2 * reporter->limits->capture;
	size_t kept = least(len, least(room, held_max - reporter->held_bytes));

	if (kept)
		buf_add(&capture->kept, data, kept);
	reporter->held_bytes += kept;
	capture->size += len;
	capture->cut |= kept < len;
}

void capture_free(struct reporter *reporter, struct capture *capture)
{
	reporter->held_bytes -= capture->kept.len;
	buf_free(&capture->kept);
}

/* Z_STREAM_END if all of it came out, Z_DATA_ERROR if it is not one whole gzip stream. */
static int gunzip(const struct buf *packed, size_t max, struct buf *out)
{
	z_stream stream = { .next_in = (const Bytef *)buf_str(packed),
		            .avail_in = (uInt)packed->len,
		            .next_out = (Bytef *)buf_reserve(out, max),
		            .avail_out = (uInt)max };

	if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
		out_of_memory();

	int result = inflate(&stream, Z_SYNC_FLUSH);

	buf_resize(out, stream.total_out);
	inflateEnd(&stream);
	return result == Z_STREAM_END && stream.avail_in > 0 ? Z_OK : result;
}

/* The result lasts as long as the capture and the two scratch arguments. */
static struct bytes body_of(struct reporter *reporter, const struct capture *capture,
                            struct buf *plain, struct mask_stream *masking)
{
	const struct buf *body = &capture->kept;
	bool whole = capture->whole && !capture->cut;

	if (capture->gzip && body->len > 0) {
		int result = gunzip(body, keep_limit(reporter), plain);

		if (result != Z_DATA_ERROR || plain->len > 0) {
			body = plain;
			whole = result == Z_STREAM_END;
		}
	}

	struct bytes shown =
		mask_stream_feed(masking, reporter->mask, buf_str(body), body->len, whole);

	if (shown.len > body_limit(reporter))
		whole = false;
	shown.len = least(shown.len, body_limit(reporter));
	if (!whole)
		shown.len = text_whole_chars(shown.data, shown.len);
	reporter->body_bytes += shown.len;
	return shown;
}

static char *masked(const struct reporter *reporter, const char *text, size_t max)
{
	char *copy = xstrdup(text);
	size_t len = strlen(copy);

	mask_apply(reporter->mask, copy, len);
	copy[least(len, max)] = '\0';
	return copy;
}

bool report_has_room(const struct reporter *reporter)
{
	return reporter->head_bytes < reporter->limits->log_heads;
}

/* What was said to be under way needs its last word, even past the limit on refusals. */
static bool admit(struct reporter *reporter, struct report_stage stage, bool allowed,
                  const char *subject)
{
	bool is_surplus = !allowed && reporter->refusals >= reporter->limits->refusals;

	if (!allowed && !(is_surplus && stage.request_id)) {
		reporter->refusals++;
		return !is_surplus;
	}
	reporter->head_bytes += RECORD_BYTES + strlen(subject);
	return true;
}

static struct report_stage under_way(struct reporter *reporter, uint64_t *request_id)
{
	*request_id = *request_id ?: ++reporter->request_ids;
	return (struct report_stage){ *request_id, true };
}

void announce_http(struct reporter *reporter, struct http_report report, uint64_t *request_id)
{
	auto_free char *url = masked(reporter, report.url, SHORT_TEXT_MAX);
	auto_free char *rule = xstrndup(report.rule, SHORT_TEXT_MAX);
	auto_free char *secrets = xstrndup(report.secrets, SHORT_TEXT_MAX);

	report.stage = under_way(reporter, request_id);
	report.url = url;
	report.rule = rule;
	report.secrets = secrets;
	sent_or_die(http_report_send(reporter->channel, &report));
}

void announce_connect(struct reporter *reporter, struct connect_report *report)
{
	struct connect_report early = *report;

	early.stage = under_way(reporter, &report->stage.request_id);
	sent_or_die(connect_report_send(reporter->channel, &early));
}

void report_http(struct reporter *reporter, struct http_report report,
                 const struct capture *request, const struct capture *response)
{
	if (!admit(reporter, report.stage, report.allowed, report.url))
		return;

	auto_free char *url =
		masked(reporter, report.url, report.allowed ? SIZE_MAX : SHORT_TEXT_MAX);
	auto_free char *reason = masked(reporter, report.reason, SIZE_MAX);
	struct mask_stream masking[2] = { 0 };
	struct buf plain[2] = { 0 };

	report.url = url;
	report.reason = reason;
	report.request_body = body_of(reporter, request, &plain[0], &masking[0]);
	report.response_body = body_of(reporter, response, &plain[1], &masking[1]);
	report.request_size = request->size;
	report.response_size = response->size;
	sent_or_die(http_report_send(reporter->channel, &report));
	for (size_t i = 0; i < ARRAY_LEN(plain); i++) {
		mask_stream_free(&masking[i]);
		buf_free(&plain[i]);
	}
}

void report_connect(struct reporter *reporter, struct connect_report report)
{
	if (!admit(reporter, report.stage, report.allowed, report.host))
		return;

	auto_free char *host = masked(reporter, report.host, SIZE_MAX);
	auto_free char *reason = masked(reporter, report.reason, SIZE_MAX);

	report.host = host;
	report.reason = reason;
	sent_or_die(connect_report_send(reporter->channel, &report));
}

void report_sign(struct reporter *reporter, struct sign_report report)
{
	auto_free char *destination = masked(reporter, report.destination, SIZE_MAX);

	report.destination = destination;
	if (report.reason[0])
		report_notice(reporter, "refused: a request to the SSH agent: %s", report.reason);
	if (admit(reporter, (struct report_stage){ 0 }, !report.reason[0], destination))
		sent_or_die(sign_report_send(reporter->channel, &report));
}

/* Masks the line, and returns whether it is new and among the first few. */
static bool admit_notice(struct reporter *reporter, struct buf *line)
{
	mask_apply(reporter->mask, line->data, line->len);
	if (reporter->said.len > NOTICES_MAX || strv_contains(&reporter->said, buf_str(line)))
		return false;
	strv_add(&reporter->said, buf_str(line));
	if (reporter->said.len <= NOTICES_MAX)
		return true;
	sent_or_die(network_text_send(reporter->channel, NETWORK_NOTICE,
	                              "further network failures are only in the log"));
	return false;
}

void report_notice(struct reporter *reporter, const char *format, ...)
{
	auto_buf struct buf line = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	if (admit_notice(reporter, &line))
		sent_or_die(network_text_send(reporter->channel, NETWORK_NOTICE, buf_str(&line)));
}

static bool is_same_lookup(struct reporter *reporter, const char *host)
{
	if (reporter->last_name && streq(reporter->last_name, host) &&
	    clock_us() - reporter->last_name_us < SAME_LOOKUP_US)
		return true;
	free(reporter->last_name);
	reporter->last_name = xstrdup(host);
	reporter->last_name_us = clock_us();
	return false;
}

static void explain(const struct net_rules *rules, const char *host, uint16_t port, struct buf *why)
{
	const struct net_rule *denial =
		net_rules_denial(rules, host, port) ?: net_rules_tunnel_denial(rules, host, port);

	if (denial) {
		buf_printf(why, "the policy denies %s", denial->text);
	} else if (streq(host, LOCALHOST)) {
		buf_add_str(why,
		            "nothing listens there in the container, and that port of the host "
		            "is not in the policy's `network`");
	} else if (!net_rules_allow_any(rules)) {
		buf_add_str(why, "the policy has no `network`");
	} else {
		buf_add_str(why, "it is not in the policy's `network`, which has: ");
		net_rules_list(rules, port && net_map_address(rules, host) ? host : NULL, 8, why);
	}
	if (!denial && !port && text_lists(GITHUB_HOST " " GITHUB_API_HOST, host))
		buf_add_str(why, "; github = OWNER/NAME opens a repository");
}

void report_unapproved(struct reporter *reporter, const char *host, uint16_t port)
{
	struct connect_report report = { .host = host,
		                         .port = port,
		                         .rule = "",
		                         .needs_id = true,
		                         .reason = "not approved by `network`" };
	auto_buf struct buf line = { 0 };

	if (!port && is_same_lookup(reporter, host))
		return;
	buf_printf(&line, "refused: %s", host);
	if (port)
		buf_printf(&line, ":%u", port);
	buf_add_str(&line, ": ");
	explain(reporter->rules, host, port, &line);
	if (reporter->refusals >= reporter->limits->refusals) /* No record, and so no id. */
		report_notice(reporter, "%s", line.data);
	else if (admit_notice(reporter, &line))
		report.notice = line.data;
	report_connect(reporter, report);
}

void report_done(struct reporter *reporter)
{
	auto_buf struct buf out = { 0 };

	pack_u64(&out, reporter->refusals - least(reporter->refusals, reporter->limits->refusals));
	sent_or_die(channel_send(reporter->channel, NETWORK_DONE, &out, NULL));
}

void reporter_free(struct reporter *reporter)
{
	strv_free(&reporter->said);
	free(reporter->last_name);
}
