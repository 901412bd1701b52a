#include "base/encoding/ssh_wire.h"

#include <arpa/inet.h>
#include <string.h>

uint8_t ssh_read_u8(struct reader *in)
{
	return (uint8_t)reader_raw(in, 1).data[0];
}

uint32_t ssh_read_u32(struct reader *in)
{
	return ntohl(reader_u32(in));
}

struct bytes ssh_read_string(struct reader *in)
{
	return reader_raw(in, ssh_read_u32(in));
}

static void ssh_add_u32(struct buf *out, uint32_t value)
{
	pack_u32(out, htonl(value));
}

void ssh_add_string(struct buf *out, const void *data, size_t len)
{
	ssh_add_u32(out, (uint32_t)len);
	buf_add(out, data, len);
}

bool bytes_are(struct bytes bytes, const char *text)
{
	return bytes_equal(bytes, (struct bytes){ text, strlen(text) });
}
