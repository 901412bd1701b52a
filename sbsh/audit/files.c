#include "audit/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define SHARES_DIR "shares"

char *audit_state_dir(const char *log_path)
{
	const char *name = path_name(log_path);

	return xasprintf("%.*s.%s.state", (int)(name - log_path), log_path, name);
}

char *audit_state_name(int state_fd, const char *name)
{
	struct utsname system;
	struct statfs disk;

	if (fstatfs(state_fd, &disk) == 0 && disk.f_type == NFS_SUPER_MAGIC && uname(&system) == 0)
		return xasprintf("%s.%s", name, system.nodename);
	return xstrdup(name);
}

int audit_cannot_write(const char *log_path, int errnum, struct error *err)
{
	int result = error_set(err, errnum, "cannot write the audit log %s", log_path);

	error_advise(err, "nothing runs unrecorded, so %s",
	             errnum == ENOSPC || errnum == EDQUOT ? "free some space on its disk"
	                                                  : "make it a regular, writable file");
	return result;
}

int audit_open_state(const char *log_path, struct error *err)
{
	auto_free char *dir = audit_state_dir(log_path);
	struct stat st;

	/* Nothing is made beside a log that can never work, such as /dev/null. */
	if (lstat(log_path, &st) == 0 && !S_ISREG(st.st_mode))
		return audit_cannot_write(log_path, EINVAL, err);

	int result = dir_create(AT_FDCWD, dir, 0700);

	if (result < 0)
		return audit_cannot_write(log_path, -result, err);

	auto_close int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);

	if (fd < 0 || fstat(fd, &st) < 0)
		return audit_cannot_write(log_path, errno, err);
	if (st.st_uid != geteuid() || (st.st_mode & 022))
		return error_msg(err, "others can change %s, which the audit log needs; remove it",
		                 dir);
	return take_fd(&fd);
}

int audit_open_file(const char *log_path, struct error *err)
{
	int flags = O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
	auto_close int fd = open(log_path, flags, 0600);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return audit_cannot_write(log_path, errno, err);
	return S_ISREG(st.st_mode) ? take_fd(&fd) : audit_cannot_write(log_path, EINVAL, err);
}

int audit_open_beside(const char *log_path, int state_fd, const char *name, struct error *err)
{
	int fd = openat(state_fd, name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	return fd < 0 ? audit_cannot_write(log_path, errno, err) : fd;
}

int audit_open_share(const char *log_path, int state_fd, const char *user, struct error *err)
{
	auto_free char *name = xasprintf(SHARES_DIR "/%s", user);

	for (char *slash = name + sizeof(SHARES_DIR); (slash = strchr(slash, '/'));)
		*slash = ':';

	int result = audit_open_beside(log_path, state_fd, name, err);

	if (result != -ENOENT)
		return result;
	if ((result = dir_create(state_fd, SHARES_DIR, 0700)) < 0)
		return audit_cannot_write(log_path, -result, err);
	return audit_open_beside(log_path, state_fd, name, err);
}
