#include "init/watch.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"

/* Background jobs end with the line, but `>(tee)` and the like get a moment to finish writing. */
#define LINGER_MS 100
/* So that a flood of events cannot keep signals waiting. */
#define EVENTS_AT_ONCE 64

struct watch {
	struct gate *gate;
	pid_t bash;
	int bash_status;
	uint64_t deadline; /* Set when bash has ended. */
	bool more_events;
	bool empty;
};

static int reap(struct watch *watch)
{
	for (int i = 0; i < EVENTS_AT_ONCE; i++) {
		int status;
		pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);

		watch->more_events = pid > 0;
		watch->empty = pid < 0;
		if (pid <= 0)
			break;
		if (pid == watch->bash && !WIFSTOPPED(status) && watch->deadline == NO_DEADLINE) {
			watch->bash_status = status;
			watch->deadline = clock_deadline(LINGER_MS);
		}

		int result = gate_handle(watch->gate, pid, status);

		if (result < 0)
			return result;
	}
	return 0;
}

static int pass_signals_on(const struct watch *watch)
{
	struct message message;
	int result;

	while ((result = channel_next(watch->gate->reports, &message)) > 0) {
		int number = signal_unpack(&message);

		/* To the whole group, as a terminal and sshd do. */
		if (number && kill(-watch->bash, number) < 0 && watch->deadline == NO_DEADLINE)
			kill(watch->bash, number);
	}
	return result;
}

static uint64_t microseconds(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

static struct outcome outcome_of(const struct watch *watch)
{
	struct outcome outcome = outcome_of_wait(watch->bash_status);
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	outcome.cpu_us = microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
	outcome.peak_memory = (uint64_t)usage.ru_maxrss * 1024;
	outcome.only_init_left = watch->empty;
	return outcome;
}

int watch_command(struct gate *gate, pid_t bash, int child_fd, struct outcome *ret_outcome)
{
	struct watch watch = { .gate = gate, .bash = bash, .deadline = NO_DEADLINE };
	struct pollfd fds[] = { { child_fd, POLLIN, 0 }, { gate->reports->fd, POLLIN, 0 } };
	int result;

	tasks_get(&gate->tasks, bash)->parent = 1;
	while (!watch.empty && clock_ms_until(watch.deadline) != 0) {
		if ((result = pass_signals_on(&watch)) < 0)
			return result;
		poll(fds, ARRAY_LEN(fds), watch.more_events ? 0 : clock_ms_until(watch.deadline));
		if (fds[0].revents)
			signals_next(child_fd);
		if ((fds[1].revents && (result = channel_fill(gate->reports)) < 0) ||
		    (result = reap(&watch)) < 0)
			return result;
	}
	*ret_outcome = outcome_of(&watch);
	return 0;
}
