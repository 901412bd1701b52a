#include "git/reftable.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "git/credentials.h"

#define MAGIC "REFT"
#define HEADER_BYTES_V1 24
#define HEADER_BYTES_V2 28
#define BLOCK_HEADER_BYTES 4
#define LOG_BLOCK 'g'
#define INDEX_BLOCK 'i'
#define INFLATED_BYTES_MAX (256UL << 20)

/* What follows the copy of the header at a table's end. The numbers are big-endian. */
struct __attribute__((packed)) footer {
	uint64_t ref_index, objects, object_index, logs, log_index;
	uint32_t crc;
};

/* Moves past one block of reflogs, and appends what it holds. */
static bool inflate_block(struct bytes *rest, struct buf *out)
{
	if (rest->len < BLOCK_HEADER_BYTES)
		return false;

	const Bytef *block = (const Bytef *)rest->data;
	uLongf size = (uLongf)block[1] << 16 | (uLongf)block[2] << 8 | block[3];
	uLong used = rest->len - BLOCK_HEADER_BYTES;
	Bytef *room = (Bytef *)buf_reserve(out, size);

	if (uncompress2(room, &size, block + BLOCK_HEADER_BYTES, &used) != Z_OK)
		return false;
	buf_resize(out, out->len + size);
	rest->data += BLOCK_HEADER_BYTES + used;
	rest->len -= BLOCK_HEADER_BYTES + used;
	return true;
}

static bool logs_are_clean(struct bytes rest)
{
	auto_buf struct buf logs = { 0 };
	auto_buf struct buf stripped = { 0 };

	while (rest.len > 0 && *rest.data == LOG_BLOCK)
		if (logs.len > INFLATED_BYTES_MAX || !inflate_block(&rest, &logs))
			return false;
	return (rest.len == 0 || *rest.data == INDEX_BLOCK) &&
	       !git_strip_urls(buf_bytes(&logs), &stripped);
}

bool git_strip_reftable(struct bytes table, struct buf *out)
{
	if (table.len <= strlen(MAGIC) || memcmp(table.data, MAGIC, strlen(MAGIC)) != 0)
		return false;

	size_t header = table.data[strlen(MAGIC)] == 1 ? HEADER_BYTES_V1 : HEADER_BYTES_V2;
	struct footer footer;

	if (table.len < 2 * header + sizeof(footer))
		return false;
	memcpy(&footer, table.data + table.len - sizeof(footer), sizeof(footer));

	size_t end = table.len - sizeof(footer) - header;
	/* A table of reflogs alone gives their position as 0. */
	uint64_t logs = table.data[header] == LOG_BLOCK ? header : be64toh(footer.logs) ?: end;

	if (logs < header || logs > end)
		logs = header;
	else if (logs_are_clean((struct bytes){ table.data + logs, end - logs }))
		return false;
	footer.logs = footer.log_index = 0;

	uLong crc = crc32(0, (const Bytef *)table.data, header);

	footer.crc = htobe32(crc32(crc, (const Bytef *)&footer, offsetof(struct footer, crc)));
	buf_add(out, table.data, logs);
	buf_add(out, table.data, header);
	buf_add(out, &footer, sizeof(footer));
	return true;
}
