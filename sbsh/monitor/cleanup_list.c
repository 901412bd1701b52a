#include "monitor/cleanup_list.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/files.h"
#include "base/fd.h"

#define LIST_BYTES_MAX (64UL * 1024)

static char *list_name(const struct command_resources *resources)
{
	return xasprintf("%s.made", resources->id);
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

static int write_list(const struct command_resources *resources)
{
	auto_free char *name = list_name(resources);
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf out = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (resources->cgroup.dirs[i].path)
			strv_add(&dirs, resources->cgroup.dirs[i].path);
	for (size_t i = 0; i < resources->docker.placeholders.len; i++)
		strv_add(&dirs, resources->docker.placeholders.items[i]);
	strv_sort_unique(&dirs);
	pack_strv(&out, &dirs);
	pack_str(&out, resources->docker.socket ?: "");
	pack_str(&out, resources->docker.stage ?: "");

	auto_close int fd =
		openat(resources->state_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd_write_at(fd, out.data, out.len, 0);
}

int cleanup_list_create(const struct command_resources *resources, struct error *err)
{
	auto_close int fd = create_locked(resources->state_fd, resources->id);
	int result = fd < 0 ? fd : write_list(resources);

	if (result == 0)
		return take_fd(&fd);
	if (fd >= 0)
		cleanup_list_forget(resources);
	return audit_cannot_write(resources->engine->log_path, -result, err);
}

int cleanup_list_adopt(const struct command_resources *resources, struct error *err)
{
	auto_close int fd =
		openat(resources->state_fd, resources->id, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat st;

	if (fd < 0 || fd_lock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &st) < 0 || st.st_nlink == 0)
		return error_set(err, EBUSY, "cannot take the note on command %s", resources->id);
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
int cleanup_list_remove(const struct command_resources *resources, struct error *err)
{
	auto_free char *name = list_name(resources);
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf text = { 0 };
	int result = file_read(resources->state_fd, name, LIST_BYTES_MAX, &text);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot read the note on command %s", resources->id);

	struct reader in = reader_of(text.data, text.len);

	reader_strv(&in, &dirs);

	const char *socket = reader_str(&in);
	const char *stage = reader_str(&in);

	if (!reader_finish(&in))
		return 0;
	if (socket[0])
		TRY(docker_remove(socket, resources->id, stage, err));
	return remove_cgroup(&dirs, err);
}

void cleanup_list_forget(const struct command_resources *resources)
{
	auto_free char *name = list_name(resources);

	/* Only a note leads a sweep to the list. */
	if (unlinkat(resources->state_fd, name, 0) == 0 || errno == ENOENT)
		unlinkat(resources->state_fd, resources->id, 0);
}
