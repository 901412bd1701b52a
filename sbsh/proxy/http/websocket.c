#include "proxy/http/websocket.h"

/* The first byte of a frame. */
#define FINAL 0x80
#define RESERVED 0x70
#define OPCODE 0x0f
#define CONTROL 0x08
/* The second. */
#define KEYED 0x80
#define SIZE 0x7f
#define SIZE_IN_2_BYTES 126
#define SIZE_IN_8_BYTES 127

#define KEY_BYTES 4

static size_t size_bytes(unsigned code)
{
	return code == SIZE_IN_8_BYTES ? 8 : code == SIZE_IN_2_BYTES ? 2 : 0;
}

static bool head_is_whole(const struct websocket *socket)
{
	unsigned second = socket->head[1];

	return socket->head_len == 2 + size_bytes(second & SIZE) + (second & KEYED ? KEY_BYTES : 0);
}

static uint64_t payload_size(const unsigned char *head)
{
	size_t count = size_bytes(head[1] & SIZE);
	uint64_t size = count ? 0 : head[1] & SIZE;

	for (size_t i = 0; i < count; i++)
		size = size << 8 | head[2 + i];
	return size;
}

static void add_frame(struct buf *frames, unsigned first, struct bytes payload)
{
	size_t code = payload.len > UINT16_MAX         ? SIZE_IN_8_BYTES
	              : payload.len >= SIZE_IN_2_BYTES ? SIZE_IN_2_BYTES
	                                               : payload.len;

	buf_add_char(frames, (char)first);
	buf_add_char(frames, (char)code);
	for (size_t left = size_bytes((unsigned)code); left > 0; left--)
		buf_add_char(frames, (char)((uint64_t)payload.len >> (left - 1) * 8));
	buf_add(frames, payload.data, payload.len);
}

/* Returns the part of the payload that was passed on. */
static struct bytes pass_masked(struct websocket *socket, const struct mask *mask,
                                struct bytes piece, struct buf *frames)
{
	unsigned first = socket->head[0];
	bool starts = socket->done == 0;
	bool ends = (first & FINAL) && socket->done + piece.len == socket->size;
	struct mask_stream *stream = first & CONTROL ? &socket->control : &socket->message;
	struct bytes shown = mask_stream_feed(stream, mask, piece.data, piece.len, ends);

	/* Bytes of a fragment may have to wait for the next, so fragments are cut anew. */
	if (!(first & FINAL) || !(first & OPCODE)) {
		add_frame(frames, (ends ? FINAL : 0) | (starts ? first & OPCODE : 0), shown);
		return shown;
	}
	if (starts)
		buf_add(frames, socket->head, socket->head_len);
	buf_add(frames, shown.data, shown.len);
	return shown;
}

static void add_payload(const struct websocket *socket, struct bytes piece, struct buf *payload)
{
	size_t start = payload->len;

	buf_add(payload, piece.data, piece.len);
	if (!(socket->head[1] & KEYED))
		return;

	const unsigned char *key = socket->head + socket->head_len - KEY_BYTES;

	for (size_t i = 0; i < piece.len; i++)
		((unsigned char *)payload->data)[start + i] ^= key[(socket->done + i) % KEY_BYTES];
}

static void take_piece(struct websocket *socket, const struct mask *mask, struct bytes piece,
                       struct buf *frames, struct buf *payload)
{
	struct bytes shown = mask ? pass_masked(socket, mask, piece, frames) : piece;
	bool is_data = !(socket->head[0] & CONTROL);

	if (is_data)
		add_payload(socket, shown, payload);
	socket->done += piece.len;
	if (socket->done < socket->size)
		return;
	if (is_data)
		socket->in_message = !(socket->head[0] & FINAL);
	if (is_data && !socket->in_message)
		buf_add_char(payload, '\n');
	socket->head_len = 0;
	socket->done = 0;
}

/* Bytes that wait for the next fragment must not end up in a frame of another message. */
static bool can_be_searched(const struct websocket *socket)
{
	unsigned first = socket->head[0];

	if ((first & RESERVED) || (socket->head[1] & KEYED))
		return false;
	return first & CONTROL ? first & FINAL : socket->in_message == !(first & OPCODE);
}

bool websocket_relay(struct websocket *socket, const struct mask *mask, struct bytes in,
                     struct buf *frames, struct buf *payload)
{
	if (!mask)
		buf_add(frames, in.data, in.len);
	for (size_t at = 0; at < in.len;) {
		while (at < in.len && !head_is_whole(socket))
			socket->head[socket->head_len++] = (unsigned char)in.data[at++];
		if (!head_is_whole(socket))
			break;
		if (mask && !can_be_searched(socket))
			return false;
		socket->size = payload_size(socket->head);

		uint64_t left = socket->size - socket->done;
		size_t len = left < in.len - at ? (size_t)left : in.len - at;

		if (len > 0 || left == 0)
			take_piece(socket, mask, (struct bytes){ in.data + at, len }, frames,
			           payload);
		at += len;
	}
	return true;
}

void websocket_free(struct websocket *socket)
{
	mask_stream_free(&socket->message);
	mask_stream_free(&socket->control);
}
