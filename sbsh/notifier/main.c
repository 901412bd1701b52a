/*
 * sbsh-notify: fetches one account's asks, refusals and limits from the logger, and runs the
 * `notify` program for each. No command waits for it. It leaves when it has been idle for a while.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/logger_client.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/filter.h"

#define PROGRAM_PATIENCE_MS 30000
/* So many records go out at once, and after them one in each pause. */
#define BURST 10
#define PAUSE_MS 3000
#define IDLE_MS 3000

static _Noreturn void exec_program(char *program, int input_fd)
{
	if (setpgid(0, 0) == 0 && dup2(input_fd, STDIN_FILENO) == STDIN_FILENO)
		execv(program, (char *[]){ program, NULL });
	_exit(errno == ENOENT ? STATUS_REFUSED + 1 : STATUS_REFUSED);
}

static int await_program(pid_t pid, const char *program, struct error *err)
{
	auto_close int pidfd = pidfd_open(pid, 0);
	bool is_late = poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, PROGRAM_PATIENCE_MS) == 0;
	int status = 0;

	if (is_late)
		kill(-pid, SIGKILL);
	waitpid(pid, &status, 0);
	if (is_late)
		return error_msg(err, "%s was killed after %d s", program,
		                 PROGRAM_PATIENCE_MS / 1000);
	if (WIFSIGNALED(status))
		return error_msg(err, "%s died of signal %d", program, WTERMSIG(status));
	return status ? error_msg(err, "%s ended with status %d", program, WEXITSTATUS(status)) : 0;
}

/* A file, unlike a pipe, takes the whole record whether or not the program reads. */
static int run_program(char *program, struct bytes record, struct error *err)
{
	auto_close int input_fd = memfd_create("record", MFD_CLOEXEC);
	pid_t pid =
		input_fd < 0 || fd_write_at(input_fd, record.data, record.len, 0) < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start %s", program);
	if (pid == 0)
		exec_program(program, input_fd);
	return await_program(pid, program, err);
}

static void deliver(struct logger_client *logger, char *program, struct bytes record)
{
	json_auto_t *failure = record_fields("notify");
	struct error err;

	if (run_program(program, record, &err) == 0)
		return;
	record_text(failure, "reason", err.text);
	(void)logger_append(logger, failure, &err);
}

/* After the shutdown the logger has a new process started, but may just have sent a last record. */
static int fetch(struct channel *logger, const char *program, bool is_behind,
                 struct message *ret_record)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, program);
	pack_u32(&body, is_behind);
	TRY(channel_send(logger, LOGGER_NEXT_RECORD, &body, NULL));

	int result = channel_wait(logger, clock_deadline(IDLE_MS), ret_record);

	if (result != -ETIMEDOUT)
		return result;
	shutdown(logger->fd, SHUT_WR);
	return channel_wait(logger, NO_DEADLINE, ret_record);
}

static void serve(struct logger_client *logger, char *program)
{
	struct message record;

	for (size_t count = 0; fetch(&logger->channel, program, count >= BURST, &record) == 0;) {
		uint64_t next = clock_deadline(PAUSE_MS);

		deliver(logger, program, record.body);
		if (++count >= BURST)
			poll(NULL, 0, clock_ms_until(next));
	}
}

int main(int argc, char **argv)
{
	auto_logger_client struct logger_client logger = logger_client_of(SPAWN_FIRST_FD);
	struct error err;

	if (argc != 2 || fcntl(SPAWN_FIRST_FD, F_GETFD) < 0) {
		say(NOTIFIER_NAME " is started by sbshd and agent-sandbox, not by hand");
		return STATUS_FAILED;
	}
	if (spawn_begin(NOTIFIER_NAME, 0, &err) < 0 || chdir("/") < 0 ||
	    setenv("PATH", IMAGE_PATH, 0) < 0 || filter_load(FILTER_CONTAINER, &err) < 0)
		return STATUS_FAILED;
	setsid();
	signals_reset();
	serve(&logger, argv[1]);
	return 0;
}
