#include "ctl/report/html.h"

#include <stdio.h>

#include "base/text.h"

static void print_escaped(const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			printf("&#%d;", *text);
		else
			putchar_unlocked(*text);
	}
}

void html_text(const char *text, size_t len)
{
	auto_buf struct buf visible = { 0 };
	size_t start = 0;

	for (size_t at = 0; at < len; at++) {
		bool is_terminal_newline = text[at] == '\r' && at + 1 < len && text[at + 1] == '\n';

		if (text[at] != '\n' && text[at] != '\t' && !is_terminal_newline)
			continue;
		text_add_visible(&visible, text + start, at - start);
		buf_add(&visible, text + at, !is_terminal_newline);
		start = at + 1;
	}
	text_add_visible(&visible, text + start, len - start);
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
