#include "session/save/dirs.h"

#include <fcntl.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/locate.h"

static bool is_agents(const struct scan *scan, const char *path)
{
	auto_free char *absolute = locate_absolute(scan->spec->workspace, path);
	const struct mirror_change *change = scan_find_change(scan, absolute);

	return change && (change->is_new_dir || !change->base_mode);
}

/* Whether the view has a file at or below path. */
static bool has_file(const struct scan *scan, const char *path, bool only_hosts)
{
	if (only_hosts && is_agents(scan, path))
		return false;

	auto_close int fd = scan_open_path(scan, path, O_PATH);
	auto_strv struct strv names = { 0 };

	if (fd < 0)
		return fd != -ENOENT;
	if (dir_list(fd, ".", &names) < 0)
		return true;
	fd_close(&fd);
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *below = xasprintf("%s/%s", path, names.items[i]);

		if (has_file(scan, below, only_hosts))
			return true;
	}
	return false;
}

static uint32_t measure(const struct scan *scan, const char *path, bool is_new)
{
	uint32_t deepest = 0;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		uint32_t len = (uint32_t)(slash - path);
		auto_free char *dir = xstrndup(path, len);

		if (!has_file(scan, dir, is_new))
			return is_new ? deepest : len;
		deepest = len;
	}
	return is_new ? deepest : 0;
}

static bool is_new_file(const struct work_file *file)
{
	return file && !file->base.mode && file->work.mode;
}

static bool are_siblings(const char *one, const char *other)
{
	size_t len = (size_t)(path_name(one) - one);

	return path_name(other) == other + len && strncmp(one, other, len) == 0;
}

void dirs_measure(const struct scan *scan, struct work *work)
{
	const struct work_file *last[2] = { 0 }; /* That was measured: deleted, and new. */

	FOR_EACH(file, work->files, work->file_count) {
		bool is_new = is_new_file(file);

		if (!work_is_change(file) || (file->base.mode && file->work.mode)) {
			file->dir_len = 0;
			continue;
		}
		/* The first answer stands, since the view then follows the host's renames. */
		if (is_new && is_new_file(work_find(scan->before, file->path)))
			continue;
		file->dir_len = last[is_new] && are_siblings(last[is_new]->path, file->path)
		                        ? last[is_new]->dir_len
		                        : measure(scan, file->path, is_new);
		last[is_new] = file;
	}
}
