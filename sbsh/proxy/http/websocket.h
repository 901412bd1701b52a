/* One direction of a WebSocket (RFC 6455). A zeroed struct websocket is at the start of a frame. */
#pragma once

#include "base/secret/mask.h"

#define WEBSOCKET_HEAD_MAX 14

struct websocket {
	unsigned char head[WEBSOCKET_HEAD_MAX];
	size_t head_len;
	uint64_t size; /* Of the frame's payload. */
	uint64_t done;
	bool in_message; /* A fragment has come, and not yet the last. */
	struct mask_stream message;
	struct mask_stream control;
};

/*
 * Appends to frames what is to be passed on, and to payload the text of the messages, with a
 * newline after each. Without a mask the frames are the bytes that came. With one, its secrets are
 * taken out even where they lie across frames, and frames that cannot be searched give false.
 */
bool websocket_relay(struct websocket *socket, const struct mask *mask, struct bytes in,
                     struct buf *frames, struct buf *payload);
void websocket_free(struct websocket *socket);
