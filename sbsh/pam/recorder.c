#include "pam/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <security/pam_ext.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#define PATIENCE_MS 5000
#define COMPLAINT_SIZE 1200

/* The program gets no variable and none of the service's descriptors. Returns an errno. */
static int start(const char *const *argv, int complaint_fd, pid_t *ret_pid)
{
	posix_spawn_file_actions_t actions;
	int result = posix_spawn_file_actions_init(&actions);

	if (result != 0)
		return result;
	if (!(result = posix_spawn_file_actions_adddup2(&actions, complaint_fd, STDERR_FILENO)) &&
	    !(result = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDWR, 0)) &&
	    !(result = posix_spawn_file_actions_adddup2(&actions, 0, STDOUT_FILENO)) &&
	    !(result = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1)))
		result = posix_spawn(ret_pid, argv[0], &actions, NULL, (char *const *)argv,
		                     (char *[]){ NULL });
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

/* The pipe tells how it went, since the service may collect or ignore the status of any child. */
static void finish(pid_t pid, int complaint_fd, char ret_complaint[COMPLAINT_SIZE])
{
	struct pollfd watched = { complaint_fd, POLLIN, 0 };
	int status;

	if (TEMP_FAILURE_RETRY(poll(&watched, 1, PATIENCE_MS)) <= 0) {
		kill(pid, SIGKILL);
		snprintf(ret_complaint, COMPLAINT_SIZE, "the audit log does not respond");
	} else if (read(complaint_fd, ret_complaint, COMPLAINT_SIZE - 1) > 0) {
		ret_complaint[strcspn(ret_complaint, "\n")] = '\0';
	}
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && WIFSIGNALED(status) &&
	    !ret_complaint[0])
		snprintf(ret_complaint, COMPLAINT_SIZE, "signal %d ended the recorder",
		         WTERMSIG(status));
}

bool recorder_run(pam_handle_t *pam, const char *const argv[ARGUMENT_COUNT + 1])
{
	char complaint[COMPLAINT_SIZE] = "";
	int ends[2] = { -1, -1 };
	int result = pipe2(ends, O_CLOEXEC) < 0 ? errno : 0;
	pid_t pid;

	if (result == 0) {
		result = start(argv, ends[1], &pid);
		close(ends[1]);
		if (result == 0)
			finish(pid, ends[0], complaint);
		close(ends[0]);
	}
	if (result != 0)
		snprintf(complaint, sizeof(complaint), "cannot run %s: %s", argv[0],
		         strerror(result));
	if (complaint[0])
		pam_syslog(pam, LOG_ERR, "the %s of %s is not recorded: %s", argv[ARGUMENT_EVENT],
		           argv[ARGUMENT_USER], complaint);
	return !complaint[0];
}
