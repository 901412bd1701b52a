#include "mcp/tool_command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"

#define READ_BYTES (64 * 1024)
/* Between SIGTERM and the hang-up, for a command that has run out of time. */
#define GRACE_MS 1000

static int open_input(const struct bytes *input)
{
	if (!input)
		return open("/dev/null", O_RDONLY | O_CLOEXEC);

	auto_close int fd = memfd_create("sbsh-input", MFD_CLOEXEC);

	return fd < 0 || fd_write_at(fd, input->data, input->len, 0) < 0 ? -1 : take_fd(&fd);
}

/* A child makes the call, which waits, so that this process can read the output meanwhile. */
static pid_t start(const struct client *client, const struct tool_command *tool_command,
                   int ret_fds[2])
{
	auto_fd_list struct fd_list streams = { { open_input(tool_command->input), -1, -1 },
		                                STREAM_COUNT };
	pid_t parent = getpid();

	for (int i = 0; i < 2; i++) {
		int ends[2];

		if (streams.fds[0] < 0 || pipe2(ends, O_CLOEXEC) < 0)
			return -1;
		ret_fds[i] = ends[0];
		streams.fds[i + 1] = ends[1];
	}

	pid_t pid = fork();

	if (pid != 0)
		return pid;
	fd_close(&ret_fds[0]);
	fd_close(&ret_fds[1]);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(STATUS_FAILED);
	_exit(client_call(client, &(struct call){ .line = tool_command->line, .fds = streams }));
}

static void take_output(struct pollfd *source, struct excerpt *excerpt)
{
	char data[READ_BYTES];

	if (!source->revents)
		return;

	ssize_t got = TEMP_FAILURE_RETRY(read(source->fd, data, sizeof(data)));

	if (got > 0)
		excerpt_add(excerpt, data, (size_t)got);
	else
		fd_close(&source->fd);
}

/* Returns whether time ran out. */
static bool collect(struct tool_command *tool_command, pid_t pid, const int fds[2])
{
	struct pollfd sources[] = { { fds[0], POLLIN, 0 }, { fds[1], POLLIN, 0 } };
	uint64_t deadline =
		tool_command->timeout_ms ? clock_deadline(tool_command->timeout_ms) : NO_DEADLINE;
	bool timed_out = false;

	while (sources[0].fd >= 0 || sources[1].fd >= 0) {
		if (poll(sources, ARRAY_LEN(sources), clock_ms_until(deadline)) > 0) {
			take_output(&sources[0], &tool_command->out);
			take_output(&sources[1], &tool_command->err);
		}
		if (tool_command->stops_at_max && tool_command->out.total > tool_command->out.max)
			fd_close(&sources[0].fd);
		if (clock_ms_until(deadline) == 0) {
			kill(pid, timed_out ? SIGKILL : SIGTERM);
			deadline = timed_out ? NO_DEADLINE : clock_deadline(GRACE_MS);
			timed_out = true;
		}
	}
	return timed_out;
}

static void fail(struct tool_command *tool_command, int status, const char *reason)
{
	auto_free char *line = said(reason);

	excerpt_add(&tool_command->err, line, strlen(line));
	tool_command->status = status;
}

void tool_command_run(const struct client *client, struct tool_command *tool_command)
{
	int fds[2] = { -1, -1 };
	int wait_status = 0;
	pid_t pid = start(client, tool_command, fds);

	if (pid < 0) {
		fd_close(&fds[0]);
		fd_close(&fds[1]);
		fail(tool_command, STATUS_FAILED,
		     "the MCP server is short of processes or descriptors");
		return;
	}

	bool timed_out = collect(tool_command, pid, fds);

	if (TEMP_FAILURE_RETRY(waitpid(pid, &wait_status, 0)) < 0)
		fail(tool_command, STATUS_FAILED, "the command's status was lost");
	else if (timed_out)
		fail(tool_command, STATUS_TIMEOUT,
		     "the command ran out of the time that the call gave it");
	else
		tool_command->status = (int)outcome_of_wait(wait_status).status;
}

void tool_command_free(struct tool_command *tool_command)
{
	buf_free(&tool_command->out.kept);
	buf_free(&tool_command->err.kept);
}
