#include "audit/chain.h"

#include <errno.h>
#include <inttypes.h>
#include <sha2.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "audit/record.h"
#include "base/fd.h"
#include "base/text.h"

/* Three numbers of fixed width and the hash, so that each head overwrites the last one whole. */
#define NUMBER_WIDTH 21UL
#define HEAD_BYTES (3 * NUMBER_WIDTH + CHAIN_HASH_SIZE)

void chain_hash(const char *line, size_t len, char ret_hash[CHAIN_HASH_SIZE])
{
	SHA256Data((const uint8_t *)line, len, ret_hash);
}

void chain_id(const char *state_dir, uid_t owner, char ret_id[CHAIN_ID_SIZE])
{
	struct utsname system = { 0 };
	char hash[CHAIN_HASH_SIZE];

	uname(&system);

	auto_free char *text = xasprintf("%s %u %s", system.nodename, owner, state_dir);

	chain_hash(text, strlen(text), hash);
	snprintf(ret_id, CHAIN_ID_SIZE, "%.*s", CHAIN_ID_SIZE - 1, hash);
}

bool chain_head_read(int fd, struct chain_head *ret_head)
{
	char text[HEAD_BYTES + 1] = "";
	const char *hash = text + 3 * NUMBER_WIDTH;

	*ret_head = (struct chain_head){ .hash = CHAIN_FIRST_PREV };
	if (pread(fd, text, HEAD_BYTES, 0) != HEAD_BYTES ||
	    strspn(hash, "0123456789abcdef") != CHAIN_HASH_SIZE - 1)
		return false;
	ret_head->seq = strtoull(text, NULL, 10);
	ret_head->inode = strtoull(text + NUMBER_WIDTH, NULL, 10);
	ret_head->size = strtoull(text + 2 * NUMBER_WIDTH, NULL, 10);
	memcpy(ret_head->hash, hash, CHAIN_HASH_SIZE - 1);
	return true;
}

int chain_head_write(int fd, const struct chain_head *head)
{
	char text[HEAD_BYTES + 1];

	snprintf(text, sizeof(text), "%020" PRIu64 " %020" PRIu64 " %020" PRIu64 " %s\n", head->seq,
	         head->inode, head->size, head->hash);
	return fd_write_at(fd, text, HEAD_BYTES, 0);
}

/* Reads the line that ends at offset end. */
static int read_line_before(int fd, uint64_t end, struct buf *line)
{
	for (uint64_t window = 4096;; window *= 4) {
		size_t len = window < end ? window : end;

		buf_resize(line, 0);
		if (pread(fd, buf_reserve(line, len), len, (off_t)(end - len)) != (ssize_t)len)
			return -EIO;
		buf_resize(line, len);

		const char *newline = memrchr(line->data, '\n', len);

		if (newline)
			buf_drop_front(line, (size_t)(newline + 1 - line->data));
		if (newline || len == end)
			return 0;
	}
}

/* Sets head->seq from the line that ends at offset end. Returns 1 if that is no record. */
static int take_seq(struct chain_head *head, int fd, uint64_t end, struct buf *line)
{
	int result = read_line_before(fd, end, line);

	if (result < 0)
		return result;

	json_auto_t *record = record_parse(line->data, line->len);

	if (record)
		head->seq = record_seq(record);
	return !record;
}

int chain_head_recover(struct chain_head *head, int log_fd, uint64_t size)
{
	auto_buf struct buf line = { 0 };
	char last;

	if (pread(log_fd, &last, 1, (off_t)size - 1) != 1)
		return -EIO;

	uint64_t end = size - (last == '\n');
	int torn = take_seq(head, log_fd, end, &line);

	if (torn < 0)
		return torn;
	chain_hash(line.data, line.len, head->hash);
	if (torn && end > line.len && take_seq(head, log_fd, end - line.len - 1, &line) < 0)
		return -EIO;
	return torn;
}
