#include "supervisor/running_commands.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/token_mask.h"
#include "base/dir.h"
#include "base/fd.h"
#include "supervisor/state_file.h"

#define LABEL_OFFSET (STATE_FILE_EVENT_COUNT * sizeof(struct audit_position))

void running_commands_join(int state_file_fd, const char *user, const char *line)
{
	struct command_label label = { .line_len = strlen(line) };
	struct timespec now = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);
	label.started_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
	snprintf(label.user, sizeof(label.user), "%s", user);
	snprintf(label.line, sizeof(label.line), "%s", line);
	token_mask(label.line, strlen(label.line),
	           label.line_len < sizeof(label.line) ? TEXT_ENDS : TEXT_IS_CUT);
	if (fd_write_at(state_file_fd, &label, sizeof(label), LABEL_OFFSET) == 0)
		(void)fcntl(state_file_fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
}

static bool find_holder(int fd, pid_t *ret_pid)
{
	struct flock lock = { .l_type = F_RDLCK };

	if (fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
		return false;
	*ret_pid = lock.l_pid;
	return true;
}

/* The directory may be a user's, who must not lead root to a file that a daemon has locked. */
static int open_state_file(const struct running_commands *running_commands, const char *id)
{
	auto_close int fd = openat(running_commands->dir_fd, id,
	                           O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	struct stat note;
	struct stat dir;

	if (fd < 0 || fstat(fd, &note) < 0 || fstat(running_commands->dir_fd, &dir) < 0 ||
	    !S_ISREG(note.st_mode) || note.st_uid != dir.st_uid)
		return -1;
	return take_fd(&fd);
}

static void add_if_running(struct running_commands *running_commands, const char *name)
{
	if (!record_is_id(name))
		return;

	auto_close int fd = open_state_file(running_commands, name);
	struct running_command entry;
	struct command_label *label = &entry.label;

	if (fd < 0 || !find_holder(fd, &entry.pid) ||
	    pread(fd, label, sizeof(*label), LABEL_OFFSET) != sizeof(*label))
		return;
	memcpy(entry.note, name, RECORD_ID_SIZE);
	memcpy(entry.id, name, RECORD_ID_SIZE);
	state_file_read_id(fd, entry.id);
	label->user[sizeof(label->user) - 1] = label->line[sizeof(label->line) - 1] = '\0';
	running_commands->entries =
		xreallocarray(running_commands->entries, running_commands->len + 1, sizeof(entry));
	running_commands->entries[running_commands->len++] = entry;
}

static int compare_age(const void *left, const void *right)
{
	uint64_t a = ((const struct running_command *)left)->label.started_us;
	uint64_t b = ((const struct running_command *)right)->label.started_us;

	return (a > b) - (a < b);
}

int running_commands_read(struct running_commands *running_commands, const char *log_path,
                          struct error *err)
{
	auto_free char *dir = audit_state_dir(log_path);
	auto_strv struct strv names = { 0 };

	*running_commands = (struct running_commands){
		.dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW)
	};

	int result = running_commands->dir_fd < 0 ? -errno
	                                          : dir_list(running_commands->dir_fd, ".", &names);

	if (result < 0)
		return error_set(err, -result, "cannot list the commands in %s", dir);
	for (size_t i = 0; i < names.len; i++)
		add_if_running(running_commands, names.items[i]);
	if (running_commands->len > 0)
		qsort(running_commands->entries, running_commands->len,
		      sizeof(*running_commands->entries), compare_age);
	return 0;
}

void running_commands_free(struct running_commands *running_commands)
{
	fd_close(&running_commands->dir_fd);
	free(running_commands->entries);
}

int running_commands_stop(const struct running_commands *running_commands,
                          const struct running_command *entry)
{
	if (entry->pid <= 0)
		return -EREMOTE;

	auto_close int pidfd = pidfd_open(entry->pid, 0);

	if (pidfd < 0)
		return -errno;

	auto_close int fd = open_state_file(running_commands, entry->note);
	pid_t holder;

	/* If the number holds the lock even now, it had not been reused when it was opened. */
	if (fd < 0 || !find_holder(fd, &holder) || holder != entry->pid)
		return -ESRCH;
	return pidfd_send_signal(pidfd, SIGTERM, NULL, 0) < 0 ? -errno : take_fd(&pidfd);
}
