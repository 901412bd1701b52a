#include "ctl/log/detail.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "ctl/log/show.h"

#define KEY_WIDTH 12

static void end_line(struct detail *self)
{
	if (take_ptr(&self->open_line))
		putchar('\n');
}

static void print_trimmed(struct buf *line)
{
	while (line->len > 0 && line->data[line->len - 1] == ' ')
		buf_resize(line, line->len - 1);
	show_line(line);
}

static void print_text(struct detail *self, const char *margin, const json_t *record,
                       const char *key)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf shown = { 0 };

	field_decode(record, key, json_object_get(record, key), &text);
	if (self->open_line && !streq(self->open_line, margin))
		end_line(self);
	for (size_t at = 0, len; at < text.len; at += len + 1) {
		const char *newline = memchr(text.data + at, '\n', text.len - at);

		len = newline ? (size_t)(newline - text.data) - at : text.len - at;
		if (!self->open_line)
			printf("%*s | ", KEY_WIDTH - 1, margin);
		self->open_line = margin;
		buf_resize(&shown, 0);
		text_add_visible(&shown, text.data + at, len);
		fputs(buf_str(&shown), stdout);
		if (newline)
			end_line(self);
	}
}

static void print_whole_text(struct detail *self, const char *margin, const json_t *record,
                             const char *key)
{
	print_text(self, margin, record, key);
	end_line(self);
}

static void print_fields(struct detail *self, json_t *record)
{
	auto_buf struct buf line = { 0 };

	print_whole_text(self, "command", record, "command");
	json_object_del(record, "command");
	for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
		const char *key = json_object_iter_key(at);

		if (!show_is_detail(record, key))
			continue;
		show_word(&line, key, KEY_WIDTH);
		show_field(&line, record, key);
		show_line(&line);
	}
}

static void print_start(struct detail *self, json_t *record)
{
	print_fields(self, record);
	putchar('\n');
}

static void print_refuse(struct detail *self, json_t *record)
{
	print_fields(self, record);
	self->has_ended = true;
}

static void print_end(struct detail *self, json_t *record)
{
	end_line(self);
	tree_flush(&self->tree, stdout);
	putchar('\n');
	print_refuse(self, record);
}

static void print_input(struct detail *self, json_t *record)
{
	print_text(self, "stdin", record, "data");
}

static void print_output(struct detail *self, json_t *record)
{
	print_text(self, streq(field_text(record, "stream"), "stderr") ? "stderr" : "stdout",
	           record, "data");
}

/* A line with the event, the values of two fields that it takes out, and then the rest. */
static void print_event(struct detail *self, json_t *record, const char *first, const char *gap,
                        const char *second)
{
	auto_buf struct buf line = { 0 };

	end_line(self);
	show_word(&line, field_text(record, "event"), KEY_WIDTH);
	if (json_is_false(json_object_get(record, "allowed")))
		buf_add_str(&line, "refused: ");
	json_object_del(record, "allowed");
	if (first) {
		show_field(&line, record, first);
		if (show_is_detail(record, second)) {
			buf_add_str(&line, gap);
			show_field(&line, record, second);
		}
		buf_add_str(&line, "  ");
		json_object_del(record, first);
		json_object_del(record, second);
	}
	show_details(&line, record);
	print_trimmed(&line);
}

static void print_http(struct detail *self, json_t *record)
{
	json_auto_t *summary = json_copy(record);

	json_object_del(summary, "request_body");
	json_object_del(summary, "response_body");
	print_event(self, summary, "method", " ", "url");
	print_whole_text(self, "request", record, "request_body");
	print_whole_text(self, "response", record, "response_body");
}

static void print_connect(struct detail *self, json_t *record)
{
	print_event(self, record, "host", ":", "port");
}

static void print_other(struct detail *self, json_t *record)
{
	print_event(self, record, NULL, NULL, NULL);
}

static void keep_exec(struct detail *self, json_t *record)
{
	tree_add_exec(&self->tree, record);
}

static void keep_exit(struct detail *self, json_t *record)
{
	tree_add_exit(&self->tree, record);
}

static const struct event {
	const char *name;
	void (*show)(struct detail *self, json_t *record);
} events[] = {
	{ "start", print_start }, { "refuse", print_refuse }, { "end", print_end },
	{ "exec", keep_exec },    { "exit", keep_exit },      { "http", print_http },
	{ "input", print_input }, { "output", print_output }, { "connect", print_connect },
	{ NULL, print_other },
};

bool detail_add(struct detail *self, const struct entry *entry)
{
	uint64_t key = entry_command_key(entry);
	const struct event *event = events;

	if (self->has_begun && key != self->key) {
		self->others++;
		return true;
	}

	json_auto_t *record = entry_parse(entry);
	auto_buf struct buf line = { 0 };

	if (!record)
		return false;
	if (!self->has_begun) {
		show_origin(&line, entry);
		print_trimmed(&line);
	}
	self->has_begun = true;
	self->key = key;
	while (event->name && !streq(event->name, entry->event))
		event++;
	event->show(self, record);
	return true;
}

void detail_finish(struct detail *self)
{
	end_line(self);
	tree_flush(&self->tree, stdout);
}
