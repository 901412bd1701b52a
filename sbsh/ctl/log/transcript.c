#include "ctl/log/transcript.h"

#include <inttypes.h>
#include <sys/queue.h>

#include "base/text.h"
#include "ctl/log/show.h"

/* These bound the memory, however many commands never end. */
#define WAITING_MAX 4096
#define OPEN_MAX 4096

struct row {
	TAILQ_ENTRY(row) in_waiting;
	TAILQ_ENTRY(row) in_open;
	bool is_waiting; /* To be printed. */
	bool is_open;    /* Its end is still to come. */
	uint64_t key;
	uint64_t refusals; /* Within a command that ran. */
	bool is_sought;
	struct buf origin;
	struct buf result;
	struct buf duration;
	struct buf text;
};

struct transcript {
	bool is_filtered;
	bool is_sought;                  /* The entry that is being added. */
	TAILQ_HEAD(, row) waiting;       /* Oldest first. */
	TAILQ_HEAD(open_rows, row) open; /* Newest first. */
	size_t waiting_count;
	size_t open_count;
};

struct transcript *transcript_new(bool is_filtered)
{
	struct transcript *self = xcalloc(1, sizeof(*self));

	self->is_filtered = is_filtered;
	TAILQ_INIT(&self->waiting);
	TAILQ_INIT(&self->open);
	return self;
}

static void free_if_done(struct row *row)
{
	if (row->is_waiting || row->is_open)
		return;
	buf_free(&row->origin);
	buf_free(&row->result);
	buf_free(&row->duration);
	buf_free(&row->text);
	free(row);
}

static void print_row(const struct row *row)
{
	auto_buf struct buf result = { 0 };
	auto_buf struct buf line = { 0 };

	buf_add_str(&result, row->result.len ? buf_str(&row->result) : "unfinished");
	if (row->refusals > 0)
		buf_printf(&result, ", %" PRIu64 " refused", row->refusals);
	buf_printf(&line, "%s%-14s %7s  %s", buf_str(&row->origin), buf_str(&result),
	           row->duration.len ? buf_str(&row->duration) : "-", buf_str(&row->text));
	show_line(&line);
}

static void print_waiting(struct transcript *self, size_t keep_max)
{
	for (struct row *row = TAILQ_FIRST(&self->waiting), *next;
	     row && (!row->is_open || self->waiting_count > keep_max); row = next) {
		next = TAILQ_NEXT(row, in_waiting);
		if (row->is_sought)
			print_row(row);
		TAILQ_REMOVE(&self->waiting, row, in_waiting);
		self->waiting_count--;
		row->is_waiting = false;
		free_if_done(row);
	}
}

static void enqueue(struct transcript *self, struct row *row)
{
	if (row->is_waiting)
		return;
	row->is_waiting = true;
	TAILQ_INSERT_TAIL(&self->waiting, row, in_waiting);
	self->waiting_count++;
}

static void close_row(struct transcript *self, struct row *row)
{
	TAILQ_REMOVE(&self->open, row, in_open);
	self->open_count--;
	row->is_open = false;
	free_if_done(row);
}

static struct row *add_row(struct transcript *self, const struct entry *entry)
{
	struct row *row = xcalloc(1, sizeof(*row));

	row->is_sought = self->is_sought;
	show_origin(&row->origin, entry);
	enqueue(self, row);
	return row;
}

static struct row *open_row(struct transcript *self, const struct entry *entry)
{
	if (self->open_count == OPEN_MAX)
		close_row(self, TAILQ_LAST(&self->open, open_rows));

	struct row *row = add_row(self, entry);

	row->key = entry_command_key(entry);
	row->is_open = true;
	TAILQ_INSERT_HEAD(&self->open, row, in_open);
	self->open_count++;
	return row;
}

static struct row *find_or_open(struct transcript *self, const struct entry *entry)
{
	uint64_t key = entry_command_key(entry);
	struct row *row = TAILQ_FIRST(&self->open);

	while (row && row->key != key)
		row = TAILQ_NEXT(row, in_open);
	if (!row) {
		row = open_row(self, entry);
		buf_add_str(&row->text, "(started earlier)");
	}
	return row;
}

static void set_command(struct row *row, const json_t *record)
{
	auto_buf struct buf line = { 0 };

	field_decode(record, "command", json_object_get(record, "command"), &line);
	show_brief(&row->text, buf_str(&line), line.len, line.len);
}

static void set_result(struct row *row, const json_t *record, const char *why)
{
	buf_printf(&row->result, "%" PRIu64, field_number(record, "status"));
	if (*why && !streq(why, "exit")) {
		buf_add_char(&row->result, ' ');
		text_add_visible(&row->result, why, strnlen(why, ENTRY_WORD_SIZE));
	}
}

static void add_start(struct transcript *self, const struct entry *entry, const json_t *record)
{
	set_command(open_row(self, entry), record);
}

static void add_end(struct transcript *self, const struct entry *entry, const json_t *record)
{
	struct row *row = find_or_open(self, entry);

	set_result(row, record, field_text(record, "why"));
	if (json_object_get(record, "duration_ms"))
		show_duration(&row->duration, field_number(record, "duration_ms"));
	enqueue(self, row);
	close_row(self, row);
}

static void add_refuse(struct transcript *self, const struct entry *entry, const json_t *record)
{
	struct row *row = add_row(self, entry);

	set_command(row, record);
	set_result(row, record, "refused");
}

static void add_other(struct transcript *self, const struct entry *entry, const json_t *record)
{
	struct row *row = add_row(self, entry);
	auto_buf struct buf details = { 0 };

	text_add_visible(&row->result, entry->event, strlen(entry->event));
	buf_add_str(&row->result, entry_is_refusal(entry) ? " refused" : "");
	show_details(&details, record);
	show_brief(&row->text, buf_str(&details), details.len, details.len);
}

/* An event without a function is a step within a command, and counts only if it was refused. */
static const struct event {
	const char *name;
	void (*add)(struct transcript *self, const struct entry *entry, const json_t *record);
} events[] = {
	{ "input", NULL },  { "output", NULL },       { "exec", NULL },    { "exit", NULL },
	{ "http", NULL },   { "connect", NULL },      { "sign", NULL },    { "start", add_start },
	{ "end", add_end }, { "refuse", add_refuse }, { NULL, add_other },
};

static void add_step(struct transcript *self, const struct entry *entry)
{
	bool is_refusal = entry_is_refusal(entry);

	if (!is_refusal && !(self->is_sought && self->is_filtered))
		return;

	struct row *row = find_or_open(self, entry);

	if ((self->is_sought && !row->is_sought) || (is_refusal && row->refusals == 0))
		enqueue(self, row);
	row->refusals += is_refusal;
	row->is_sought |= self->is_sought;
}

bool transcript_add(struct transcript *self, const struct entry *entry, bool is_sought)
{
	const struct event *event = events;

	self->is_sought = is_sought;
	while (event->name && !streq(event->name, entry->event))
		event++;
	if (event->add) {
		json_auto_t *record = entry_parse(entry);

		if (!record)
			return false;
		event->add(self, entry, record);
	} else {
		add_step(self, entry);
	}
	print_waiting(self, WAITING_MAX);
	return true;
}

void transcript_flush(struct transcript *self)
{
	print_waiting(self, 0);
}

void transcript_free(struct transcript *self)
{
	transcript_flush(self);
	for (struct row *row = TAILQ_FIRST(&self->open), *next; row; row = next) {
		next = TAILQ_NEXT(row, in_open);
		close_row(self, row);
	}
	free(self);
}
