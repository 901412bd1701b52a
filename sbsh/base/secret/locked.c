#include "base/secret/locked.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

union header {
	size_t size;
	max_align_t alignment;
};

void *locked_alloc(size_t size)
{
	size += sizeof(union header);

	union header *header =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (header == MAP_FAILED)
		return NULL;
	if (mlock(header, size) < 0 || madvise(header, size, MADV_DONTDUMP) < 0 ||
	    madvise(header, size, MADV_WIPEONFORK) < 0) {
		int saved = errno;

		munmap(header, size);
		errno = saved;
		return NULL;
	}
	header->size = size;
	return header + 1;
}

char *locked_copy(const char *text, size_t len)
{
	char *copy = locked_alloc(len + 1);

	return copy ? memcpy(copy, text, len) : NULL;
}

void locked_free(void *memory)
{
	if (!memory)
		return;

	union header *header = (union header *)memory - 1;
	size_t size = header->size;

	explicit_bzero(header, size);
	munmap(header, size);
}

char *buf_reserve_wiping(struct buf *buf, size_t len)
{
	if (buf->data && buf->len + len >= buf->capacity) {
		struct buf larger = { 0 };

		memcpy(buf_reserve(&larger, buf->len * 2 + len), buf->data, buf->len);
		buf_resize(&larger, buf->len);
		buf_wipe(buf);
		*buf = larger;
	}
	return buf_reserve(buf, len);
}

void buf_add_wiping(struct buf *buf, const void *bytes, size_t len)
{
	char *end = buf_reserve_wiping(buf, len);

	if (len)
		memcpy(end, bytes, len);
	buf_resize(buf, buf->len + len);
}

void *realloc_wiping(void *memory, size_t size)
{
	size_t old_size = malloc_usable_size(memory);
	void *moved = xmalloc(size);

	if (memory)
		memcpy(moved, memory, old_size < size ? old_size : size);
	free_wiping(memory);
	return moved;
}

void free_wiping(void *memory)
{
	if (memory)
		explicit_bzero(memory, malloc_usable_size(memory));
	free(memory);
}

void buf_wipe(struct buf *buf)
{
	if (buf->data)
		explicit_bzero(buf->data, buf->capacity);
	buf_free(buf);
}
