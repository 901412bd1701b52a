#include "diff/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sha1.h>
#include <sha2.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/fd.h"
#include "diff/changes.h"

#define TEXT_BYTES_MAX (16UL * 1024 * 1024)
#define SNIFFED_BYTES 8000 /* As in git. */
#define LINE_BYTES 52
#define FED_BYTES (1UL << 20)

static int open_link(int top_fd, const char *path, struct bytes *ret_bytes)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(top_fd, path, target, sizeof(target));

	if (len < 0)
		return -errno;
	*ret_bytes = (struct bytes){ xstrndup(target, (size_t)len), (size_t)len };
	return 0;
}

/* Mapped, since a deleted file may be larger than the command's memory. */
static int open_file(int top_fd, const char *path, struct bytes *ret_bytes)
{
	auto_close int fd = openat(top_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (st.st_size == 0)
		return 0;

	const char *data = mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return -errno;
	*ret_bytes = (struct bytes){ data, (size_t)st.st_size };
	return 0;
}

int blob_open(int top_fd, const char *path, unsigned mode, struct blob *ret_blob)
{
	*ret_blob = (struct blob){ .mode = mode };
	if (!mode)
		return 0;
	return (mode == MODE_LINK ? open_link : open_file)(top_fd, path, &ret_blob->bytes);
}

void blob_close(struct blob *blob)
{
	if (blob->mode == MODE_LINK)
		free((char *)blob->bytes.data);
	else if (blob->bytes.data)
		munmap((char *)blob->bytes.data, blob->bytes.len);
	*blob = (struct blob){ 0 };
}

bool blob_equal(const struct blob *one, const struct blob *other)
{
	size_t len = one->bytes.len;

	return len == other->bytes.len &&
	       (len == 0 || memcmp(one->bytes.data, other->bytes.data, len) == 0);
}

bool blob_is_binary(const struct blob *blob)
{
	size_t len = blob->bytes.len;

	return len > TEXT_BYTES_MAX ||
	       (len > 0 && memchr(blob->bytes.data, 0, len < SNIFFED_BYTES ? len : SNIFFED_BYTES));
}

void blob_id(const struct blob *blob, bool sha256, char ret_id[BLOB_ID_SIZE])
{
	auto_free char *header = xasprintf("blob %zu", blob->bytes.len);
	const uint8_t *data = (const uint8_t *)(blob->bytes.data ? blob->bytes.data : "");

	if (sha256) {
		SHA2_CTX hash;

		SHA256Init(&hash);
		SHA256Update(&hash, (const uint8_t *)header, strlen(header) + 1);
		SHA256Update(&hash, data, blob->bytes.len);
		SHA256End(&hash, ret_id);
	} else {
		SHA1_CTX hash;

		SHA1Init(&hash);
		SHA1Update(&hash, (const uint8_t *)header, strlen(header) + 1);
		SHA1Update(&hash, data, blob->bytes.len);
		SHA1End(&hash, ret_id);
	}
	if (!blob->mode)
		memset(ret_id, '0', strlen(ret_id));
}

/* A letter for the length, then five digits of base 85 for each four bytes. */
static void write_line(const unsigned char *bytes, size_t len, FILE *out)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
				     "abcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

	putc(digits[10 + len - 1], out);
	for (size_t at = 0; at < len; at += 4) {
		uint32_t group = 0;

		for (size_t i = at; i < at + 4; i++)
			group = group << 8 | (i < len ? bytes[i] : 0);
		for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85)
			putc(digits[group / unit % 85], out);
	}
	putc('\n', out);
}

void blob_write_literal(const struct blob *blob, FILE *out)
{
	unsigned char line[LINE_BYTES];
	z_stream stream = { .next_in = (const Bytef *)blob->bytes.data,
		            .next_out = line,
		            .avail_out = sizeof(line) };
	int result = deflateInit(&stream, Z_BEST_SPEED);

	fprintf(out, "literal %zu\n", blob->bytes.len);
	while (result == Z_OK) {
		size_t left = blob->bytes.len - stream.total_in;

		stream.avail_in = (uInt)(left < FED_BYTES ? left : FED_BYTES);
		result = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
		if (stream.avail_out == sizeof(line) || (stream.avail_out > 0 && result == Z_OK))
			continue;
		write_line(line, sizeof(line) - stream.avail_out, out);
		stream.next_out = line;
		stream.avail_out = sizeof(line);
	}
	if (result != Z_STREAM_END)
		out_of_memory();
	deflateEnd(&stream);
	putc('\n', out);
}
