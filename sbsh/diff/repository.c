#include "diff/repository.h"

#include <limits.h>
#include <stdint.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)
#define INDEX_BYTES_MAX (256UL * 1024 * 1024)
#define INDEX_HEADER_BYTES 12
#define ENTRY_STAT_BYTES 40
#define FLAG_EXTENDED 0x40 /* In the first byte of the flags. */
#define VERSION_WITH_PREFIXES 4

/* In a linked worktree, .git is a file that names the directory. */
static char *own_dir(int top_fd)
{
	auto_buf struct buf text = { 0 };
	const char *path = file_read(top_fd, ".git", PATH_MAX, &text) < 0
	                           ? NULL
	                           : text_after(buf_str(&text), "gitdir: ");

	return path ? xstrndup(path, strcspn(path, "\r\n")) : xstrdup(".git");
}

char *repository_place(int top_fd, const char *workspace)
{
	char link[PATH_MAX] = "";
	auto_free char *dir = readlinkat(top_fd, ".git", link, sizeof(link) - 1) > 0
	                              ? xstrdup(link)
	                              : own_dir(top_fd);
	const char *relative = dir[0] == '/' ? path_below(dir, workspace) : dir;

	if (!relative)
		return NULL;

	auto_free char *top = xasprintf("/proc/self/fd/%d", top_fd);
	auto_free char *path = xasprintf("%s/%s", top, relative);
	auto_free char *real_top = realpath(top, NULL);
	auto_free char *real = realpath(path, NULL);
	const char *place = real && real_top ? path_below(real, real_top) : NULL;

	return place ? xstrdup(place) : NULL;
}

bool repository_uses_sha256(int top_fd)
{
	auto_free char *dir = own_dir(top_fd);
	auto_free char *path = xasprintf("%s/%sconfig", dir, streq(dir, ".git") ? "" : "../../");
	auto_buf struct buf text = { 0 };

	return file_read(top_fd, path, CONFIG_BYTES_MAX, &text) == 0 &&
	       strcasestr(buf_str(&text), "objectformat = sha256");
}

struct index {
	struct buf bytes;
	size_t at;
	size_t id_bytes;
	bool has_prefixes;
	struct buf path; /* Of the last entry. */
};

/* A NUL follows the bytes, and stands for all that is past them. */
static unsigned byte_at(const struct index *index, size_t at)
{
	return at < index->bytes.len ? (unsigned char)index->bytes.data[at] : 0;
}

/* How much of the previous path to drop. */
static size_t read_varint(struct index *index)
{
	size_t value = byte_at(index, index->at) & 0x7f;

	while (byte_at(index, index->at++) & 0x80 && value < PATH_MAX)
		value = (value + 1) << 7 | (byte_at(index, index->at) & 0x7f);
	return value;
}

static bool read_entry(struct index *index)
{
	size_t start = index->at;
	size_t flags = start + ENTRY_STAT_BYTES + index->id_bytes;

	index->at = flags + (byte_at(index, flags) & FLAG_EXTENDED ? 4 : 2);

	size_t dropped = index->has_prefixes ? read_varint(index) : index->path.len;

	if (index->at >= index->bytes.len || dropped > index->path.len)
		return false;

	const char *rest = index->bytes.data + index->at;

	buf_resize(&index->path, index->path.len - dropped);
	buf_add_str(&index->path, rest);
	index->at += strlen(rest) + 1;
	if (!index->has_prefixes)
		index->at = start + (index->at - start + 7) / 8 * 8;
	return index->path.len < PATH_MAX;
}

void repository_list(int top_fd, struct strv *paths)
{
	auto_free char *dir = own_dir(top_fd);
	auto_free char *file = xasprintf("%s/index", dir);
	struct index index = { .at = INDEX_HEADER_BYTES,
		               .id_bytes = repository_uses_sha256(top_fd) ? 32 : 20 };
	uint32_t count = 0;

	if (file_read(top_fd, file, INDEX_BYTES_MAX, &index.bytes) == 0 &&
	    text_after(buf_str(&index.bytes), "DIRC"))
		for (size_t at = 8; at < INDEX_HEADER_BYTES; at++)
			count = count << 8 | byte_at(&index, at);
	index.has_prefixes = byte_at(&index, 7) == VERSION_WITH_PREFIXES;
	for (; count > 0 && read_entry(&index); count--)
		strv_add(paths, buf_str(&index.path));
	strv_sort_unique(paths);
	buf_free(&index.bytes);
	buf_free(&index.path);
}

/* The first path that does not sort before text, or "". */
static const char *first_from(const struct strv *paths, const char *text)
{
	size_t low = 0;

	for (size_t high = paths->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(paths->items[middle], text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < paths->len ? paths->items[low] : "";
}

bool repository_lists(const struct strv *paths, const char *path)
{
	auto_free char *dir = xasprintf("%s/", path);

	return streq(first_from(paths, path), path) || text_after(first_from(paths, dir), dir);
}
