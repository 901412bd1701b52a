#include "audit/record_mask.h"

#include <ctype.h>

#include "audit/read/entry.h"
#include "audit/record.h"
#include "audit/token_mask.h"
#include "base/text.h"

/* With so many bytes in names, a run is a path although one of its pieces looks random. */
#define PATH_NAME_BYTES_MIN 24

/* These say which program ran, and no name may hide that. */
static const char unmasked_keys[] = "event path data";

/* Whether the text at this place would be a command's name, or an item of a list. */
static bool begins_command(const char *text, size_t at)
{
	while (at > 0 && isblank((unsigned char)text[at - 1]))
		at--;
	return at > 0 && strchr("\n;|&(`", text[at - 1]);
}

static bool is_random_base64(const char *data, size_t len)
{
	size_t in_names = 0;

	for (size_t start = 0, end = 0; start < len; start = ++end) {
		for (; end < len && data[end] != '/'; end++)
			if (!isalnum((unsigned char)data[end]) && !strchr("+=\\", data[end]))
				return false;
		if (token_text_is_words(data + start, end - start))
			in_names += end - start;
	}
	return (in_names < PATH_NAME_BYTES_MIN || in_names < len / 2) &&
	       !token_text_is_words(data, len);
}

/* Whether the word has a slash between its last star and this place. */
static bool is_in_path(const char *shown, size_t at)
{
	while (at > 0 && !strchr("/* \t\n\"'", shown[at - 1]))
		at--;
	return at > 0 && shown[at - 1] == '/';
}

/*
 * Puts back the names within one run of stars. Without this, `rm access_token=x/../notes` and
 * `curl ya29.xxxxxxxxxxxxxxxxxxxx.example.com` would hide their targets. What follows a prefix or a
 * field's name is the token itself, up to the first separator. The slashes of a key's own base64
 * separate no names.
 */
static void restore_names(const char *real, char *shown, size_t start, size_t end)
{
	unsigned char last = start > 0 ? (unsigned char)real[start - 1] : ' ';
	bool follows_prefix = isalnum(last) || last == '-' || last == '_' || last == '.';
	char separator = follows_prefix && !memchr(real + start, '/', end - start) ? '.' : '/';

	if (is_random_base64(real + start, end - start) && !is_in_path(shown, start))
		return;
	for (size_t at = start, stop; at < end; at = stop + 1) {
		const char *next = memchr(real + at, separator, end - at);
		size_t from = at - (at > start);

		stop = next ? (size_t)(next - real) : end;
		if ((at > start || begins_command(real, at)) &&
		    token_text_is_words(real + at, stop - at))
			memcpy(shown + from, real + from, stop + (next != NULL) - from);
	}
}

/* For text that says what was done. Returns whether it has changed. */
static bool mask_keeping_names(struct buf *text)
{
	auto_buf struct buf real = { 0 };
	bool has_changed = false;

	buf_add(&real, text->data, text->len);
	token_mask(text->data, text->len, TEXT_ENDS);
	for (size_t start = 0, end = 0; start < text->len; start = ++end) {
		while (end < text->len && text->data[end] != real.data[end])
			end++;
		if (end > start)
			restore_names(real.data, text->data, start, end);
		has_changed |= end > start;
	}
	return has_changed;
}

static void mask_string(json_t *record, const char *key, const json_t *value)
{
	const char *size_key = streq(key, "request_body")    ? "request_size"
	                       : streq(key, "response_body") ? "response_size"
	                                                     : NULL;
	auto_buf struct buf text = { 0 };

	field_decode(record, key, value, &text);
	if (size_key)
		token_mask(text.data, text.len,
		           field_number(record, size_key) == text.len ? TEXT_ENDS : TEXT_IS_CUT);
	if (size_key ? memchr(buf_str(&text), '*', text.len) != NULL : mask_keeping_names(&text))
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
	if (!mask_keeping_names(&text))
		return;
	for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
		strv_add(&items, text.data + at);
	record_list(record, key, &items);
}

void record_mask_tokens(json_t *record)
{
	const char *key;
	json_t *value;

	json_object_foreach(record, key, value) {
		if (!(json_is_string(value) || json_is_array(value)) ||
		    text_lists(unmasked_keys, key))
			continue;
		(json_is_array(value) ? mask_list : mask_string)(record, key, value);
	}
}
