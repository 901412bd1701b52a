#include "run/note.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "run/records.h"
#include "run/roster.h"

#define NOTE_BYTES_MAX (64UL * 1024)
/* Each account has a range of bytes in this file, and a command locks one of them. */
#define PLACES_FILE "places"
#define PLACES_PER_ACCOUNT (1UL << 20)

/* On disk: the places and the roster's label as they are, then the rest, packed. */
struct note {
	struct audit_place places[NOTE_EVENT_COUNT];
	const char *user;
	struct strv cgroup_dirs;
	const char *docker_socket; /* "" under the other backend. */
	const char *docker_stage;
};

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

int note_create(struct audit_log *log, const char *id, const char *user,
                const struct cgroup *cgroup, const struct docker *docker, struct error *err)
{
	auto_close int fd = create_locked(log->state_fd, id);
	int result = fd < 0 ? fd : 0;
	auto_strv struct strv dirs = { 0 };
	auto_buf struct buf out = { 0 };
	struct note note = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (cgroup->dirs[i].path)
			strv_add(&dirs, cgroup->dirs[i].path);
	strv_sort_unique(&dirs);
	buf_add(&out, note.places, sizeof(note.places));
	buf_add(&out, &(struct roster_label){ 0 }, sizeof(struct roster_label));
	pack_str(&out, user);
	pack_strv(&out, &dirs);
	pack_str(&out, docker->socket ?: "");
	pack_str(&out, docker->stage ?: "");
	if (result == 0 && (result = fd_write_at(fd, out.data, out.len, 0)) == 0)
		return take_fd(&fd);
	if (fd >= 0)
		unlinkat(log->state_fd, id, 0);
	return audit_cannot_write(log->path, -result, err);
}

int note_append(struct audit_log *log, int note_fd, enum note_event event, json_t *record,
                struct error *err)
{
	return audit_append_noted(log, record, note_fd, (off_t)(event * sizeof(struct audit_place)),
	                          err);
}

static bool note_parse(const struct buf *text, struct note *note)
{
	size_t fixed = sizeof(note->places) + sizeof(struct roster_label);

	if (text->len < fixed)
		return false;

	struct reader in = reader_of(text->data + fixed, text->len - fixed);

	memcpy(note->places, text->data, sizeof(note->places));
	note->user = reader_str(&in);
	reader_strv(&in, &note->cgroup_dirs);
	note->docker_socket = reader_str(&in);
	note->docker_stage = reader_str(&in);
	return reader_finish(&in);
}

static int write_missing_end(struct audit_log *log, const char *id, int note_fd,
                             const struct note *note, struct error *err)
{
	if (!audit_holds(log, note->places[NOTE_START], id, "start") ||
	    audit_holds(log, note->places[NOTE_END], id, "end"))
		return 0;

	json_auto_t *record =
		record_of_end(note->user, id,
	                      &(struct outcome){ .status = STATUS_FAILED, .ending = ENDING_LOST });

	return note_append(log, note_fd, NOTE_END, record, err);
}

static int remove_cgroup(const struct note *note, struct error *err)
{
	for (size_t i = 0; i < note->cgroup_dirs.len; i++) {
		int result = cgroup_remove(note->cgroup_dirs.items[i]);

		if (result < 0)
			return error_set(err, -result, "cannot remove %s",
			                 note->cgroup_dirs.items[i]);
	}
	return 0;
}

int note_settle(struct audit_log *log, const char *id, int note_fd, struct error *err)
{
	auto_buf struct buf text = { 0 };
	struct note note = { 0 };
	int result = fd_read_all(note_fd, NOTE_BYTES_MAX, &text);

	if (result < 0)
		return error_set(err, -result, "cannot read the note on command %s", id);
	if (note_parse(&text, &note)) {
		int removed = note.docker_socket[0] ? docker_remove(note.docker_socket, id,
		                                                    note.docker_stage, err)
		                                    : remove_cgroup(&note, err);

		result = write_missing_end(log, id, note_fd, &note, err);
		result = result < 0 ? result : removed;
	}
	strv_free(&note.cgroup_dirs);
	if (result == 0)
		unlinkat(log->state_fd, id, 0);
	return result;
}

static int settle_if_abandoned(struct audit_log *log, const char *name, struct error *err)
{
	if (strlen(name) != RECORD_ID_SIZE - 1)
		return 0;

	auto_close int fd = openat(log->state_fd, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat st;

	if (fd < 0 || fd_lock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &st) < 0 || st.st_nlink == 0)
		return 0;
	return note_settle(log, name, fd, err);
}

int note_sweep(struct audit_log *log, struct error *err)
{
	auto_strv struct strv names = { 0 };
	int result = dir_list(log->state_fd, ".", &names);

	if (result < 0)
		return error_set(err, -result, "cannot list the notes beside %s", log->path);
	for (size_t i = 0; i < names.len; i++) {
		int settled = settle_if_abandoned(log, names.items[i], err);

		result = settled < 0 ? settled : result;
	}
	return result;
}

int note_take_place(struct audit_log *log, const struct account *account, uint64_t max,
                    struct error *err)
{
	auto_close int fd = openat(log->state_fd, PLACES_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return audit_cannot_write(log->path, errno, err);
	for (uint64_t i = 0; i < max && i < PLACES_PER_ACCOUNT; i++) {
		struct flock place = { .l_type = F_WRLCK,
			               .l_start = (off_t)(account->uid * PLACES_PER_ACCOUNT + i),
			               .l_len = 1 };

		if (fcntl(fd, F_OFD_SETLK, &place) == 0)
			return take_fd(&fd);
		if (errno != EAGAIN && errno != EACCES)
			return audit_cannot_write(log->path, errno, err);
	}
	return error_msg(err,
	                 "%s is at its limit of commands at once (max_commands = %" PRIu64
	                 "); try again when one has ended",
	                 account->name, max);
}
