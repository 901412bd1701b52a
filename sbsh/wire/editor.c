#include "wire/editor.h"

#include <errno.h>

int editor_message_send(struct channel *channel, enum editor_message type, const char *data,
                        size_t len)
{
	auto_buf struct buf out = { 0 };

	pack_bytes(&out, data, len);
	return channel_send(channel, type, &out, NULL);
}

int editor_message_wait(struct channel *channel, uint64_t deadline, struct bytes *ret_body)
{
	struct message message;
	int result = channel_wait(channel, deadline, &message);

	if (result < 0)
		return result;

	struct reader in = message_reader(&message);

	*ret_body = reader_bytes(&in);
	return reader_finish(&in) && message.type >= EDITOR_READY && message.type <= EDITOR_END
	               ? (int)message.type
	               : -EBADMSG;
}
