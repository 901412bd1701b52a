#include "monitor/cleanup_list.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/logger_connect.h"
#include "base/fd.h"

#define LIST_BYTES_MAX (64UL * 1024)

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

static int write_list(const struct command_resources *resources, int fd)
{
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf out = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (resources->cgroup.dirs[i].path)
			strv_add(&dirs, resources->cgroup.dirs[i].path);
	for (size_t i = 0; i < resources->docker.placeholders.len; i++)
		strv_add(&dirs, resources->docker.placeholders.items[i]);
	pack_strv(&out, &dirs);
	pack_str(&out, resources->docker.socket ?: "");
	pack_str(&out, resources->docker.stage ?: "");
	return fd_write_at(fd, out.data, out.len, 0);
}

int cleanup_list_create(const struct monitor *monitor, struct error *err)
{
	auto_close int fd = create_locked(monitor->state_fd, monitor->log.id);
	int result = fd < 0 ? fd : write_list(&monitor->resources, fd);

	if (result == 0)
		return take_fd(&fd);
	if (fd >= 0)
		unlinkat(monitor->state_fd, monitor->log.id, 0);
	return audit_cannot_write(monitor->host->log_path, -result, err);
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
static int remove_listed(int state_fd, const char *id, struct error *err)
{
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf text = { 0 };
	int result = file_read(state_fd, id, LIST_BYTES_MAX, &text);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot read the cleanup list of command %s", id);

	struct reader in = reader_of(text.data, text.len);

	reader_strv(&in, &dirs);

	const char *socket = reader_str(&in);
	const char *stage = reader_str(&in);

	if (!reader_finish(&in))
		return 0;
	if (socket[0])
		TRY(docker_remove(socket, id, stage, err));
	return remove_cgroup(&dirs, err);
}

int cleanup_list_remove(int state_fd, const char *id, struct error *err)
{
	TRY(remove_listed(state_fd, id, err));
	unlinkat(state_fd, id, 0);
	return 0;
}

/* sbsh 0.1 had its list in ID.made, and in ID a note of what it had recorded. */
static int sweep_one(const char *log_path, int state_fd, const char *id, struct error *err)
{
	auto_close int fd = openat(state_fd, id, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	auto_free char *made = xasprintf("%s.made", id);
	bool is_note = faccessat(state_fd, made, F_OK, 0) == 0;

	if (fd < 0 || fd_lock(fd, LOCK_EX | LOCK_NB) < 0)
		return 0;
	TRY(logger_abandon(log_path, id, is_note ? fd : -1, err));
	if (is_note)
		renameat(state_fd, made, state_fd, id);
	return cleanup_list_remove(state_fd, id, err);
}

int cleanup_list_sweep(const char *log_path, struct error *err)
{
	int state_fd = audit_open_state(log_path, err);
	int result = 0;

	TRY(state_fd);

	DIR *dir = fdopendir(state_fd);

	if (!dir)
		out_of_memory();
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (record_is_id(entry->d_name) &&
		    sweep_one(log_path, state_fd, entry->d_name, err) < 0)
			result = -EIO;
	closedir(dir);
	return result;
}
