#include "ctl/report/html.h"

#include <stdio.h>

#include "base/text.h"

static void print_escaped(const char *text)
{
	static const char *const entities[] = {
		['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&#34;", ['\''] = "&#39;"
	};

	while (*text) {
		size_t len = strcspn(text, "<>&\"'");

		fwrite_unlocked(text, 1, len, stdout);
		text += len;
		if (*text)
			fputs_unlocked(entities[(unsigned char)*text++], stdout);
	}
}

static bool is_plain(char byte)
{
	return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\t';
}

/* Prints any bytes as the content of an element. Control characters but \n and \t become visible.
 */
static void html_text(const char *text, size_t len)
{
	auto_buf struct buf visible = { 0 };

	for (size_t at = 0, end = 0; at < len; at = end) {
		bool is_plain_run = is_plain(text[at]);

		while (end < len && is_plain(text[end]) == is_plain_run)
			end++;

		/* A terminal ends its lines with \r\n. */
		bool ends_line = end < len && text[end] == '\n' && text[end - 1] == '\r';

		if (is_plain_run)
			buf_add(&visible, text + at, end - at);
		else
			text_add_visible(&visible, text + at, end - at - ends_line);
	}
	print_escaped(buf_str(&visible));
}

static void print_element(const char *tag, const char *class, const char *text, size_t len)
{
	printf("<%s class=\"%s\">", tag, class);
	html_text(text, len);
	printf("</%s>", tag);
}

void html_element(const char *tag, const char *class, const char *text)
{
	print_element(tag, class, text, strlen(text));
}

void html_field(const char *tag, const char *class, const json_t *record, const char *key)
{
	auto_buf struct buf text = { 0 };

	field_decode(record, key, json_object_get(record, key), &text);
	if (text.len > 0)
		print_element(tag, class, text.data, text.len);
}
