/* Lists of strings as sets. They are apart from strv.c, since root's program has no use for them.
 */
#include <string.h>

#include "base/strv.h"

void strv_add_all(struct strv *list, const struct strv *more)
{
	for (size_t i = 0; i < more->len; i++)
		strv_add(list, more->items[i]);
}

bool strv_contains(const struct strv *list, const char *text)
{
	for (size_t i = 0; i < list->len; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort_unique(struct strv *list)
{
	size_t kept = 1;

	if (list->len < 2)
		return;
	qsort(list->items, list->len, sizeof(*list->items), compare_items);
	for (size_t i = 1; i < list->len; i++) {
		if (strcmp(list->items[i], list->items[kept - 1]) == 0)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->items[kept] = NULL;
	list->len = kept;
}

bool strv_equal(const struct strv *one, const struct strv *other)
{
	for (size_t i = 0; i < one->len && i < other->len; i++)
		if (strcmp(one->items[i], other->items[i]) != 0)
			return false;
	return one->len == other->len;
}

char **strv_find_sorted(const struct strv *list, const char *text)
{
	return list->len ? bsearch(&text, list->items, list->len, sizeof(text), compare_items)
	                 : NULL;
}
