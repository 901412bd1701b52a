#include "ctl/report/tally.h"

#include "base/text.h"

size_t tally_len(const struct tally *tally)
{
	return json_object_size(tally->counts);
}

static int compare_items(const void *left, const void *right)
{
	const struct tally_item *a = left;
	const struct tally_item *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	return strcmp(a->text, b->text);
}

struct tally_item *tally_sorted(const struct tally *tally)
{
	struct tally_item *items = xcalloc(tally_len(tally) + 1, sizeof(*items));
	size_t len = 0;
	const char *text;
	json_t *count;

	json_object_foreach(tally->counts, text, count)
		items[len++] = (struct tally_item){ text, (uint64_t)json_integer_value(count) };
	qsort(items, len, sizeof(*items), compare_items);
	return items;
}

static void forget_rare(struct tally *tally)
{
	auto_free struct tally_item *items = tally_sorted(tally);

	for (size_t i = TALLY_TEXTS_MAX / 2; i < TALLY_TEXTS_MAX; i++)
		json_object_del(tally->counts, items[i].text);
	tally->is_truncated = true;
}

void tally_add(struct tally *tally, const char *text, size_t len)
{
	auto_buf struct buf key = { 0 };
	bool is_long = len > TALLY_TEXT_BYTES;

	text_add_visible(&key, text, is_long ? text_whole_chars(text, TALLY_TEXT_BYTES) : len);
	buf_add_str(&key, is_long ? "..." : "");
	tally->counts = tally->counts ?: json_object();
	tally->total++;

	json_t *count = json_object_get(tally->counts, buf_str(&key));

	if (count) {
		json_integer_set(count, json_integer_value(count) + 1);
		return;
	}
	if (tally_len(tally) == TALLY_TEXTS_MAX)
		forget_rare(tally);
	if (json_object_set_new_nocheck(tally->counts, buf_str(&key), json_integer(1)) < 0)
		out_of_memory();
}

void tally_free(struct tally *tally)
{
	json_decref(tally->counts);
	*tally = (struct tally){ 0 };
}
