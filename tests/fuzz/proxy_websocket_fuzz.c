/*
 * Any bytes as WebSocket frames. The messages do not depend on how the stream is cut, what is
 * passed on holds the messages that were recorded, and a masked message holds no secret.
 */
#include <string.h>

#include "fuzz.h"
#include "proxy/http/websocket.h"

#define SECRET "s3cr"

static struct mask secrets;

static bool relay(const struct mask *mask, struct bytes in, bool in_pieces, struct buf *frames,
                  struct buf *payload)
{
	struct websocket socket = { 0 };
	bool passed = in_pieces || websocket_relay(&socket, mask, in, frames, payload);

	while (in_pieces && passed && in.len > 0)
		passed = websocket_relay(&socket, mask, fuzz_take_piece(&in), frames, payload);
	websocket_free(&socket);
	return passed;
}

static void check_unmasked(struct bytes input)
{
	struct buf frames[2] = { 0 };
	struct buf payloads[2] = { 0 };

	for (int in_pieces = 0; in_pieces < 2; in_pieces++) {
		require(relay(NULL, input, in_pieces, &frames[in_pieces], &payloads[in_pieces]));
		require(bytes_equal(input, buf_bytes(&frames[in_pieces])));
		buf_free(&frames[in_pieces]);
	}
	require(buf_equal(&payloads[0], &payloads[1]));
	buf_free(&payloads[0]);
	buf_free(&payloads[1]);
}

static void check_masked(struct bytes input, bool in_pieces)
{
	auto_buf struct buf frames = { 0 };
	auto_buf struct buf recorded = { 0 };
	auto_buf struct buf unused = { 0 };
	auto_buf struct buf received = { 0 };

	(void)relay(&secrets, input, in_pieces, &frames, &recorded);
	require(relay(NULL, buf_bytes(&frames), false, &unused, &received));
	require(!memmem(buf_str(&received), received.len, SECRET, strlen(SECRET)));
	require(buf_equal(&received, &recorded));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	if (secrets.count == 0)
		require(mask_add(&secrets, SECRET, "XXXX") == 0);
	check_unmasked(input);
	check_masked(input, false);
	check_masked(input, true);
	return 0;
}
