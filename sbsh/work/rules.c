#include "work/rules.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"

#define RULES_BYTES_MAX (100UL * 1024 * 1024) /* As in git. */

int rules_copy(const struct git_sandbox *sandbox, int from_fd, const char *from, const char *to,
               struct error *err)
{
	auto_free char *dir = xstrndup(to + 1, (size_t)(path_name(to) - to) - 2);
	auto_buf struct buf text = { 0 };
	int result = git_file_read(from_fd, from, RULES_BYTES_MAX, &text);

	if (result < 0)
		return is_shortage(-result) ? error_set(err, -result, "cannot read %s", from) : 0;
	buf_add_char(&text, '\n');
	dir_create(sandbox->root_fd, dir, 0700);

	auto_close int fd =
		openat(sandbox->root_fd, to + 1, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	result = fd < 0 ? -errno : fd_write_all(fd, text.data, text.len);
	if (result == -ENAMETOOLONG || result == -ENOTDIR)
		return 0;
	return result < 0 ? error_set(err, -result, "cannot copy %s for git", from) : 1;
}

char *rules_common_dir(const char *top)
{
	auto_free char *own = git_dir_of(AT_FDCWD, top);

	if (!own)
		return NULL;

	auto_free char *pointer = xasprintf("%s/commondir", own);

	return git_read_pointer(AT_FDCWD, pointer, "") ?: take_ptr(&own);
}
