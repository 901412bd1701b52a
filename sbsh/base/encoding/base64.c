#include "base/encoding/base64.h"

#include <resolv.h>
#include <string.h>

void base64_encode(struct buf *out, const void *data, size_t len)
{
	size_t size = (len + 2) / 3 * 4;

	b64_ntop(data, len, buf_reserve(out, size + 1), size + 1);
	buf_resize(out, out->len + size);
}

bool base64_decode(struct buf *out, const char *text)
{
	size_t room = strlen(text);
	int size = b64_pton(text, (unsigned char *)buf_reserve(out, room), room);

	buf_resize(out, out->len + (size < 0 ? 0 : (size_t)size));
	return size > 0;
}
