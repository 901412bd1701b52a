#include "wire/loopback.h"

int loopback_answer(struct channel *channel, int result, int fd)
{
	auto_buf struct buf body = { 0 };

	pack_u32(&body, (uint32_t)-result);
	return channel_send(channel, LOOPBACK_ANSWER, &body, &(struct fd_list){ { fd }, fd >= 0 });
}
