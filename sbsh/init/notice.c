#include "init/notice.h"

#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "init/tracee.h"
#include "wire/messages.h"

#define COPIES_MAX 20

void notices_open(struct notices *notices, struct channel *runner, int output_fd, int error_fd)
{
	*notices = (struct notices){ .runner = runner, .error_fd = error_fd };
	fstat(output_fd, &notices->output);
	fstat(error_fd, &notices->error);
}

static bool is_same_file(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* The runner shows what is meant for a terminal, since it knows when the screen is free. */
void notices_tell(struct notices *notices, const char *message)
{
	auto_buf struct buf out = { 0 };

	if (notices->copied.len > COPIES_MAX || strv_contains(&notices->copied, message))
		return;
	strv_add(&notices->copied, message);
	if (notices->copied.len > COPIES_MAX)
		message = "sbsh: further refusals are only in the log\n";
	pack_str(&out, message);
	if (isatty(notices->error_fd))
		(void)channel_send(notices->runner, MESSAGE_NOTICE, &out, NULL);
	else
		(void)fd_write_all(notices->error_fd, message, strlen(message));
}

static bool is_read_by_keys(int fd)
{
	struct termios modes;

	return tcgetattr(fd, &modes) == 0 && !(modes.c_lflag & ICANON);
}

void notices_refuse(struct notices *notices, pid_t pid, const char *message)
{
	struct stat own = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd/2", pid);

	bool is_error = stat(path, &own) == 0 && is_same_file(&own, &notices->error);
	bool spoils_screen = is_error && is_read_by_keys(notices->error_fd);
	bool will_say = tracee_evict(pid, STATUS_REFUSED, spoils_screen ? NULL : message);

	if (!will_say || !(is_error || is_same_file(&own, &notices->output)))
		notices_tell(notices, message);
}
