/* Allocation that ends the process with status 125 when memory runs out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
/* Declares item, and points it at each of the items in turn. An empty list may be NULL. */
#define FOR_EACH(item, items, count) \
	for (typeof(*(items)) *(item) = (items); (item) && (item) < (items) + (count); (item)++)

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

_Noreturn void out_of_memory(void);

/* Whether an error tells of the host's want of memory or descriptors, and not of what was asked. */
bool is_shortage(int errnum);
/* Ends the process on such an error. For where any other is taken to mean that nothing is there. */
void die_if_short(int errnum);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t max);
NEVER_NULL PRINTF(1, 2) char *xasprintf(const char *format, ...);
/* NULL if the path leads nowhere. */
char *xrealpath(const char *path);

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Frees the variable at the end of its scope, unless take_ptr() has handed it on. */
#define auto_free __attribute__((cleanup(free_pointer)))

#define take_ptr(pointer) \
	({ \
		__typeof__(*(pointer)) taken = *(pointer); \
		*(pointer) = NULL; \
		taken; \
	})
