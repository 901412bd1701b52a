/* A record on its way to the logger. JSON would have each string escaped and decoded once more. */
#include "audit/record.h"

#include <string.h>

/* A record, a list or an object in it, and the objects in that list. */
#define DEPTH_MAX 3
/* Of one record. Each costs the logger far more memory than it took to send. */
#define VALUES_MAX (1UL << 20)

void record_pack(const json_t *value, struct buf *out)
{
	const char *key;
	json_t *item;

	pack_u32(out, json_typeof(value));
	if (json_is_string(value))
		pack_bytes(out, json_string_value(value), json_string_length(value));
	if (json_is_integer(value))
		pack_u64(out, (uint64_t)json_integer_value(value));
	if (json_is_array(value) || json_is_object(value))
		pack_u32(out, (uint32_t)(json_array_size(value) + json_object_size(value)));
	for (size_t i = 0; i < json_array_size(value); i++)
		record_pack(json_array_get(value, i), out);
	json_object_foreach((json_t *)value, key, item) {
		pack_str(out, key);
		record_pack(item, out);
	}
}

static json_t *unpack_value(struct reader *in, int depth, size_t *values);

/* Two keys of other bytes could be written alike, and readers would differ on which counts. */
static bool is_key(const char *key)
{
	return key[0] && !key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static json_t *unpack_items(struct reader *in, json_t *container, int depth, size_t *values)
{
	in->bad |= depth > DEPTH_MAX;
	for (uint32_t left = reader_u32(in); left > 0 && !in->bad; left--) {
		const char *key = json_is_object(container) ? reader_str(in) : NULL;
		json_t *item = unpack_value(in, depth, values);

		in->bad |= key && !is_key(key);
		if (key)
			record_set(container, key, item);
		else if (json_array_append_new(container, item) < 0)
			out_of_memory();
	}
	return container;
}

static json_t *unpack_value(struct reader *in, int depth, size_t *values)
{
	uint32_t type = reader_u32(in);
	struct bytes text;

	in->bad |= ++*values > VALUES_MAX;
	switch (type) {
	case JSON_OBJECT:
		return unpack_items(in, json_object(), depth + 1, values);
	case JSON_ARRAY:
		return unpack_items(in, json_array(), depth + 1, values);
	case JSON_STRING:
		text = reader_bytes(in);
		return json_stringn_nocheck(text.len ? text.data : "", text.len);
	case JSON_INTEGER:
		return json_integer((json_int_t)reader_u64(in));
	case JSON_TRUE:
	case JSON_FALSE:
		return json_boolean(type == JSON_TRUE);
	default:
		in->bad |= type != JSON_NULL;
		return json_null();
	}
}

json_t *record_unpack(struct reader *in)
{
	json_auto_t *record = unpack_value(in, 0, &(size_t){ 0 });

	return reader_finish(in) && json_is_object(record) ? json_incref(record) : NULL;
}
