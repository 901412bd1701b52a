/* Allocation that ends the process with status 125 when memory runs out. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

_Noreturn void out_of_memory(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t max);
NEVER_NULL PRINTF(1, 2) char *xasprintf(const char *format, ...);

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
