#include "session/save/diff_request.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "wire/inside.h"
#include "work/patch.h"

#define PIECE_BYTES (256UL * 1024)

/* Nothing is saved as long as nothing has changed. */
static int open_saved(int dir_fd, struct work *work, struct error *err)
{
	int result = work_open(dir_fd, work, err);

	return result == -ENOENT ? 0 : result;
}

/* Work that cannot be saved, as on a full disk, is the work that most needs a patch. */
static int open_current(int dir_fd, const struct save_spec *spec, struct work *work,
                        struct error *err)
{
	if (save_work(dir_fd, spec, err) == 0)
		return open_saved(dir_fd, work, err);

	auto_close int memory_fd = work_memory_dir(err);
	struct save_spec unbounded = *spec;

	unbounded.max_bytes = 0;
	TRY(memory_fd);
	TRY(save_work(memory_fd, &unbounded, err));
	return open_saved(memory_fd, work, err);
}

static int send_file(int from_fd, int fd)
{
	struct channel channel = channel_of(fd);
	auto_buf struct buf piece = { 0 };

	for (off_t at = 0;; at += (off_t)piece.len) {
		buf_resize(&piece, 0);

		ssize_t len = pread(from_fd, buf_reserve(&piece, PIECE_BYTES), PIECE_BYTES, at);

		if (len <= 0)
			return len < 0 ? -errno : 0;
		buf_resize(&piece, (size_t)len);
		TRY(channel_send(&channel, INSIDE_OUTPUT, &piece, NULL));
	}
}

static int send_patch(int fd, int dir_fd, const struct save_spec *spec,
                      const struct patch_options *options, struct buf *notes, struct error *err)
{
	auto_work struct work work = WORK_NONE;
	auto_close int patch_fd = memfd_create("patch", MFD_CLOEXEC);

	if (patch_fd < 0)
		return error_set(err, errno, "cannot hold the patch");
	TRY(open_current(dir_fd, spec, &work, err));

	int incomplete = work_patch(&work, options, patch_fd, notes, err);

	TRY(incomplete);

	int result = send_file(patch_fd, fd);

	return result < 0 ? error_set(err, -result, "cannot send the patch") : incomplete;
}

void diff_request_serve(int fd, uint32_t flags, int dir_fd, const struct save_spec *spec,
                        const char *apply_command)
{
	auto_close int host_fd = dir_open(AT_FDCWD, spec->workspace, O_PATH | O_DIRECTORY, 0);
	const struct patch_options options = { flags & INSIDE_SUMMARY, flags & INSIDE_TERMINAL,
		                               host_fd < 0 ? -1 : host_fd, apply_command };
	auto_buf struct buf notes = { 0 };
	struct error err;
	int result = send_patch(fd, dir_fd, spec, &options, &notes, &err);

	if (result < 0) {
		auto_free char *line = said(err.text);

		buf_add_str(&notes, line);
	}
	inside_answer(fd, result == 0 ? 0 : STATUS_FAILED, NULL, &notes);
}
