#include "mounter/monitor_client.h"

#include "base/clock.h"

struct channel monitor;

int monitor_ask(enum mounter_message type, const struct buf *body, int fd)
{
	struct message answer;

	TRY(channel_send(&monitor, type, body, &(struct fd_list){ { fd }, fd >= 0 }));
	TRY(channel_wait(&monitor, NO_DEADLINE, &answer));

	struct reader in = message_reader(&answer);

	TRY(-(int)reader_u32(&in));
	return answer.fd_count > 0 ? channel_take_fds(&monitor, &answer).fds[0] : 0;
}
