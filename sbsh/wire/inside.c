#include "wire/inside.h"

#include <sys/param.h>

#include "base/error.h"

#define PIECE_BYTES (256UL * 1024)

int inside_answer(int fd, int status, const struct buf *out, const struct buf *notes)
{
	struct channel channel = channel_of(fd);
	auto_buf struct buf end = { 0 };

	for (size_t at = 0; out && at < out->len; at += PIECE_BYTES) {
		const struct buf piece = { out->data + at, MIN(PIECE_BYTES, out->len - at), 0 };

		TRY(channel_send(&channel, INSIDE_OUTPUT, &piece, NULL));
	}
	pack_u32(&end, (uint32_t)status);
	pack_str(&end, notes ? buf_str(notes) : "");
	return channel_send(&channel, INSIDE_END, &end, NULL);
}
