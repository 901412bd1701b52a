/* Any bytes from an SFTP client that is refused. Each answer is whole, and has its request's id. */
#include "shell/sftp.h"

#include <arpa/inet.h>

#include "base/contract.h"
#include "fuzz.h"

#define ID_AT 1

static void explain(void)
{
	sftp_explain("sftp-server", STATUS_REFUSED);
}

static struct bytes take_packet(struct reader *in)
{
	size_t len = ntohl(reader_u32(in));
	struct bytes packet = { in->next, len };

	require(!in->bad && len >= ID_AT + sizeof(uint32_t) && len <= in->left);
	*in = reader_of(in->next + len, in->left - len);
	return packet;
}

static struct bytes id_of(struct bytes packet)
{
	return (struct bytes){ packet.data + ID_AT, sizeof(uint32_t) };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader requests = reader_of(data, size);
	auto_buf struct buf output = { 0 };

	fuzz_filter(explain, (struct bytes){ (const char *)data, size }, &output);

	struct reader answers = reader_of(output.data, output.len);

	for (bool is_greeting = true; answers.left > 0; is_greeting = false) {
		struct bytes request = take_packet(&requests);
		struct bytes answer = take_packet(&answers);

		require(is_greeting || bytes_equal(id_of(request), id_of(answer)));
	}
	return 0;
}
