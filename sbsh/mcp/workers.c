#include "mcp/workers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"

#define READ_BYTES (64UL * 1024)

static _Noreturn void run_worker(work_fn *work, const struct tool_context *context,
                                 const struct rpc_request *request, pid_t server, int answer_fd)
{
	struct buf answer = { 0 };

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != server ||
	    fd_silence_standard() < 0)
		_exit(STATUS_FAILED);
	work(context, request, &answer);
	_exit(fd_write_all(answer_fd, answer.data, answer.len) < 0);
}

void workers_start(struct workers *workers, work_fn *work, const struct tool_context *context,
                   const struct rpc_request *request, struct buf *answer)
{
	struct worker *worker = workers->slots;
	pid_t server = getpid();
	int ends[2] = { -1, -1 };

	if (workers->busy == WORKERS_MAX) {
		rpc_error(answer, request->id, RPC_INTERNAL_ERROR,
		          "the limit is %d calls at once; try again when one has ended",
		          WORKERS_MAX);
		return;
	}
	while (worker->id)
		worker++;

	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (pid == 0)
		run_worker(work, context, request, server, ends[1]);
	fd_close(&ends[1]);
	if (pid < 0) {
		fd_close(&ends[0]);
		rpc_error(answer, request->id, RPC_INTERNAL_ERROR, "cannot fork; try again");
		return;
	}
	*worker = (struct worker){ .id = json_incref(request->id), .pid = pid, .fd = ends[0] };
	workers->busy++;
}

size_t workers_watch(const struct workers *workers, struct pollfd ret_fds[WORKERS_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < WORKERS_MAX; i++) {
		const struct worker *worker = &workers->slots[i];

		ret_fds[i] = (struct pollfd){ worker->id ? worker->fd : -1, POLLIN, 0 };
		if (worker->id)
			count = i + 1;
	}
	return count;
}

static void end_worker(struct workers *workers, struct worker *worker)
{
	kill(worker->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
	fd_close(&worker->fd);
	buf_free(&worker->answer);
	json_decref(take_ptr(&worker->id));
	workers->busy--;
}

static void read_answer(struct workers *workers, struct worker *worker, struct buf *answers)
{
	struct buf *answer = &worker->answer;
	ssize_t got = read(worker->fd, buf_reserve(answer, READ_BYTES), READ_BYTES);

	if (got > 0) {
		buf_resize(answer, answer->len + (size_t)got);
		return;
	}
	if (answer->len > 0 && answer->data[answer->len - 1] == '\n')
		buf_add(answers, answer->data, answer->len);
	else
		rpc_error(answers, worker->id, RPC_INTERNAL_ERROR, "the call's process died");
	end_worker(workers, worker);
}

void workers_collect(struct workers *workers, const struct pollfd fds[WORKERS_MAX],
                     struct buf *answers)
{
	for (size_t i = 0; i < WORKERS_MAX; i++)
		if (fds[i].revents)
			read_answer(workers, &workers->slots[i], answers);
}

void workers_cancel(struct workers *workers, const json_t *id)
{
	for (size_t i = 0; i < WORKERS_MAX; i++)
		if (json_equal(workers->slots[i].id, id))
			end_worker(workers, &workers->slots[i]);
}

void workers_cancel_all(struct workers *workers)
{
	for (size_t i = 0; i < WORKERS_MAX; i++)
		workers_cancel(workers, workers->slots[i].id);
}
