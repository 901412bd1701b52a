#include "audit/record_mask.h"

#include "audit/entry.h"
#include "audit/record.h"
#include "audit/token_mask.h"
#include "base/text.h"

/* These say who ran which program, and no name may hide that. */
static const char unmasked_keys[] = "event user id path data";

/* A body's size is that of the whole. */
static enum text_end end_of(const json_t *record, const char *key, size_t len)
{
	const char *size = streq(key, "request_body")    ? "request_size"
	                   : streq(key, "response_body") ? "response_size"
	                                                 : NULL;

	return size && field_number(record, size) != len ? TEXT_IS_CUT : TEXT_ENDS;
}

/* Returns whether the text has changed. */
static bool mask_text(struct buf *text, enum text_end end)
{
	auto_buf struct buf before = { 0 };

	buf_add(&before, text->data, text->len);
	token_mask(text->data, text->len, end);
	return text->len > 0 && memcmp(before.data, text->data, text->len) != 0;
}

static void mask_string(json_t *record, const char *key, const json_t *value)
{
	auto_buf struct buf text = { 0 };

	field_decode(record, key, value, &text);
	if (mask_text(&text, end_of(record, key, text.len)))
		record_bytes(record, key, text.data, text.len);
}

/* The items are masked as one text, since the shell may have split a key into words. */
static void mask_list(json_t *record, const char *key, const json_t *list)
{
	auto_buf struct buf text = { 0 };
	auto_strv struct strv items = { 0 };

	for (size_t i = 0; i < json_array_size(list); i++) {
		field_decode(record, key, json_array_get(list, i), &text);
		buf_add_char(&text, '\0');
	}
	if (!mask_text(&text, TEXT_ENDS))
		return;
	for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
		strv_add(&items, text.data + at);
	record_list(record, key, &items);
}

void record_mask_tokens(json_t *record)
{
	const char *machine_key = record_machine_key(record);
	const char *key;
	json_t *value;

	json_object_foreach(record, key, value) {
		if (!(json_is_string(value) || json_is_array(value)) || streq(key, machine_key) ||
		    text_lists(unmasked_keys, key))
			continue;
		(json_is_array(value) ? mask_list : mask_string)(record, key, value);
	}
}
