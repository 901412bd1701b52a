#include "session/save/local_settings.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/locate.h"
#include "sessions/directory.h"
#include "wire/home_files.h"

#define SETTINGS_BYTES_MAX (1024UL * 1024)

bool local_settings_is_path(const char *path)
{
	auto_free char *rooted = xasprintf("/%s", path);
	size_t len = strlen("/" CLAUDE_LOCAL_SETTINGS);

	return strlen(rooted) >= len &&
	       streq(rooted + strlen(rooted) - len, "/" CLAUDE_LOCAL_SETTINGS);
}

static bool is_changed(const struct mirror_changes *changes, const char *path)
{
	for (size_t i = 0; i < changes->len; i++)
		if (path_below(path, changes->items[i].path))
			return true;
	return false;
}

int local_settings_save(int dir_fd, const struct save_spec *spec, struct error *err)
{
	auto_free char *path = locate_absolute(spec->workspace, CLAUDE_LOCAL_SETTINGS);
	auto_close int fd = is_changed(&spec->changes, path)
	                            ? locate_open(spec->mirror, path, O_RDONLY | O_NONBLOCK)
	                            : -1;
	auto_buf struct buf text = { 0 };

	if (fd < 0) {
		unlinkat(dir_fd, SESSION_LOCAL_SETTINGS, 0);
		return 0;
	}

	int result = fd_read_all(fd, SETTINGS_BYTES_MAX, &text);

	if (result == 0)
		result = session_dir_put(dir_fd, SESSION_LOCAL_SETTINGS, text.data, text.len);
	if (result < 0)
		error_format(err, -result, "cannot save " CLAUDE_LOCAL_SETTINGS);
	return result < 0 ? -EIO : 0;
}

static int write_to_view(const struct mirror *mirror, const char *workspace, const struct buf *text)
{
	auto_close int top_fd = locate_open(mirror, workspace, O_PATH | O_DIRECTORY);

	TRY(top_fd);
	TRY(dir_create(top_fd, CLAUDE_PROJECT_DIR, 0755));

	auto_close int fd =
		dir_open(top_fd, CLAUDE_PROJECT_DIR, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);

	TRY(fd);
	return session_dir_put(fd, path_name(CLAUDE_LOCAL_SETTINGS), text->data, text->len);
}

int local_settings_restore(int dir_fd, const struct mirror *mirror, const char *workspace,
                           struct error *err)
{
	auto_buf struct buf text = { 0 };
	int result = file_read(dir_fd, SESSION_LOCAL_SETTINGS, SETTINGS_BYTES_MAX, &text);

	if (result == -ENOENT)
		return 0;
	if (result == 0)
		result = write_to_view(mirror, workspace, &text);
	return result < 0 ? error_set(err, -result, "cannot restore " CLAUDE_LOCAL_SETTINGS) : 0;
}
