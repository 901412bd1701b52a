#include "audit/read/parts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "audit/read/lines.h"
#include "audit/record.h"

/* What keeping a part costs besides its text. */
#define PART_OVERHEAD 160
#define NUMBER_SIZE 24

static void drop(struct parts *parts, size_t at)
{
	struct unjoined *record = &parts->waiting[at];

	json_decref(record->texts);
	parts->bytes -= record->bytes;
	memmove(record, record + 1, (--parts->count - at) * sizeof(*record));
}

static void give_up_oldest(struct parts *parts)
{
	bool was_joined = false;

	for (size_t i = 0; i < PARTS_RECORDS_MAX; i++)
		was_joined |= parts->joined_keys[i] == parts->waiting[0].key;
	parts->lost += !was_joined;
	drop(parts, 0);
}

static size_t find_or_add(struct parts *parts, uint64_t key)
{
	while (parts->bytes > LINES_BYTES_MAX)
		give_up_oldest(parts);
	for (size_t i = 0; i < parts->count; i++)
		if (parts->waiting[i].key == key)
			return i;
	if (parts->count == PARTS_RECORDS_MAX)
		give_up_oldest(parts);
	parts->waiting[parts->count] = (struct unjoined){ key, json_object(), 0 };
	return parts->count++;
}

static const char *name_of(uint64_t number, char name[NUMBER_SIZE])
{
	snprintf(name, NUMBER_SIZE, "%" PRIu64, number);
	return name;
}

bool parts_add(struct parts *parts, const struct entry *part, struct buf *out)
{
	json_auto_t *fields = entry_parse(part);
	json_t *text = json_object_get(fields, "text");
	uint64_t number = field_number(fields, "part");
	uint64_t count = field_number(fields, "parts");
	uint64_t which[] = { part->seq, count };
	char name[NUMBER_SIZE];

	if (number == 0 || number > count || !json_is_string(text)) {
		parts->lost++;
		return false;
	}

	size_t at = find_or_add(parts, entry_mix(entry_chain_key(part), which, sizeof(which)));
	struct unjoined *record = &parts->waiting[at];

	if (json_object_get(record->texts, name_of(number, name)))
		return false;
	record_set(record->texts, name, json_incref(text));
	record->bytes += json_string_length(text) + PART_OVERHEAD;
	parts->bytes += json_string_length(text) + PART_OVERHEAD;
	if (json_object_size(record->texts) < count)
		return false;
	for (number = 1; number <= count; number++)
		buf_add_str(out, field_text(record->texts, name_of(number, name)));
	parts->joined_keys[parts->joined++ % PARTS_RECORDS_MAX] = record->key;
	drop(parts, at);
	return true;
}

void parts_finish(struct parts *parts)
{
	while (parts->count > 0)
		give_up_oldest(parts);
}
