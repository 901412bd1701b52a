#include "ctl/report/timeline.h"

#include "base/text.h"

/* A request with longer bodies is kept without them, to leave room for the others. */
#define CALL_BYTES_MAX (16UL << 10)

static enum timeline_part part_of(const char *event)
{
	if (streq(event, "exec") || streq(event, "exit"))
		return PART_PROGRAMS;
	if (streq(event, "output") || streq(event, "input"))
		return PART_STREAMS;
	if (streq(event, "http") || streq(event, "connect") || streq(event, "sign"))
		return PART_CALLS;
	return PART_FRAME;
}

static void drop_oldest(struct timeline *self)
{
	struct timeline_row *row = &self->rows[self->first++ % TIMELINE_ROWS_MAX];

	for (size_t i = 0; i < PART_COUNT; i++) {
		self->bytes -= row->parts[i].len;
		buf_free(&row->parts[i]);
	}
	free(row->host);
	*row = (struct timeline_row){ 0 };
}

static uint64_t add_row(struct timeline *self, const struct entry *entry)
{
	if (self->end - self->first == TIMELINE_ROWS_MAX)
		drop_oldest(self);
	if (entry->from_syslog)
		self->rows[self->end % TIMELINE_ROWS_MAX].host = xstrdup(entry->host);
	return self->end++;
}

/* NULL if the row has been dropped. */
static struct timeline_row *find_row(struct timeline *self, const struct entry *entry,
                                     enum timeline_part part)
{
	int slot = open_commands_find(&self->open, entry);
	uint64_t number = slot >= 0 ? self->open_rows[slot] : add_row(self, entry);

	if (slot < 0 && (part != PART_FRAME || streq(entry->event, "start")))
		self->open_rows[open_commands_add(&self->open, entry)] = number;
	if (slot >= 0 && streq(entry->event, "end"))
		open_commands_remove(&self->open, slot);
	return number >= self->first ? &self->rows[number % TIMELINE_ROWS_MAX] : NULL;
}

void timeline_add(struct timeline *self, const struct entry *entry)
{
	enum timeline_part part = part_of(entry->event);
	struct timeline_row *row = find_row(self, entry, part);

	if (!row)
		return;

	struct buf *records = &row->parts[part];
	size_t before = records->len;
	size_t len = entry->text.len > CALL_BYTES_MAX ? entry_len_without_bodies(entry)
	                                              : entry->text.len;

	row->has_refusal = row->has_refusal || entry_is_refusal(entry);
	if (before >= TIMELINE_PART_BYTES && !streq(entry->event, "end")) {
		row->is_cut[part] = true;
		return;
	}
	buf_add(records, entry->text.data, len);
	buf_add_str(records,
	            len < entry->text.len ? ",\"bodies\":\"too long for this page\"}\n" : "\n");
	self->bytes += records->len - before;
	while (self->bytes > TIMELINE_BYTES_MAX)
		drop_oldest(self);
}

void timeline_free(struct timeline *self)
{
	while (self->first < self->end)
		drop_oldest(self);
}

bool timeline_next_entry(const struct buf *part, size_t *at, struct entry *ret_entry)
{
	if (*at >= part->len)
		return false;

	const char *line = part->data + *at;
	size_t len = (size_t)((const char *)rawmemchr(line, '\n') - line);

	*ret_entry = (struct entry){ 0 };
	entry_read(ret_entry, (struct bytes){ line, len });
	*at += len + 1;
	return true;
}
