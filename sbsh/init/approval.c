#include "init/approval.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "init/tracee.h"
#include "wire/messages.h"

#define SIGNAL_CHECK_MS 100
#define STATUS_BYTES_MAX (1024UL * 1024)
#define BIT(signal) (1ULL << ((signal)-1))
/* Those that do not end a program which has only just been loaded. */
#define HARMLESS_SIGNALS \
	(BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGSTOP) | BIT(SIGTSTP) | \
	 BIT(SIGTTIN) | BIT(SIGTTOU))

/* Returns 1 if the reply is for a line, which is the caller's to handle. */
static int take_reply(struct gate *gate, const struct message *message,
                      struct approval_reply *ret_reply)
{
	void *owner;

	if (!approval_reply_unpack(message, ret_reply))
		return -EPROTO;
	TRY(approval_queue_finish(&gate->approvals, ret_reply->number, &owner));
	if (owner == gate)
		return 1;
	return owner ? gate_hear(gate, owner, ret_reply) : 0;
}

int approval_hear(struct gate *gate, const struct message *message)
{
	struct approval_reply reply;

	return take_reply(gate, message, &reply);
}

uint64_t approval_deadline(const struct gate *gate)
{
	return gate->approvals.len > 0 ? gate->next_signal_check : NO_DEADLINE;
}

static uint64_t signal_set(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

static bool has_fatal_signal(pid_t pid)
{
	auto_free char *path = xasprintf("/proc/%d/status", pid);
	auto_buf struct buf text = { 0 };

	file_read(AT_FDCWD, path, STATUS_BYTES_MAX, &text);

	const char *status = buf_str(&text);

	return (signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:")) &
	       ~(signal_set(status, "\nSigBlk:") | signal_set(status, "\nSigIgn:") |
	         HARMLESS_SIGNALS);
}

int approval_check_signals(struct gate *gate)
{
	if (clock_ms_until(approval_deadline(gate)) != 0)
		return 0;
	gate->next_signal_check = clock_deadline(SIGNAL_CHECK_MS);
	for (size_t i = gate->approvals.len; i-- > 0;) {
		struct task *task = gate->approvals.items[i].owner;

		if (!task || !has_fatal_signal(task->pid))
			continue;
		TRY(gate_give_up(gate, task));
		tracee_evict(task->pid, STATUS_REFUSED, NULL);
		ptrace(PTRACE_CONT, task->pid, 0L, 0L);
	}
	return 0;
}

/* A signal from the caller ends the wait. Only a script's later line gets that far. */
bool approval_await_line(struct gate *gate, const struct approval_request *request,
                         struct buf *advice)
{
	struct approval_reply reply = { .advice = "" };
	struct message message;
	int result = approval_queue_add(&gate->approvals, request, gate);

	while (result == 0 && (result = channel_wait(gate->reports, NO_DEADLINE, &message)) == 0) {
		if (message.type == APPROVAL_REPLY) {
			result = take_reply(gate, &message, &reply);
		} else if (signal_unpack(&message)) {
			(void)approval_queue_withdraw(&gate->approvals, gate);
			return false;
		}
	}
	if (result > 0 && !reply.is_approved)
		buf_printf(advice, "sbsh: %s\n", reply.advice);
	return result > 0 && reply.is_approved;
}
