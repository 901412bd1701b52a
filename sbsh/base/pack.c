#include "base/pack.h"

#include <string.h>

void pack_u32(struct buf *out, uint32_t value)
{
	buf_add(out, &value, sizeof(value));
}

void pack_u64(struct buf *out, uint64_t value)
{
	buf_add(out, &value, sizeof(value));
}

void pack_bytes(struct buf *out, const void *data, size_t len)
{
	pack_u32(out, (uint32_t)len);
	buf_add(out, data, len);
	buf_add_char(out, '\0');
}

void pack_str(struct buf *out, const char *text)
{
	pack_bytes(out, text, strlen(text));
}

void pack_strv(struct buf *out, const struct strv *list)
{
	pack_u32(out, (uint32_t)list->len);
	for (size_t i = 0; i < list->len; i++)
		pack_str(out, list->items[i]);
}

struct reader reader_of(const void *data, size_t len)
{
	return (struct reader){ .next = data, .left = len };
}

static const char *take(struct reader *in, size_t len)
{
	const char *taken = in->next;

	if (in->bad || len > in->left) {
		in->bad = true;
		return NULL;
	}
	in->next += len;
	in->left -= len;
	return taken;
}

static void take_number(struct reader *in, void *number, size_t size)
{
	const char *taken = take(in, size);

	if (taken)
		memcpy(number, taken, size);
}

uint32_t reader_u32(struct reader *in)
{
	uint32_t value = 0;

	take_number(in, &value, sizeof(value));
	return value;
}

uint64_t reader_u64(struct reader *in)
{
	uint64_t value = 0;

	take_number(in, &value, sizeof(value));
	return value;
}

struct bytes reader_raw(struct reader *in, size_t len)
{
	const char *data = take(in, len);

	return in->bad ? (struct bytes){ "", 0 } : (struct bytes){ data, len };
}

struct bytes reader_bytes(struct reader *in)
{
	size_t len = reader_u32(in);
	const char *data = take(in, len + 1);

	if (data && data[len] == '\0')
		return (struct bytes){ data, len };
	in->bad = true;
	return (struct bytes){ "", 0 };
}

const char *reader_str(struct reader *in)
{
	struct bytes text = reader_bytes(in);

	if (strlen(text.data) == text.len)
		return text.data;
	in->bad = true;
	return "";
}

void reader_strv(struct reader *in, struct strv *list)
{
	for (uint32_t count = reader_u32(in); count > 0 && !in->bad; count--)
		strv_add(list, reader_str(in));
}

bool reader_finish(const struct reader *in)
{
	return !in->bad && in->left == 0;
}
