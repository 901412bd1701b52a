#include "init/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"
#include "init/approval.h"
#include "init/listener.h"

/* Before the line returns, `>(tee)` and the like get a moment to finish writing. */
#define LINGER_MS 100
/* So that a flood of events cannot keep signals waiting. */
#define EVENTS_AT_ONCE 64

void watch_linger(struct watch *watch)
{
	watch->deadline = clock_deadline(LINGER_MS);
}

void watch_detach(struct watch *watch)
{
	watch->is_detached = true;
	watch->pipes = NULL;
	watch->deadline = NO_DEADLINE;
}

/* No shell is there to resume the line. In a session of its own, the kernel would not stop it. */
static void undo_ctrl_z(const struct watch *watch, pid_t pid, int status)
{
	if (watch->shares_session && pid == watch->bash && WIFSTOPPED(status) &&
	    WSTOPSIG(status) == SIGTSTP)
		kill(-watch->bash, SIGCONT);
}

static int reap(struct watch *watch)
{
	for (int i = 0; i < EVENTS_AT_ONCE; i++) {
		int status;
		pid_t pid = waitpid(-1, &status,
		                    WNOHANG | __WALL | (watch->shares_session ? WUNTRACED : 0));

		watch->more_events = pid > 0;
		watch->empty = pid < 0;
		if (pid <= 0)
			break;
		if (pid == watch->bash && !WIFSTOPPED(status) && watch->deadline == NO_DEADLINE &&
		    !watch->is_detached) {
			watch->bash_status = status;
			watch_linger(watch);
		}

		undo_ctrl_z(watch, pid, status);
		if (!watch->gate->is_on)
			listener_on_wait(watch->listener_fd, &watch->gate->tasks, pid, status);
		if (watch->gate->is_on || !WIFSTOPPED(status))
			TRY(gate_handle(watch->gate, pid, status));
	}
	return 0;
}

/* Takes signals and approvals. Returns 1 with the first other message. */
static int hear_runner(const struct watch *watch, struct message *ret_message)
{
	int result;

	while ((result = channel_next(watch->gate->reports, ret_message)) > 0 &&
	       (ret_message->type == MESSAGE_SIGNAL || ret_message->type == APPROVAL_REPLY)) {
		int number = signal_unpack(ret_message);

		if (ret_message->type == APPROVAL_REPLY)
			TRY(approval_hear(watch->gate, ret_message));
		/* To the whole group, as a terminal and sshd do. */
		if (number && watch->is_detached)
			kill(-1, number);
		else if (number && kill(-watch->bash, number) < 0 && watch->deadline == NO_DEADLINE)
			kill(watch->bash, number);
	}
	return result;
}

static uint64_t microseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

struct outcome watch_outcome(const struct watch *watch)
{
	struct outcome outcome = outcome_of_wait(watch->bash_status);
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	outcome.cpu_us = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
	outcome.peak_memory = (uint64_t)usage.ru_maxrss * 1024;
	outcome.only_init_left = watch->empty;
	return outcome;
}

void watch_start(struct watch *watch)
{
	watch->deadline = NO_DEADLINE;
	tasks_get(&watch->gate->tasks, watch->bash)->parent = 1;
}

int watch_next(struct watch *watch, struct message *ret_message)
{
	struct state_pipes *pipes = watch->pipes;
	struct channel *runner = watch->gate->reports;
	struct pollfd fds[] = { { watch->child_fd, POLLIN, 0 },
		                { runner->fd, POLLIN, 0 },
		                { pipes ? pipes->saved_fd : -1, POLLIN, 0 },
		                { pipes ? pipes->paused_fd : -1, POLLIN, 0 },
		                { watch->listener_fd, POLLIN, 0 },
		                { watch->loopback.hub.fd, POLLIN, 0 } };

	while (!watch->empty && clock_ms_until(watch->deadline) != 0) {
		int has_message = hear_runner(watch, ret_message);

		TRY(has_message);
		if (has_message)
			return WATCH_MESSAGE;
		TRY(approval_check_signals(watch->gate));
		poll(fds, ARRAY_LEN(fds),
		     watch->more_events ? 0
		                        : clock_ms_until(MIN(watch->deadline,
		                                             approval_deadline(watch->gate))));
		if (fds[0].revents)
			signals_next(watch->child_fd);
		if (fds[1].revents)
			TRY(channel_fill(runner));
		if (fds[4].revents & POLLIN)
			TRY(listener_serve(watch->listener_fd, watch->gate, &watch->loopback));
		if (fds[5].revents)
			loopback_serve(&watch->loopback);
		fds[5].fd = watch->loopback.hub.fd;
		TRY(reap(watch));
		if (pipes && (fds[2].revents || fds[3].revents) && watch->deadline == NO_DEADLINE &&
		    state_pipes_read(pipes))
			return WATCH_PAUSED;
	}
	return WATCH_ENDED;
}
