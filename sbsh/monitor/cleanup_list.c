#include "monitor/cleanup_list.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/files.h"
#include "base/fd.h"

#define LIST_BYTES_MAX (64UL * 1024)

static char *list_name(const struct works *works)
{
	return xasprintf("%s.made", works->id);
}

/* Until it is locked, a sweep may take it for abandoned and remove it. */
static int create_locked(int dir_fd, const char *id)
{
	for (;;) {
		auto_close int fd = openat(dir_fd, id, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		struct stat st;

		if (fd < 0 || fd_lock(fd, LOCK_EX) < 0 || fstat(fd, &st) < 0)
			return -errno;
		if (st.st_nlink > 0)
			return take_fd(&fd);
	}
}

static int write_list(const struct works *works)
{
	auto_free char *name = list_name(works);
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf out = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (works->cgroup.dirs[i].path)
			strv_add(&dirs, works->cgroup.dirs[i].path);
	for (size_t i = 0; i < works->docker.placeholders.len; i++)
		strv_add(&dirs, works->docker.placeholders.items[i]);
	strv_sort_unique(&dirs);
	pack_strv(&out, &dirs);
	pack_str(&out, works->docker.socket ?: "");
	pack_str(&out, works->docker.stage ?: "");

	auto_close int fd =
		openat(works->state_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd_write_at(fd, out.data, out.len, 0);
}

int inventory_create(const struct works *works, struct error *err)
{
	auto_close int fd = create_locked(works->state_fd, works->id);
	int result = fd < 0 ? fd : write_list(works);

	if (result == 0)
		return take_fd(&fd);
	if (fd >= 0)
		inventory_forget(works);
	return audit_cannot_write(works->engine->log_path, -result, err);
}

int inventory_adopt(const struct works *works, struct error *err)
{
	auto_close int fd = openat(works->state_fd, works->id, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat st;

	if (fd < 0 || fd_lock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &st) < 0 || st.st_nlink == 0)
		return error_set(err, EBUSY, "cannot take the note on command %s", works->id);
	return take_fd(&fd);
}

static int remove_cgroup(const struct strv *dirs, struct error *err)
{
	for (size_t i = 0; i < dirs->len; i++) {
		int result = cgroup_remove(dirs->items[i]);

		if (result < 0)
			return error_set(err, -result, "cannot remove %s", dirs->items[i]);
	}
	return 0;
}

/* A list that is missing or cut short is from before anything was made. */
int inventory_remove(const struct works *works, struct error *err)
{
	auto_free char *name = list_name(works);
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf text = { 0 };
	int result = file_read(works->state_fd, name, LIST_BYTES_MAX, &text);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot read the note on command %s", works->id);

	struct reader in = reader_of(text.data, text.len);

	reader_strv(&in, &dirs);

	const char *socket = reader_str(&in);
	const char *stage = reader_str(&in);

	if (!reader_finish(&in))
		return 0;
	if (socket[0])
		TRY(docker_remove(socket, works->id, stage, err));
	return remove_cgroup(&dirs, err);
}

void inventory_forget(const struct works *works)
{
	auto_free char *name = list_name(works);

	/* Only a note leads a sweep to the list. */
	if (unlinkat(works->state_fd, name, 0) == 0 || errno == ENOENT)
		unlinkat(works->state_fd, works->id, 0);
}
