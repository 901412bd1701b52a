#include "audit/record.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "base/encoding/base64.h"
#include "base/text.h"

void record_set(json_t *record, const char *key, json_t *value)
{
	if (json_object_set_new_nocheck(record, key, value) < 0)
		out_of_memory();
}

void record_number(json_t *record, const char *key, uint64_t value)
{
	record_set(record, key, json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value));
}

static json_t *encode(const char *data, size_t len, bool as_is)
{
	auto_buf struct buf text = { 0 };

	if (as_is)
		return json_stringn_nocheck(len ? data : "", len);
	base64_encode(&text, data, len);
	return json_stringn_nocheck(text.data, text.len);
}

static void set_encoded(json_t *record, const char *key, json_t *value, bool as_is)
{
	record_set(record, key, value);
	if (as_is)
		return;

	auto_free char *marker = xasprintf("%s_encoding", key);

	record_set(record, marker, json_string("base64"));
}

void record_bytes(json_t *record, const char *key, const char *data, size_t len)
{
	bool as_is = text_is_utf8(data, len);

	set_encoded(record, key, encode(data, len, as_is), as_is);
}

void record_text(json_t *record, const char *key, const char *text)
{
	if (text)
		record_bytes(record, key, text, strlen(text));
	else
		record_set(record, key, json_null());
}

void record_list(json_t *record, const char *key, const struct strv *list)
{
	json_t *array = json_array();
	bool as_is = true;

	for (size_t i = 0; i < list->len; i++)
		as_is = as_is && text_is_utf8(list->items[i], strlen(list->items[i]));
	for (size_t i = 0; i < list->len; i++) {
		const char *item = list->items[i];

		if (json_array_append_new(array, encode(item, strlen(item), as_is)) < 0)
			out_of_memory();
	}
	set_encoded(record, key, array, as_is);
}

json_t *record_fields(const char *event)
{
	json_t *record = json_object();

	record_text(record, "event", event);
	return record;
}

json_t *record_new(const char *event, const char *user, const char *id)
{
	json_t *record = json_object();
	struct utsname system = { 0 };

	if (!record)
		out_of_memory();
	uname(&system);
	record_number(record, "v", RECORD_VERSION);
	/* The log fills in what is NULL here; setting it now fixes the order of the fields. */
	record_text(record, "seq", NULL);
	record_text(record, "time", NULL);
	record_text(record, "host", system.nodename);
	record_text(record, "event", event);
	record_text(record, "user", user);
	record_text(record, "id", id);
	return record;
}

const char *record_machine_key(const json_t *record)
{
	return json_object_get(record, "machine") ? "machine" : "host";
}

bool record_is_stream(const json_t *record)
{
	return json_object_get(record, "data");
}

uint64_t record_seq(const json_t *record)
{
	json_int_t seq = json_integer_value(json_object_get(record, "seq"));

	return seq > 0 ? (uint64_t)seq : 0;
}

json_t *record_parse(const char *line, size_t len)
{
	json_auto_t *record = json_loadb(line, len, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);

	if (record_seq(record) == 0 || !json_is_string(json_object_get(record, "prev")))
		return NULL;
	return json_incref(record);
}
