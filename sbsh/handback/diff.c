#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "handback/handback.h"
#include "handback/saved.h"
#include "work/patch.h"

static int write_patch(const struct session_entry *session, bool summary, int fd, struct error *err)
{
	auto_close int host_fd =
		dir_open(AT_FDCWD, session->workspace, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	auto_free char *command = session_command(session, "apply");
	struct patch_options options = { .summary = summary,
		                         .for_terminal = isatty(fd),
		                         .host_fd = host_fd < 0 ? -1 : host_fd,
		                         .apply_command = command };
	auto_saved struct saved saved = SAVED_NONE;
	auto_buf struct buf notes = { 0 };
	int result = saved_open(session, &saved, &notes, err);

	if (result == 0 && saved.work.workspace)
		result = work_patch(&saved.work, &options, fd, &notes, err);
	fputs(buf_str(&notes), stderr);
	TRY(result);
	if (result > 0 || (session->loss && !work_count_changes(&saved.work)))
		return STATUS_FAILED;
	for (size_t i = 0; i < saved.work.ref_count; i++)
		if (work_ref_is_pending(&saved.work.refs[i]))
			return STATUS_HAS_COMMITS;
	return 0;
}

int handback_write_patch(const struct session_entry *session, int fd, struct error *err)
{
	return write_patch(session, false, fd, err);
}

int handback_diff(const struct session_entry *session, bool summary, struct error *err)
{
	int status = write_patch(session, summary, STDOUT_FILENO, err);

	return status == STATUS_HAS_COMMITS ? 0 : status;
}
