#include "base/strv.h"

void strv_push(struct strv *list, char *text)
{
	if (list->len + 2 > list->capacity) {
		list->capacity = list->capacity * 2 + 8;
		list->items = xreallocarray(list->items, list->capacity, sizeof(*list->items));
	}
	list->items[list->len++] = text;
	list->items[list->len] = NULL;
}

void strv_add(struct strv *list, const char *text)
{
	strv_push(list, xstrdup(text));
}

void strv_free(struct strv *list)
{
	for (size_t i = 0; i < list->len; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strv){ 0 };
}
