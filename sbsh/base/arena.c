#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <string.h>

#define BLOCK_BYTES 8192

struct arena_block {
	alignas(max_align_t) struct arena_block *older; /* The block's bytes follow. */
};

static void add_block(struct arena *arena, size_t size)
{
	struct arena_block *block = xmalloc(sizeof(*block) + size);

	block->older = arena->blocks;
	arena->blocks = block;
	arena->next = (char *)(block + 1);
	arena->left = size;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	const size_t align = alignof(max_align_t);

	if (size > SIZE_MAX / 2)
		out_of_memory();
	size = (size + align - 1) & ~(align - 1);
	if (!arena->next || size > arena->left)
		add_block(arena, size > BLOCK_BYTES ? size : BLOCK_BYTES);

	void *memory = memset(arena->next, 0, size);

	arena->next += size;
	arena->left -= size;
	return memory;
}

char *arena_copy(struct arena *arena, const char *text, size_t len)
{
	char *copy = arena_alloc(arena, len + 1);

	return len ? memcpy(copy, text, len) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->older;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
