#include "init/home.h"

#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"
#include "wire/home_files.h"

#define LIST_BYTES_MAX (64UL * 1024 * 1024)

static int make_entry(enum home_file_kind kind, const char *path, const char *text)
{
	if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return 0;

	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);

	TRY(dir_create(AT_FDCWD, parent, 0755));
	if (kind == HOME_FILE_LINK)
		return symlink(text, path) < 0 ? -errno : 0;
	if (kind == HOME_FILE_DIRECTORY)
		return dir_create(AT_FDCWD, path, 0755);
	TRY(file_create(AT_FDCWD, path, 0644, text));
	return utimes(path,
	              (const struct timeval[2]){ { HOME_FILE_TIME, 0 }, { HOME_FILE_TIME, 0 } }) < 0
	               ? -errno
	               : 0;
}

/* A kept home may be full, or have something else in the way, which stops no command. */
void home_furnish(void)
{
	auto_buf struct buf list = { 0 };

	if (file_read(AT_FDCWD, INSIDE_HOME_FILES, LIST_BYTES_MAX, &list) < 0)
		return;
	for (struct reader in = reader_of(list.data, list.len); in.left > 0 && !in.bad;) {
		enum home_file_kind kind = reader_u32(&in);
		auto_free char *path = xasprintf(INSIDE_HOME "/%s", reader_str(&in));

		(void)make_entry(kind, path, reader_str(&in));
	}
}
