/* Opens, commits and removes the files of saved work. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "work/state.h"

#define STATE "state"
#define NEW_STATE "state.new"
#define DATA "data."
#define STATE_BYTES_MAX (256UL * 1024 * 1024)
/* Replaced contents may take this much, beyond as much as the live ones do. */
#define SPARE_BYTES (1024UL * 1024)
#define OPEN_TRIES 10

/* What root makes in an account's directory is the account's. */
static int create(int dir_fd, const char *name)
{
	struct stat dir;

	unlinkat(dir_fd, name, 0);

	auto_close int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || fstat(dir_fd, &dir) < 0 ||
	    (dir.st_uid != geteuid() && fchown(fd, dir.st_uid, dir.st_gid) < 0))
		return -errno;
	return take_fd(&fd);
}

static char *data_name(uint64_t generation)
{
	return xasprintf(DATA "%" PRIu64, generation);
}

/* -ESTALE if the data is missing, as when a writer has just replaced it. */
static int load(struct work *work, int flags, struct error *err)
{
	auto_buf struct buf state = { 0 };
	int result = git_file_read(work->dir_fd, STATE, STATE_BYTES_MAX, &state);
	struct stat st;

	if (result == -ELOOP || result == -EINVAL || result == -EFBIG)
		buf_free(&state);
	else if (result < 0)
		return error_set(err, -result, "cannot read the saved work");
	TRY(work_state_unpack(buf_bytes(&state), work, err));

	auto_free char *name = data_name(work->generation);

	work->data_fd = openat(work->dir_fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (work->data_fd < 0 && errno != ENOENT && errno != ELOOP && errno != EISDIR)
		return error_set(err, errno, "cannot open the saved work");
	if (work->data_fd >= 0 && fstat(work->data_fd, &st) == 0 && S_ISREG(st.st_mode) &&
	    (uint64_t)st.st_size >= work->data_size)
		return 0;
	error_format(err, 0, "the saved work is damaged: %s is missing or cut short", name);
	return work->data_fd < 0 ? -ESTALE : -EBADMSG;
}

static int open_dir(int dir_fd, struct work *work, struct error *err)
{
	work->dir_fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return work->dir_fd < 0 ? error_set(err, errno, "cannot open the saved work") : 0;
}

static int lock_dir(int dir_fd, struct work *work, struct error *err)
{
	TRY(open_dir(dir_fd, work, err));

	int result = fd_lock(work->dir_fd, LOCK_EX);

	return result < 0 ? error_set(err, -result, "cannot lock the saved work") : 0;
}

static int hand_over(struct work *work, struct work *ret_work)
{
	*ret_work = *work;
	*work = WORK_NONE;
	return 0;
}

int work_open(int dir_fd, struct work *ret_work, struct error *err)
{
	for (int i = 0; i < OPEN_TRIES; i++) {
		auto_work struct work work = WORK_NONE;

		TRY(open_dir(dir_fd, &work, err));

		int result = load(&work, O_RDONLY, err);

		if (result != -ESTALE)
			return result < 0 ? result : hand_over(&work, ret_work);
	}
	return -EBADMSG;
}

int work_edit(int dir_fd, struct work *ret_work, struct error *err)
{
	auto_work struct work work = WORK_NONE;

	TRY(lock_dir(dir_fd, &work, err));

	int result = load(&work, O_RDWR, err);

	if (result == -ENOENT)
		work.began = (uint64_t)time(NULL);
	else if (result < 0)
		return result == -ESTALE ? -EBADMSG : result;
	work.committed_size = work.data_size;
	work.is_editing = true;
	return hand_over(&work, ret_work);
}

int work_start_data(struct work *work, struct error *err)
{
	if (work->data_fd >= 0)
		return 0;

	auto_free char *name = data_name(work->generation);
	int fd = create(work->dir_fd, name);

	if (fd < 0)
		return error_set(err, -fd, "cannot save the work");
	work->data_fd = fd;
	return 0;
}

static bool shares_content(const struct work_file *file)
{
	return file->base.offset == file->work.offset && file->base.size == file->work.size;
}

static uint64_t live_bytes(const struct work *work)
{
	uint64_t total = 0;

	FOR_EACH(file, work->files, work->file_count)
		total += file->work.size + (shares_content(file) ? 0 : file->base.size);
	return total;
}

static int move_content(const struct work *old, struct work *work, struct work_content *content,
                        struct error *err)
{
	if (content->mode)
		TRY(work_copy(old, content, work->data_fd, err));
	content->offset = content->mode ? work->data_size : 0;
	work->data_size += content->size;
	return 0;
}

/* Copies the live contents to the next generation's file. */
static int compact(struct work *work, struct error *err)
{
	auto_close int old_fd = take_fd(&work->data_fd);
	const struct work old = { .data_fd = old_fd };

	work->generation++;
	work->data_size = work->committed_size = 0;
	TRY(work_start_data(work, err));
	FOR_EACH(file, work->files, work->file_count) {
		bool shared = shares_content(file);

		TRY(move_content(&old, work, &file->work, err));
		if (shared)
			file->base.offset = file->work.offset;
		else
			TRY(move_content(&old, work, &file->base, err));
	}
	return 0;
}

static void remove_data(int dir_fd, const char *kept)
{
	auto_strv struct strv names = { 0 };

	dir_list(dir_fd, ".", &names);
	for (size_t i = 0; i < names.len; i++)
		if (text_after(names.items[i], DATA) && !streq(names.items[i], kept))
			unlinkat(dir_fd, names.items[i], 0);
}

/* The first sync of the directory is for the name of a new data file. */
static int replace_state(struct work *work, const struct buf *state)
{
	auto_close int fd = create(work->dir_fd, NEW_STATE);
	auto_free char *data = data_name(work->generation);

	TRY(fd);
	TRY(fd_write_all(fd, state->data, state->len));
	if (fdatasync(work->data_fd) < 0 || fdatasync(fd) < 0 ||
	    (work->committed_size == 0 && fsync(work->dir_fd) < 0) ||
	    renameat(work->dir_fd, NEW_STATE, work->dir_fd, STATE) < 0)
		return -errno;
	work->committed_size = work->data_size;
	if (fsync(work->dir_fd) < 0)
		return -errno;
	remove_data(work->dir_fd, data);
	return 0;
}

static const char *digest_of(const struct buf *state)
{
	return state->data + state->len - SHA256_DIGEST_LENGTH;
}

static bool needs_commit(const struct work *work)
{
	auto_buf struct buf state = { 0 };
	size_t items = work->file_count + work->ref_count;

	for (size_t i = 0; i < OMISSION_COUNT; i++)
		items += work->omitted[i].len;
	if (!work->saved)
		return items > 0;
	work_state_pack(work, &state);
	return memcmp(digest_of(&state), work->state_digest, SHA256_DIGEST_LENGTH) != 0;
}

int work_commit(struct work *work, struct error *err)
{
	auto_buf struct buf state = { 0 };
	uint64_t live = live_bytes(work);

	if (!needs_commit(work))
		return 0;
	TRY(work_check_size(work, live, err));
	TRY(work_start_data(work, err));
	if (work->must_compact || work->data_size > 2 * live + SPARE_BYTES ||
	    (work->max_bytes && work->data_size > work->max_bytes))
		TRY(compact(work, err));
	work->saved = (uint64_t)time(NULL) ?: 1;
	work_state_pack(work, &state);

	int result = state.len > STATE_BYTES_MAX ? -EFBIG : replace_state(work, &state);

	if (result < 0)
		return error_set(err, -result, "cannot save the work");
	memcpy(work->state_digest, digest_of(&state), SHA256_DIGEST_LENGTH);
	return 0;
}

/* What was added and not committed, here or by a writer that was killed, is cut off. */
static void trim_data(const struct work *work)
{
	struct stat st;

	if (fstat(work->data_fd, &st) == 0 && (uint64_t)st.st_size > work->committed_size)
		(void)!ftruncate(work->data_fd, (off_t)work->committed_size);
}

void work_close(struct work *work)
{
	if (work->is_editing && work->data_fd >= 0)
		trim_data(work);
	work_free_lists(work);
	strv_free(&work->hidden);
	strv_free(&work->denied);
	free(work->workspace);
	free(work->prefix);
	fd_close(&work->data_fd);
	fd_close(&work->dir_fd);
	*work = WORK_NONE;
}

int work_remove(int dir_fd, struct error *err)
{
	auto_work struct work work = WORK_NONE;

	TRY(lock_dir(dir_fd, &work, err));
	if ((unlinkat(dir_fd, STATE, 0) < 0 && errno != ENOENT) || fsync(work.dir_fd) < 0)
		return error_set(err, errno, "cannot remove the saved work");
	unlinkat(dir_fd, NEW_STATE, 0);
	remove_data(dir_fd, "");
	return 0;
}
