#include "diff/lines.h"

#include <string.h>

/* A search gives up on the best split after this many edits, and takes its furthest point. */
#define EDITS_MAX 256
#define UNREACHED (-1)

/* Lines a[0..n) against b[0..m). */
struct box {
	struct line *a, *b;
	long n, m;
};

struct point {
	long x, y;
};

/* For each diagonal x - y, the greatest x that a search from one corner has reached. */
struct search {
	long reach[2 * EDITS_MAX + 3];
	bool backward;
	struct point best;
};

static uint64_t hash_of(struct bytes text)
{
	uint64_t hash = 0xcbf29ce484222325U; /* FNV-1a */

	for (size_t i = 0; i < text.len; i++)
		hash = (hash ^ (unsigned char)text.data[i]) * 0x100000001b3U;
	return hash;
}

static struct lines split(struct bytes text)
{
	struct lines lines = { 0 };
	size_t most = 1;

	for (size_t i = 0; i < text.len; i++)
		most += text.data[i] == '\n';
	lines.items = xcalloc(most, sizeof(*lines.items));
	for (size_t at = 0; at < text.len;) {
		const char *start = text.data + at;
		const char *newline = memchr(start, '\n', text.len - at);
		struct bytes line = { start,
			              newline ? (size_t)(newline - start) + 1 : text.len - at };

		lines.items[lines.len++] = (struct line){ .text = line, .hash = hash_of(line) };
		at += line.len;
	}
	return lines;
}

static bool is_same(const struct line *a, const struct line *b)
{
	return a->hash == b->hash && a->text.len == b->text.len &&
	       (a->text.len == 0 || memcmp(a->text.data, b->text.data, a->text.len) == 0);
}

static bool matches_at(const struct box *box, bool backward, long x, long y)
{
	if (x >= box->n || y >= box->m)
		return false;
	return backward ? is_same(&box->a[box->n - 1 - x], &box->b[box->m - 1 - y])
	                : is_same(&box->a[x], &box->b[y]);
}

static long *reach(struct search *search, long diagonal)
{
	return &search->reach[diagonal + EDITS_MAX + 1];
}

/* Makes one more edit that ends on this diagonal, and follows the lines that match from there. */
static long extend(const struct box *box, struct search *search, long diagonal)
{
	long down = *reach(search, diagonal + 1);
	long left = *reach(search, diagonal - 1);
	long x = down - diagonal <= box->m ? down : UNREACHED;

	if (left != UNREACHED && left < box->n && left >= x)
		x = left + 1;
	while (x != UNREACHED && matches_at(box, search->backward, x, x - diagonal))
		x++;
	if (x != UNREACHED && 2 * x - diagonal > search->best.x + search->best.y)
		search->best = (struct point){ x, x - diagonal };
	return *reach(search, diagonal) = x;
}

/* Returns whether this round of the search has met the other one, and if so where. */
static bool advance(const struct box *box, struct search *search, struct search *other, long edits,
                    struct point *ret_point)
{
	for (long diagonal = -edits; diagonal <= edits; diagonal += 2) {
		long x = extend(box, search, diagonal);
		long facing = box->n - box->m - diagonal;

		if (x == UNREACHED || labs(facing) > EDITS_MAX ||
		    *reach(other, facing) == UNREACHED || x + *reach(other, facing) < box->n)
			continue;
		*ret_point = search->backward ? (struct point){ box->n - x, box->m - x + diagonal }
		                              : (struct point){ x, x - diagonal };
		return true;
	}
	return false;
}

/* The box's first lines differ, as do its last, so the point is at neither of those corners. */
static struct point find_split(const struct box *box)
{
	struct search forward = { .backward = false };
	struct search backward = { .backward = true };
	struct point point;

	for (size_t i = 0; i < ARRAY_LEN(forward.reach); i++)
		forward.reach[i] = backward.reach[i] = UNREACHED;
	*reach(&forward, 0) = *reach(&backward, 0) = 0;
	for (long edits = 1; edits <= EDITS_MAX; edits++)
		if (advance(box, &forward, &backward, edits, &point) ||
		    advance(box, &backward, &forward, edits, &point))
			return point;
	return forward.best;
}

static void trim(struct box *box)
{
	while (matches_at(box, false, 0, 0))
		*box = (struct box){ box->a + 1, box->b + 1, box->n - 1, box->m - 1 };
	while (matches_at(box, true, 0, 0))
		*box = (struct box){ box->a, box->b, box->n - 1, box->m - 1 };
}

/* The first part of a split has few edits, so only the second could make the recursion deep. */
static void compare(struct box box)
{
	for (trim(&box); box.n > 0 && box.m > 0; trim(&box)) {
		struct point at = find_split(&box);

		compare((struct box){ box.a, box.b, at.x, at.y });
		box = (struct box){ box.a + at.x, box.b + at.y, box.n - at.x, box.m - at.y };
	}
	for (long i = 0; i < box.n; i++)
		box.a[i].changed = true;
	for (long i = 0; i < box.m; i++)
		box.b[i].changed = true;
}

void lines_compare(const struct bytes texts[SIDE_COUNT], struct lines ret_lines[SIDE_COUNT])
{
	struct lines *old = &ret_lines[OLD];
	struct lines *new = &ret_lines[NEW];

	*old = split(texts[OLD]);
	*new = split(texts[NEW]);
	compare((struct box){ old->items, new->items, old->len, new->len });
	for (enum side side = OLD; side < SIDE_COUNT; side++)
		for (long i = 0; i < ret_lines[side].len; i++)
			ret_lines[side].changed += ret_lines[side].items[i].changed;
}
