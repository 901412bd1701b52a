/* What a supervisor asks of a keeper. */
#pragma once

#include "container/layer/layer.h"
#include "wire/channel.h"

/* The part that can change under the same overlays. */
struct allowance {
	uint64_t keep_for_ms;
	uint64_t account_bytes; /* For all of its sessions together; 0 for no limit. */
};

struct terms {
	struct allowance allowance;
	struct layer_spec layer;
	/* The rest borrow from the message, and only terms_unpack() sets them. */
	struct bytes whole; /* Overlays last as long as this is the same. */
	struct bytes shown; /* Its end, in which even a busy session takes no difference. */
};

void terms_pack(const struct terms *terms, const struct buf *witness, struct buf *out);
/* Call terms_free() whatever the result. */
bool terms_unpack(const struct message *message, struct terms *terms);
void terms_free(struct terms *terms);

#define auto_terms __attribute__((cleanup(terms_free)))
