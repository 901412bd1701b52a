/* Bytes that wait their turn, in blocks that are wiped once taken. A zeroed queue is empty. */
#pragma once

#include "base/pack.h"

struct queue {
	struct queue_block *first;
	struct queue_block *last;
	size_t len;
};

void queue_add(struct queue *queue, struct bytes bytes);
/* Some bytes from the front, valid until the next change; none only if it is empty. */
struct bytes queue_peek(const struct queue *queue);
/* At most as many as queue_peek() gave. */
void queue_drop(struct queue *queue, size_t len);
/* Moves up to max bytes from the front to out, and returns how many. */
size_t queue_take(struct queue *queue, void *out, size_t max);
void queue_free(struct queue *queue);
