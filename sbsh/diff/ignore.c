#include "diff/ignore.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/fd.h"
#include "base/strv.h"
#include "base/text.h"

#define FILE_BYTES_MAX (4UL * 1024 * 1024)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ANY_DEPTH "**"

struct ignore {
	struct strv parts;
	size_t depth; /* Of its file's directory. */
	bool negated;
	bool dirs_only;
};

static void split(const char *path, struct strv *parts)
{
	for (size_t len; *path; path += len + (path[len] == '/')) {
		len = strcspn(path, "/");
		strv_push(parts, xstrndup(path, len));
	}
}

static void trim(char *line)
{
	char *end = line;

	if (*line && line[strlen(line) - 1] == '\r')
		line[strlen(line) - 1] = '\0';
	for (char *at = line; *at; at++) {
		if (*at == '\\' && at[1])
			end = ++at + 1;
		else if (*at != ' ')
			end = at + 1;
	}
	*end = '\0';
}

static void add_pattern(struct ignores *ignores, char *line, size_t depth)
{
	struct ignore ignore = { .depth = depth, .negated = *line == '!' };

	line += ignore.negated;

	size_t len = strlen(line);

	ignore.dirs_only = len > 0 && line[len - 1] == '/';
	line[len - ignore.dirs_only] = '\0';
	if (!*line)
		return;
	if (!strchr(line, '/'))
		strv_add(&ignore.parts, ANY_DEPTH);
	split(line + (*line == '/'), &ignore.parts);
	/* At the end it means all that is inside, and not the directory itself. */
	if (ignore.parts.len > 0 && streq(ignore.parts.items[ignore.parts.len - 1], ANY_DEPTH))
		strv_add(&ignore.parts, "*");
	if (ignores->len == ignores->capacity) {
		ignores->capacity = 2 * ignores->capacity + 1;
		ignores->items = xreallocarray(ignores->items, ignores->capacity, sizeof(ignore));
	}
	ignores->items[ignores->len++] = ignore;
}

void ignores_read(struct ignores *ignores, int top_fd, const char *file, const char *dir)
{
	auto_close int fd = openat(top_fd, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf text = { 0 };

	if (fd < 0 || fd_read_all(fd, FILE_BYTES_MAX, &text) < 0 || text.len == 0)
		return;
	if (text_after(text.data, BYTE_ORDER_MARK))
		buf_drop_front(&text, strlen(BYTE_ORDER_MARK));
	split(dir, &dirs);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		trim(line);
		if (*line != '#')
			add_pattern(ignores, line, dirs.len);
	}
}

void ignores_truncate(struct ignores *ignores, size_t len)
{
	while (ignores->len > len)
		strv_free(&ignores->items[--ignores->len].parts);
	if (len > 0)
		return;
	free(ignores->items);
	*ignores = (struct ignores){ 0 };
}

/* Only the last ** need ever take more, so no pattern costs more than parts times names. */
static bool matches(const struct ignore *ignore, const struct strv *names)
{
	const struct strv *parts = &ignore->parts;
	size_t part = 0;
	size_t retry_part = 0;
	size_t retry_name = 0;

	for (size_t name = ignore->depth; name < names->len;) {
		if (part < parts->len && streq(parts->items[part], ANY_DEPTH)) {
			retry_part = ++part;
			retry_name = name;
		} else if (part < parts->len &&
		           fnmatch(parts->items[part], names->items[name], 0) == 0) {
			part++;
			name++;
		} else if (retry_part) {
			part = retry_part;
			name = ++retry_name;
		} else {
			return false;
		}
	}
	return part == parts->len;
}

bool ignores_match(const struct ignores *ignores, const char *path, bool is_dir)
{
	auto_strv struct strv names = { 0 };

	split(path, &names);
	for (size_t i = ignores->len; i-- > 0;) {
		const struct ignore *ignore = &ignores->items[i];

		if ((is_dir || !ignore->dirs_only) && matches(ignore, &names))
			return !ignore->negated;
	}
	return false;
}
