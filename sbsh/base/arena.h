/* Many small allocations with one lifetime. A zeroed struct arena is ready for use. */
#pragma once

#include "base/alloc.h"

struct arena {
	struct arena_block *blocks;
	char *next;
	size_t left;
};

/* Zeroed, aligned for any type, and valid until arena_free(). */
NEVER_NULL void *arena_alloc(struct arena *arena, size_t size);
/* Copies exactly len bytes and adds a NUL. */
NEVER_NULL char *arena_copy(struct arena *arena, const char *text, size_t len);
NEVER_NULL char *arena_strdup(struct arena *arena, const char *text);
void arena_free(struct arena *arena);

#define auto_arena __attribute__((cleanup(arena_free)))
