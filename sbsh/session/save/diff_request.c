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

static void add_note(struct buf *notes, const char *text)
{
	auto_free char *line = said(text);

	buf_add_str(notes, line);
}

static int send_patch(int fd, int dir_fd, const struct diff_request *request,
                      const struct patch_options *options, struct buf *notes, struct error *err)
{
	auto_work struct work work = WORK_NONE;
	auto_close int patch_fd = memfd_create("patch", MFD_CLOEXEC);

	if (patch_fd < 0)
		return error_set(err, errno, "cannot hold the patch");
	if (request->failure)
		return error_msg(err, "%s", request->failure);
	TRY(open_saved(dir_fd, &work, err));

	int incomplete = work_patch(&work, options, patch_fd, notes, err);

	TRY(incomplete);
	/* An empty patch must not pass for a session in which nothing was done. */
	if (request->loss && lseek(patch_fd, 0, SEEK_END) == 0)
		return error_msg(err, "%s; `sbsh reset` clears this", request->loss);
	if (request->loss)
		add_note(notes, request->loss);

	int result = send_file(patch_fd, fd);

	return result < 0 ? error_set(err, -result, "cannot send the patch") : incomplete;
}

void diff_request_serve(int fd, int dir_fd, const struct diff_request *request)
{
	auto_close int host_fd = dir_open(AT_FDCWD, request->workspace, O_PATH | O_DIRECTORY, 0);
	const struct patch_options options = { request->flags & INSIDE_SUMMARY,
		                               request->flags & INSIDE_TERMINAL,
		                               host_fd < 0 ? -1 : host_fd, request->apply_command };
	auto_buf struct buf notes = { 0 };
	struct error err;
	int result = send_patch(fd, dir_fd, request, &options, &notes, &err);

	if (result < 0)
		add_note(&notes, err.text);
	inside_answer(fd, result == 0 ? 0 : STATUS_FAILED, NULL, &notes);
}
