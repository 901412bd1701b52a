#include "audit/read/lines.h"

#include <archive.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define CHUNK_BYTES (128UL * 1024)
#define MAGIC_BYTES 4

static const struct compression {
	const char *magic;
	int (*support)(struct archive *archive);
} compressions[] = {
	{ "\x1f\x8b", archive_read_support_filter_gzip },
	{ "BZh", archive_read_support_filter_bzip2 },
	{ "\xfd\x37\x7a\x58", archive_read_support_filter_xz },
	{ "\x28\xb5\x2f\xfd", archive_read_support_filter_zstd },
	{ "\x04\x22\x4d\x18", archive_read_support_filter_lz4 },
};

int lines_open(struct lines *lines, const char *path, struct error *err)
{
	*lines = (struct lines){ .fd = streq(path, "-")
		                               ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
		                               : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) };
	return lines->fd < 0 ? error_set(err, errno, "cannot open it") : 0;
}

void lines_close(struct lines *lines)
{
	archive_read_free(take_ptr(&lines->archive));
	fd_close(&lines->fd);
	buf_free(&lines->packed);
	buf_free(&lines->text);
}

/* The first call hands over the bytes by which the compression was known. */
static la_ssize_t feed_archive(struct archive *archive, void *context, const void **ret_data)
{
	struct lines *lines = context;
	size_t kept = lines->packed.len;

	lines->packed.len = 0;
	if (kept > 0) {
		*ret_data = lines->packed.data;
		return (la_ssize_t)kept;
	}

	char *room = buf_reserve(&lines->packed, CHUNK_BYTES);
	ssize_t len = TEMP_FAILURE_RETRY(read(lines->fd, room, CHUNK_BYTES));

	if (len < 0)
		archive_set_error(archive, errno, "%s", strerror(errno));
	*ret_data = room;
	return len;
}

static int cannot_unpack(struct lines *lines, struct error *err)
{
	return error_msg(err, "cannot unpack it: %s",
	                 archive_error_string(lines->archive) ?: "it is damaged");
}

static int start_unpacking(struct lines *lines, const struct compression *kind, struct error *err)
{
	struct archive_entry *member;

	lines->packed = lines->text;
	lines->text = (struct buf){ 0 };
	if (!(lines->archive = archive_read_new()))
		out_of_memory();
	archive_read_support_format_raw(lines->archive);
	archive_read_support_format_empty(lines->archive);
	/* Short of ARCHIVE_OK, the library would start a program to do it. */
	if (kind->support(lines->archive) != ARCHIVE_OK ||
	    archive_read_open(lines->archive, lines, NULL, feed_archive, NULL) != ARCHIVE_OK)
		return cannot_unpack(lines, err);

	int result = archive_read_next_header(lines->archive, &member);

	if (result == ARCHIVE_EOF)
		return 0;
	return result == ARCHIVE_OK ? 1 : cannot_unpack(lines, err);
}

/* 1 if there may be more to see, 0 at the end. */
static int fill(struct lines *lines, struct error *err)
{
	if (lines->archive && archive_format(lines->archive) == ARCHIVE_FORMAT_EMPTY)
		return 0;

	char *room = buf_reserve(&lines->text, CHUNK_BYTES);
	ssize_t len = lines->archive ? archive_read_data(lines->archive, room, CHUNK_BYTES)
	                             : TEMP_FAILURE_RETRY(read(lines->fd, room, CHUNK_BYTES));

	if (len < 0)
		return lines->archive ? cannot_unpack(lines, err)
		                      : error_set(err, errno, "cannot read it");
	buf_resize(&lines->text, lines->text.len + (size_t)len);
	if (lines->has_begun || lines->text.len < MAGIC_BYTES)
		return len > 0;
	lines->has_begun = true;
	for (size_t i = 0; i < ARRAY_LEN(compressions); i++)
		if (lines->number == 0 && text_after(lines->text.data, compressions[i].magic)) {
			lines->searched = 0;
			return start_unpacking(lines, &compressions[i], err);
		}
	return 1;
}

static void take_line(struct lines *lines, size_t len, size_t used, struct bytes *ret_line)
{
	*ret_line = (struct bytes){ buf_str(&lines->text) + lines->start,
		                    lines->is_too_long ? 0 : len };
	lines->start += used;
	lines->searched = 0;
	lines->is_too_long = false;
	lines->number++;
}

int lines_next(struct lines *lines, struct bytes *ret_line, struct error *err)
{
	for (;;) {
		const char *line = buf_str(&lines->text) + lines->start;
		size_t left = lines->text.len - lines->start;
		const char *end = memchr(line + lines->searched, '\n', left - lines->searched);

		if (end) {
			take_line(lines, (size_t)(end - line), (size_t)(end - line) + 1, ret_line);
			return 1;
		}
		if (left > LINES_BYTES_MAX) {
			lines->is_too_long = true;
			lines->start = lines->text.len;
		}
		if (lines->start > 0)
			buf_drop_front(&lines->text, lines->start);
		lines->start = 0;
		lines->searched = lines->text.len;

		int result = fill(lines, err);

		if (result <= 0)
			return result;
	}
}

bool lines_rest(struct lines *lines, struct bytes *ret_line)
{
	size_t left = lines->text.len - lines->start;

	if (left == 0 && !lines->is_too_long)
		return false;
	take_line(lines, left, left, ret_line);
	return true;
}

void lines_rewind_if_cut(struct lines *lines)
{
	struct stat st;

	if (lines->archive || fstat(lines->fd, &st) < 0 ||
	    st.st_size >= lseek(lines->fd, 0, SEEK_CUR) || lseek(lines->fd, 0, SEEK_SET) < 0)
		return;
	buf_free(&lines->text);
	*lines = (struct lines){ .fd = lines->fd };
}
