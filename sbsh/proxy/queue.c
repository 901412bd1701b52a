#include "proxy/queue.h"

#include <string.h>
#include <sys/param.h>

#define SMALL_BLOCK_BYTES 512UL
#define BLOCK_BYTES (16UL * 1024)

struct queue_block {
	struct queue_block *next;
	size_t start;
	size_t end;
	size_t size;
	char data[];
};

static void add_block(struct queue *queue, size_t size)
{
	struct queue_block *block = xmalloc(sizeof(*block) + size);

	*block = (struct queue_block){ .size = size };
	*(queue->last ? &queue->last->next : &queue->first) = block;
	queue->last = block;
}

void queue_add(struct queue *queue, struct bytes bytes)
{
	while (bytes.len > 0) {
		if (!queue->last || queue->last->end == queue->last->size)
			add_block(queue, queue->len + bytes.len <= SMALL_BLOCK_BYTES
			                         ? SMALL_BLOCK_BYTES
			                         : BLOCK_BYTES);

		struct queue_block *block = queue->last;
		size_t len = MIN(bytes.len, block->size - block->end);

		memcpy(block->data + block->end, bytes.data, len);
		block->end += len;
		queue->len += len;
		bytes = (struct bytes){ bytes.data + len, bytes.len - len };
	}
}

struct bytes queue_peek(const struct queue *queue)
{
	const struct queue_block *block = queue->first;

	return block ? (struct bytes){ block->data + block->start, block->end - block->start }
	             : (struct bytes){ "", 0 };
}

void queue_drop(struct queue *queue, size_t len)
{
	struct queue_block *block = queue->first;

	if (!block)
		return;
	queue->len -= len;
	block->start += len;
	if (block->start < block->end)
		return;
	queue->first = block->next;
	if (!queue->first)
		queue->last = NULL;
	explicit_bzero(block->data, block->end);
	free(block);
}

size_t queue_take(struct queue *queue, void *out, size_t max)
{
	size_t done = 0;

	while (done < max && queue->first) {
		struct bytes front = queue_peek(queue);
		size_t len = MIN(front.len, max - done);

		memcpy((char *)out + done, front.data, len);
		queue_drop(queue, len);
		done += len;
	}
	return done;
}

void queue_free(struct queue *queue)
{
	while (queue->first)
		queue_drop(queue, queue_peek(queue).len);
}
