#include "launcher/patch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/aside.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "handback/handback.h"

#define COPY_BYTES (64 * 1024)

static _Noreturn void stand_in(pid_t child, const sigset_t *signals)
{
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		int number = sigwaitinfo(signals, NULL);

		if (number > 0 && number != SIGCHLD)
			kill(child, number);
	}
	_exit((int)outcome_of_wait(status).status);
}

int patch_shelter(struct error *err)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM, SIGCHLD };
	pid_t parent = getpid();
	sigset_t signals;
	sigset_t before;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		sigaddset(&signals, numbers[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &before);

	pid_t child = fork();

	if (child > 0)
		stand_in(child, &signals);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (child < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0)
		return error_set(err, errno, "cannot start the process that saves the patch");
	return getppid() == parent ? 0 : error_msg(err, "the MCP server was killed");
}

int patch_prepare(const char *path, struct engine *engine, int *ret_fd, struct error *err)
{
	if (!path)
		return 0;
	*ret_fd = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666);
	if (*ret_fd < 0)
		return error_set(err, errno, "cannot write the patch to %s", path);
	engine->patch_path = realpath(path, NULL);
	return 0;
}

static int copy_all(int from_fd, int to_fd)
{
	char bytes[COPY_BYTES];
	ssize_t len;

	for (off_t at = 0; (len = pread(from_fd, bytes, sizeof(bytes), at)) > 0; at += len)
		TRY(fd_write_all(to_fd, bytes, (size_t)len));
	return len < 0 ? -errno : 0;
}

static int replace_file(const char *path, const struct stat *old, int patch_fd)
{
	auto_free char *name = aside_name();
	auto_free char *aside = xasprintf("%.*s%s", (int)(path_name(path) - path), path, name);
	auto_close int fd = open(aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;

	int result = copy_all(patch_fd, fd);

	(void)!fchown(fd, old->st_uid, old->st_gid);
	if (result == 0 && (fchmod(fd, old->st_mode & ACCESSPERMS) < 0 || fsync(fd) < 0 ||
	                    rename(aside, path) < 0))
		result = -errno;
	if (result < 0)
		unlink(aside);
	return result;
}

/* A stream is written as it is, and so is a file that is mounted or in another's directory. */
static int deliver(const char *spelled, int fd, int patch_fd)
{
	auto_free char *path = realpath(spelled, NULL);
	bool is_stream = text_after(spelled, "/dev/std") || text_after(spelled, "/dev/fd/");
	struct stat old;

	if (fstat(fd, &old) < 0)
		return -errno;
	if (!S_ISREG(old.st_mode))
		return copy_all(patch_fd, fd);
	if (lseek(patch_fd, 0, SEEK_END) == 0) {
		if (old.st_size > 0)
			say("this run has changed no file, so %s stays as it was", spelled);
		return 0;
	}

	int result = is_stream ? -EBUSY : replace_file(path ? path : spelled, &old, patch_fd);

	if (result != -EBUSY && result != -EACCES && result != -EPERM && result != -EROFS)
		return result;
	return ftruncate(fd, 0) < 0 ? -errno : copy_all(patch_fd, fd);
}

static int make_and_deliver(const char *path, int fd, const struct session_entry *session,
                            struct error *err)
{
	auto_close int patch_fd = memfd_create("patch", MFD_CLOEXEC);

	if (patch_fd < 0)
		return error_set(err, errno, "cannot hold the patch");

	int status = session ? handback_write_patch(session, patch_fd, err) : 0;

	TRY(status);

	int result = deliver(path, fd, patch_fd);

	if (result < 0)
		return error_set(err, -result, "cannot write the patch to %s", path);
	return status == STATUS_FAILED ? error_msg(err, "the patch is not whole") : status;
}

/* A signal that is meant for the command must not end the saving of its work. */
enum delivery patch_write(const char *path, int fd, const struct session_entry *session)
{
	auto_close int signal_fd =
		signals_open((const int[]){ SIGHUP, SIGINT, SIGTERM, SIGPIPE, 0 });
	struct error err;
	int result = make_and_deliver(path, fd, session, &err);

	if (result >= 0)
		return result == STATUS_HAS_COMMITS ? DELIVERED_FILES : DELIVERED_ALL;
	say("%s", err.text);
	return DELIVERED_NOTHING;
}
