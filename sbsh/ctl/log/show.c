#include "ctl/log/show.h"

#include <inttypes.h>
#include <stdio.h>

#include "audit/record.h"
#include "base/text.h"

#define USER_WIDTH 8
#define CHAIN_SHOWN 8

void show_word(struct buf *out, const char *word, size_t width)
{
	size_t end = out->len + width;

	if (!*word)
		buf_add_char(out, '-');
	while (*word) {
		size_t len = strcspn(word, " ");

		text_add_visible(out, word, len);
		if (word[len])
			buf_add_str(out, "\\x20");
		word += len + (word[len] != '\0');
	}
	while (out->len < end)
		buf_add_char(out, ' ');
	buf_add_str(out, "  ");
}

void show_brief(struct buf *out, const char *text, size_t len, size_t full_len)
{
	if (len > SHOW_BRIEF_BYTES)
		len = text_whole_chars(text, SHOW_BRIEF_BYTES);
	text_add_visible(out, text, len);
	if (len < full_len)
		buf_printf(out, "... (%zu more bytes)", full_len - len);
}

static void add_value(struct buf *text, const json_t *record, const char *key, const json_t *value)
{
	if (json_is_string(value)) {
		field_decode(record, key, value, text);
	} else if (value) {
		auto_free char *json = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

		buf_add_str(text, json ?: "");
	}
}

void show_field(struct buf *out, const json_t *record, const char *key)
{
	const json_t *value = json_object_get(record, key);
	auto_buf struct buf text = { 0 };

	if (!json_is_array(value))
		add_value(&text, record, key, value);
	for (size_t i = 0; i < json_array_size(value); i++) {
		auto_buf struct buf item = { 0 };

		add_value(&item, record, key, json_array_get(value, i));
		buf_add_str(&text, i ? " " : "");
		text_add_quoted(&text, buf_str(&item));
	}
	text_add_visible(out, buf_str(&text), text.len);
}

bool show_is_detail(const json_t *record, const char *key)
{
	static const char *const common[] = { "v",    "seq", "time",  "event",
		                              "user", "id",  "chain", "prev" };

	for (size_t i = 0; i < ARRAY_LEN(common); i++)
		if (streq(key, common[i]))
			return false;
	return !streq(key, record_machine_key(record)) && !strstr(key, "_encoding") &&
	       !json_is_null(json_object_get(record, key));
}

void show_details(struct buf *out, const json_t *record)
{
	const char *gap = "";
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)record, key, value) {
		auto_buf struct buf text = { 0 };

		if (!show_is_detail(record, key))
			continue;
		buf_add_str(out, gap);
		text_add_visible(out, key, strlen(key));
		buf_add_char(out, '=');
		show_field(&text, record, key);
		if (json_is_string(value))
			text_add_quoted(out, buf_str(&text));
		else
			buf_add_str(out, buf_str(&text));
		gap = " ";
	}
}

void show_duration(struct buf *out, uint64_t ms)
{
	uint64_t seconds = ms / 1000;

	if (seconds == 0)
		buf_printf(out, "%" PRIu64 "ms", ms);
	else if (seconds < 60)
		buf_printf(out, "%" PRIu64 ".%" PRIu64 "s", seconds, ms % 1000 / 100);
	else if (seconds < 3600)
		buf_printf(out, "%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
	else
		buf_printf(out, "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds % 3600 / 60);
}

void show_time(struct buf *out, time_t time)
{
	struct tm local = { 0 };
	char text[64] = "";

	localtime_r(&time, &local);
	strftime(text, sizeof(text), "%F %T", &local);
	buf_printf(out, "%s  ", text);
}

void show_origin(struct buf *out, const struct entry *entry)
{
	struct tm utc = { 0 };

	if (strptime(entry->time, "%FT%T", &utc))
		show_time(out, timegm(&utc));
	else
		show_word(out, "", strlen("2000-01-02 03:04:05"));
	if (entry->from_syslog) {
		auto_free char *chain =
			xasprintf("%s/%.*s", entry->host, CHAIN_SHOWN, entry->chain);

		show_word(out, chain, 0);
	}
	show_word(out, entry->id, RECORD_ID_SIZE - 1);
	show_word(out, entry->user, USER_WIDTH);
}

void show_line(struct buf *line)
{
	puts(buf_str(line));
	buf_resize(line, 0);
}
