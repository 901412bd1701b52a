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

char *handback_command(const struct session_entry *session, const char *command)
{
	struct buf line = { 0 };

	buf_printf(&line, "sbshctl %s", command);
	if (session->user) {
		buf_add_str(&line, " --user ");
		text_add_quoted(&line, session->user);
	}
	if (*session->name) {
		buf_add_str(&line, " --session ");
		text_add_quoted(&line, session->name);
	}
	return buf_take(&line);
}

int handback_diff(const struct session_entry *session, bool summary, struct error *err)
{
	auto_close int host_fd =
		dir_open(AT_FDCWD, session->workspace, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	auto_free char *command = handback_command(session, "apply");
	struct patch_options options = { .summary = summary,
		                         .for_terminal = isatty(STDOUT_FILENO),
		                         .host_fd = host_fd < 0 ? -1 : host_fd,
		                         .apply_command = command };
	auto_saved struct saved saved = SAVED_NONE;
	auto_buf struct buf notes = { 0 };
	int result = saved_open(session, &saved, &notes, err);

	if (result == 0 && saved.work.workspace)
		result = work_patch(&saved.work, &options, STDOUT_FILENO, &notes, err);
	fputs(buf_str(&notes), stderr);
	TRY(result);
	return result == 0 && saved.is_whole ? 0 : STATUS_FAILED;
}
