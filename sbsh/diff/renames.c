#include "diff/renames.h"

#include <string.h>

#include "diff/blob.h"

struct candidate {
	char id[BLOB_ID_SIZE];
	enum side side; /* The one that has it. */
	size_t index;
};

static bool is_only_on(const struct change *change, enum side side)
{
	return !change->modes[!side] && change->modes[side] != MODE_LINK;
}

static size_t count_only_on(const struct changes *changes, enum side side)
{
	size_t count = 0;

	for (size_t i = 0; i < changes->len; i++)
		count += is_only_on(&changes->items[i], side);
	return count;
}

static size_t list_candidates(const struct trees *trees, const struct changes *changes,
                              struct candidate *candidates)
{
	size_t count = 0;

	for (size_t i = 0; i < changes->len; i++) {
		const struct change *change = &changes->items[i];
		enum side side = change->modes[OLD] ? OLD : NEW;
		struct blob blob = { 0 };

		if (is_only_on(change, side) &&
		    blob_open(trees->fds[side], change->path, change->modes[side], &blob) == 0 &&
		    blob.bytes.len > 0) {
			candidates[count] = (struct candidate){ .side = side, .index = i };
			blob_id(&blob, true, candidates[count++].id);
		}
		blob_close(&blob);
	}
	return count;
}

static int compare_candidates(const void *a, const void *b)
{
	const struct candidate *one = a;
	const struct candidate *other = b;

	return strcmp(one->id, other->id) ?: (int)one->side - (int)other->side ?: (one->index > other->index) - (one->index < other->index);
}

const struct change **renames_find(const struct trees *trees, const struct changes *changes)
{
	const struct change **partners = xcalloc(changes->len + 1, sizeof(void *));

	if (count_only_on(changes, OLD) == 0 || count_only_on(changes, NEW) == 0)
		return partners;

	auto_free struct candidate *all = xcalloc(changes->len, sizeof(*all));
	size_t count = list_candidates(trees, changes, all);

	qsort(all, count, sizeof(*all), compare_candidates);
	/* In each run of one content, the nth deleted file pairs with the nth new one. */
	for (size_t old = 0, at = 0; at < count; at++) {
		if (strcmp(all[old].id, all[at].id) != 0)
			old = at;
		if (all[at].side != NEW || all[old].side != OLD)
			continue;
		partners[all[old].index] = &changes->items[all[at].index];
		partners[all[at].index] = &changes->items[all[old++].index];
	}
	return partners;
}
