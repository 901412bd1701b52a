/* A growing list of strings that it owns. A zeroed struct strv is empty. */
#pragma once

#include <stdbool.h>

#include "base/alloc.h"

struct strv {
	char **items; /* Once set, a NULL follows the last item. */
	size_t len;
	size_t capacity;
};

void strv_add(struct strv *list, const char *text);
void strv_add_all(struct strv *list, const struct strv *more);
/* Like strv_add(), but takes over an allocated string. */
void strv_push(struct strv *list, char *text);
bool strv_contains(const struct strv *list, const char *text);
bool strv_equal(const struct strv *one, const struct strv *other);
void strv_sort_unique(struct strv *list);
/* For a list that strv_sort_unique() has sorted. NULL if the text is not there. */
char **strv_find_sorted(const struct strv *list, const char *text);
void strv_free(struct strv *list);

#define auto_strv __attribute__((cleanup(strv_free)))
