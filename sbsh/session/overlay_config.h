/* What a supervisor asks of a keeper. */
#pragma once

#include "container/layer/layer.h"
#include "wire/channel.h"

/* The part that can change under the same overlays. */
struct allowance {
	uint64_t keep_for_ms;
	uint64_t account_bytes; /* For all of its sessions together; 0 for no limit. */
};

struct overlay_config {
	struct allowance allowance;
	struct layer_spec layer;
	/* The rest borrow from the message, and only overlay_config_unpack() sets them. */
	struct bytes whole; /* Overlays last as long as this is the same. */
	struct bytes shown; /* Its end, in which even a busy session takes no difference. */
};

void overlay_config_pack(const struct overlay_config *overlay_config, const struct buf *fingerprint,
                         struct buf *out);
/* Call overlay_config_free() whatever the result. */
bool overlay_config_unpack(const struct message *message, struct overlay_config *overlay_config);
void overlay_config_free(struct overlay_config *overlay_config);

#define auto_overlay_config __attribute__((cleanup(overlay_config_free)))
