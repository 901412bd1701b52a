/*
 * The agent chooses what is inside a record's strings, where every quote is escaped, and never a
 * key or the order of the keys. So the first and last fields can be read where they stand, and
 * most lines need no parsing. A line of any other form goes to the JSON parser.
 */
#include "audit/read/entry.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "audit/chain.h"
#include "audit/record.h"
#include "audit/syslog.h"
#include "base/encoding/base64.h"
#include "base/text.h"

#define TAG "sbsh"
#define CHAIN_FIELD ",\"chain\":\""
#define PREV_FIELD ",\"prev\":\""
#define TAIL_BYTES \
	(sizeof(CHAIN_FIELD "\"" PREV_FIELD "\"}") - 1 + CHAIN_ID_SIZE - 1 + CHAIN_HASH_SIZE - 1)

static bool skip(struct bytes *in, const char *literal)
{
	size_t len = strlen(literal);

	if (in->len < len || memcmp(in->data, literal, len) != 0)
		return false;
	*in = (struct bytes){ in->data + len, in->len - len };
	return true;
}

/* Copies what precedes the byte end, and goes past that. */
static bool take_until(struct bytes *in, char end, char *ret_text, size_t size)
{
	const char *found = memchr(in->data, end, in->len < size ? in->len : size);

	if (!found)
		return false;

	size_t len = (size_t)(found - in->data);

	memcpy(ret_text, in->data, len);
	ret_text[len] = '\0';
	*in = (struct bytes){ found + 1, in->len - len - 1 };
	return true;
}

static bool take_word(struct bytes *in, char ret_word[ENTRY_NAME_SIZE])
{
	while (skip(in, " "))
		continue;
	return take_until(in, ' ', ret_word, ENTRY_NAME_SIZE);
}

static bool take_field(struct bytes *in, const char *key, char *ret_text, size_t size)
{
	ret_text[0] = '\0';
	return skip(in, key) &&
	       (skip(in, "null") ||
	        (skip(in, "\"") && take_until(in, '"', ret_text, size) && !strchr(ret_text, '\\')));
}

static bool read_in_place(struct entry *entry, char ret_host[ENTRY_NAME_SIZE])
{
	struct bytes in = entry->text;
	char word[CHAIN_HASH_SIZE];

	if (in.len < TAIL_BYTES || !skip(&in, "{\"v\":1,\"seq\":") ||
	    !take_until(&in, ',', word, sizeof(word)) || word[strspn(word, "0123456789")])
		return false;
	entry->seq = strtoull(word, NULL, 10);

	struct bytes tail = { entry->text.data + entry->text.len - TAIL_BYTES, TAIL_BYTES };

	return take_field(&in, "\"time\":", entry->time, sizeof(entry->time)) &&
	       take_field(&in, ",\"host\":", ret_host, ENTRY_NAME_SIZE) &&
	       take_field(&in, ",\"event\":", entry->event, sizeof(entry->event)) &&
	       take_field(&in, ",\"user\":", entry->user, sizeof(entry->user)) &&
	       take_field(&in, ",\"id\":", entry->id, sizeof(entry->id)) &&
	       (!skip(&in, ",\"machine\":") || take_field(&in, "", ret_host, ENTRY_NAME_SIZE)) &&
	       take_field(&tail, ",\"chain\":", entry->chain, sizeof(entry->chain)) &&
	       take_field(&tail, ",\"prev\":", word, sizeof(word)) && skip(&tail, "}") &&
	       tail.len == 0 && entry->event[0];
}

static void copy_field(const json_t *record, const char *key, char *ret_text, size_t size)
{
	auto_buf struct buf text = { 0 };

	field_decode(record, key, json_object_get(record, key), &text);
	snprintf(ret_text, size, "%s", buf_str(&text));
}

static enum entry_kind read_parsed(struct entry *entry, char ret_host[ENTRY_NAME_SIZE])
{
	json_auto_t *record = entry_parse(entry);

	entry->seq = field_number(record, "seq");
	copy_field(record, "time", entry->time, sizeof(entry->time));
	copy_field(record, record_machine_key(record), ret_host, ENTRY_NAME_SIZE);
	copy_field(record, "event", entry->event, sizeof(entry->event));
	copy_field(record, "user", entry->user, sizeof(entry->user));
	copy_field(record, "id", entry->id, sizeof(entry->id));
	copy_field(record, "chain", entry->chain, sizeof(entry->chain));
	if (json_is_true(json_object_get(record, SYSLOG_SUMMARY_KEY)))
		return ENTRY_SUMMARY;
	if (entry->event[0])
		return ENTRY_RECORD;
	return field_number(record, "parts") ? ENTRY_PART : ENTRY_DAMAGED;
}

void entry_read_joined(struct entry *entry, struct bytes text)
{
	char host[ENTRY_NAME_SIZE];

	entry->text = text;
	entry->as_written = read_in_place(entry, host);
	entry->kind = entry->as_written ? ENTRY_RECORD : read_parsed(entry, host);
	if (!entry->from_syslog)
		memcpy(entry->host, host, strlen(host) + 1);
}

/* "Jan  2 03:04:05", or one word as in RFC 3339. */
static bool skip_stamp(struct bytes *in)
{
	char word[ENTRY_NAME_SIZE];

	if (!take_word(in, word))
		return false;
	if (strlen(word) != strlen("Jan"))
		return strlen(word) > strlen("2000-01-02T") && word[4] == '-' && word[10] == 'T';
	return take_word(in, word) && isdigit((unsigned char)word[0]) && take_word(in, word) &&
	       strchr(word, ':');
}

/* The tag counts only in its own place, since others log text that strangers chose. */
static enum entry_kind skip_header(struct bytes *in, char ret_host[ENTRY_NAME_SIZE])
{
	char word[ENTRY_NAME_SIZE];
	bool is_rfc5424 =
		skip(in, "<") && take_until(in, '>', word, sizeof("191")) && skip(in, "1 ");

	if (!skip_stamp(in) || !take_word(in, ret_host))
		return ENTRY_DAMAGED;
	if (!take_word(in, word) ||
	    !(streq(word, is_rfc5424 ? TAG : TAG ":") || text_after(word, TAG "[")))
		return ENTRY_FOREIGN;
	if (is_rfc5424 && !(take_word(in, word) && skip(in, "- - ")))
		return ENTRY_FOREIGN;
	while (skip(in, " "))
		continue;
	/* sbshd's own messages may have the same tag. */
	return in->len > 0 && in->data[0] == '{' ? ENTRY_RECORD : ENTRY_FOREIGN;
}

void entry_read(struct entry *entry, struct bytes line)
{
	*entry = (struct entry){ .path = entry->path, .number = entry->number, .text = line };
	if (line.len == 0 || line.data[0] != '{') {
		entry->kind = skip_header(&line, entry->host);
		entry->from_syslog = entry->kind != ENTRY_DAMAGED;
	}
	if (entry->kind == ENTRY_RECORD)
		entry_read_joined(entry, line);
}

json_t *entry_parse(const struct entry *entry)
{
	json_auto_t *record = json_loadb(entry->text.data, entry->text.len,
	                                 JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

	return json_is_object(record) ? json_incref(record) : NULL;
}

size_t entry_len_without_bodies(const struct entry *entry)
{
	static const char mark[] = ",\"request_body\":";
	const struct bytes *text = &entry->text;
	const char *bodies = entry->as_written && streq(entry->event, "http")
	                             ? memmem(text->data, text->len, mark, sizeof(mark) - 1)
	                             : NULL;

	return bodies ? (size_t)(bodies - text->data) : text->len;
}

/* The text from the field's value on. Its data is NULL if there is no such field. */
static struct bytes find_in_place(const struct entry *entry, const char *key, const char *suffix)
{
	char mark[2 * ENTRY_WORD_SIZE];
	size_t len = entry_len_without_bodies(entry);
	size_t mark_len =
		(size_t)(stpcpy(stpcpy(stpcpy(stpcpy(mark, ",\""), key), suffix), "\":") - mark);
	const char *found = memmem(entry->text.data, len, mark, mark_len);

	if (!found)
		return (struct bytes){ 0 };
	found += mark_len;
	return (struct bytes){ found, len - (size_t)(found - entry->text.data) };
}

json_t *entry_field(const struct entry *entry, const char *key)
{
	if (!entry->as_written) {
		json_auto_t *record = entry_parse(entry);

		return json_incref(json_object_get(record, key));
	}

	struct bytes value = find_in_place(entry, key, "");

	if (!value.data || skip(&value, "null"))
		return NULL;
	return json_loadb(value.data, value.len,
	                  JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
}

/* False unless the field is absent, or a string that needs no decoding. */
static bool copy_in_place(const struct entry *entry, const char *key, struct buf *out)
{
	struct bytes value = find_in_place(entry, key, "");

	if (!value.data || !skip(&value, "\""))
		return true;

	const char *end = memchr(value.data, '"', value.len);
	size_t len = end ? (size_t)(end - value.data) : 0;

	if (!end || memchr(value.data, '\\', len) || find_in_place(entry, key, "_encoding").data)
		return false;
	buf_add(out, value.data, len);
	return true;
}

void entry_field_text(const struct entry *entry, const char *key, struct buf *out)
{
	if (entry->as_written && copy_in_place(entry, key, out))
		return;

	json_auto_t *record = entry_parse(entry);

	field_decode(record, key, json_object_get(record, key), out);
}

static void add_host_of(const char *authority, struct buf *out)
{
	bool is_bracketed = *authority == '[';

	buf_add(out, authority + is_bracketed,
	        strcspn(authority + is_bracketed, is_bracketed ? "]" : ":/?"));
}

void entry_called_host(const struct entry *entry, struct buf *out)
{
	auto_buf struct buf text = { 0 };

	if (streq(entry->event, "http")) {
		entry_field_text(entry, "url", &text);

		const char *slashes = strstr(buf_str(&text), "://");

		add_host_of(slashes ? slashes + strlen("://") : buf_str(&text), out);
	} else if (streq(entry->event, "connect")) {
		json_auto_t *inbound = entry_field(entry, "inbound");

		if (!inbound)
			entry_field_text(entry, "host", out);
	} else if (streq(entry->event, "sign")) {
		entry_field_text(entry, "destination", &text);

		const char *at = strrchr(buf_str(&text), '@');

		add_host_of(at ? at + 1 : buf_str(&text), out);
	}
}

uint64_t entry_time_us(const struct entry *entry)
{
	struct tm utc = { 0 };
	const char *rest = strptime(entry->time, "%FT%T", &utc);
	time_t seconds = rest ? timegm(&utc) : 0;

	if (seconds <= 0)
		return 0;
	return (uint64_t)seconds * 1000000 +
	       (*rest == '.' ? (uint64_t)(strtod(rest, NULL) * 1e6 + 0.5) : 0);
}

bool entry_is_refusal(const struct entry *entry)
{
	static const char mark[] = ",\"allowed\":false";

	if (streq(entry->event, "refuse"))
		return true;
	if (streq(entry->event, "output"))
		return false;
	if (entry->as_written)
		return memmem(entry->text.data, entry->text.len, mark, sizeof(mark) - 1);

	json_auto_t *record = entry_parse(entry);

	return json_is_false(json_object_get(record, "allowed"));
}

bool entry_is_from(const struct entry *entry, const char *host)
{
	const char *rest = text_after(entry->host, host);

	return rest && (!*rest || (*rest == '.' && !strchr(host, '.')));
}

uint64_t entry_mix(uint64_t hash, const void *data, size_t len)
{
	static uint64_t factor;

	if (!factor) {
		arc4random_buf(&factor, sizeof(factor));
		factor |= 1;
	}
	hash = (hash + len) * factor;
	for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		if (len - at >= sizeof(word))
			memcpy(&word, (const char *)data + at, sizeof(word));
		else
			memcpy(&word, (const char *)data + at, len - at);

		unsigned __int128 product = (unsigned __int128)(hash ^ word) * factor;

		hash = (uint64_t)product ^ (uint64_t)(product >> 64);
	}
	return hash;
}

uint64_t entry_chain_key(const struct entry *entry)
{
	/* A chain's name covers its host's, but only syslog's header is not the writer's word. */
	const char *host = entry->from_syslog || !entry->chain[0] ? entry->host : "";

	return entry_mix(entry_mix(1, host, strlen(host)), entry->chain, strlen(entry->chain));
}

uint64_t entry_command_key(const struct entry *entry)
{
	return entry_mix(entry_chain_key(entry), entry->id, strlen(entry->id));
}

const char *field_text(const json_t *record, const char *key)
{
	return json_string_value(json_object_get(record, key)) ?: "";
}

uint64_t field_number(const json_t *record, const char *key)
{
	json_int_t number = json_integer_value(json_object_get(record, key));

	return number > 0 ? (uint64_t)number : 0;
}

void field_decode(const json_t *record, const char *key, const json_t *value, struct buf *out)
{
	if (!json_is_string(value))
		return;

	auto_free char *marker = xasprintf("%s_encoding", key);

	if (streq(field_text(record, marker), "base64"))
		base64_decode(out, json_string_value(value));
	else
		buf_add(out, json_string_value(value), json_string_length(value));
}

void field_decode_list(const json_t *record, const char *key, struct strv *list)
{
	const json_t *items = json_object_get(record, key);

	for (size_t i = 0; i < json_array_size(items); i++) {
		struct buf text = { 0 };

		field_decode(record, key, json_array_get(items, i), &text);
		strv_push(list, buf_take(&text));
	}
}
