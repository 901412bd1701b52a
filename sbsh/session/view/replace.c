#include "session/view/replace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

struct stat upper_stat(int upper_fd, const char *name)
{
	struct stat st;

	if (upper_fd < 0 || fstatat(upper_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    S_ISCHR(st.st_mode))
		return (struct stat){ 0 };
	return st;
}

/*
 * The kernel gives no lease on a file that is open for writing, and breaks it when somebody opens
 * one so. It tells of that by a signal, and SIGURG is ignored.
 */
static int take_lease(int dir_fd, const char *name)
{
	auto_close int fd = open_quietly(dir_fd, name, 0);

	if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 ||
	    (fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN))
		return -EBUSY;
	return take_fd(&fd);
}

static int move(int dir_fd, const char *from, const char *to, unsigned flags)
{
	if (renameat2(dir_fd, from, dir_fd, to, flags) == 0)
		return 0;
	return errno == EEXIST || errno == ENOENT || errno == EISDIR ? -EBUSY : -errno;
}

/* Takes the old file out of the agent's way first, and puts it back if the agent got there too. */
static int displace_old(const struct replacement *replacement)
{
	const struct file_stamp old = file_stamp_of(replacement->old);
	const char *name = replacement->name;
	int dir_fd = replacement->view_fd;
	bool is_regular = S_ISREG(replacement->old->st_mode);
	auto_close int lease_fd = is_regular ? take_lease(dir_fd, name) : -1;
	int lease = lease_fd < 0 ? 0 : fcntl(lease_fd, F_GETLEASE);
	unsigned flags = replacement->version->mode ? RENAME_EXCHANGE : RENAME_NOREPLACE;
	struct stat now = upper_stat(replacement->upper_fd, name);

	if ((is_regular && lease_fd < 0) || !file_stamp_matches(&old, &now))
		return -EBUSY;
	TRY(move(dir_fd, name, ASIDE, flags));
	if (upper_stat(replacement->upper_fd, ASIDE).st_ino == old.inode &&
	    (lease_fd < 0 || fcntl(lease_fd, F_GETLEASE) == lease))
		return 0;
	TRY(move(dir_fd, ASIDE, name, flags));
	return -EBUSY;
}

/* The overlay may still remember the host's own file of that name, from before it was masked. */
static int put_new(const struct replacement *replacement)
{
	int result = move(replacement->view_fd, ASIDE, replacement->name, RENAME_NOREPLACE);

	if (result != -EBUSY || upper_stat(replacement->upper_fd, replacement->name).st_mode)
		return result;
	return move(replacement->view_fd, ASIDE, replacement->name, 0);
}

int replace_file(const struct store *store, const struct replacement *replacement)
{
	const struct version *version = replacement->version;

	if (!version->mode && !replacement->old->st_mode)
		return 0;
	if (upper_stat(replacement->upper_fd, ASIDE).st_mode)
		return -EBUSY;
	if (version->mode)
		TRY(store_write(store, version, replacement->mtime, replacement->view_fd, ASIDE));

	int result = replacement->old->st_mode ? displace_old(replacement) : put_new(replacement);

	unlinkat(replacement->view_fd, ASIDE, 0);
	return result;
}
