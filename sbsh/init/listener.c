#include "init/listener.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "init/exec_call.h"
#include "init/restart.h"
#include "verdict/tracing.h"
#include "wire/messages.h"

#define UNREADABLE "a process whose memory this account cannot read can start no program"

/* False if a signal has taken the caller out of its call. */
static bool receive(int fd, struct seccomp_notif *ret_request)
{
	*ret_request = (struct seccomp_notif){ 0 };
	return ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, ret_request) == 0;
}

/* With 0 the call goes ahead. A failure means that the caller no longer waits. */
static void answer(int fd, const struct seccomp_notif *request, int error)
{
	struct seccomp_notif_resp response = {
		.id = request->id,
		.error = error,
		.flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
	};

	ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void explain_tracing(struct gate *gate)
{
	auto_free char *cause = tracing_cause(gate->rules);
	auto_free char *text = xasprintf("debuggers, strace and leak checks cannot work here: the "
	                                 "policy's %s makes sbsh trace each program itself",
	                                 cause);
	auto_free char *line = said(text);

	notices_tell(&gate->notices, line);
}

static int report(struct gate *gate, const struct exec_call *call, bool allowed)
{
	/* Init hears only of its own children's ends. */
	if (allowed && call->parent == 1)
		tasks_get(&gate->tasks, call->pid)->reported = true;
	if (!allowed)
		notices_tell(&gate->notices, "sbsh: refused: " UNREADABLE "\n");
	return exec_report_send(gate->reports,
	                        &(struct exec_report){ .pid = (uint32_t)call->pid,
	                                               .ppid = (uint32_t)call->parent,
	                                               .allowed = allowed,
	                                               .listed = allowed,
	                                               .unverified = true,
	                                               .path = call->path ?: "",
	                                               .rule = allowed ? "*" : UNREADABLE,
	                                               .argv = call->argv });
}

/* Init itself fails each exec that it does not record, or the file could appear just after. */
static int record_exec(int fd, const struct seccomp_notif *request, struct gate *gate)
{
	__attribute__((cleanup(exec_call_free))) struct exec_call call;
	int error = exec_call_read(request, &call);

	if (ioctl(fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &request->id) < 0)
		return 0;
	if (error == 0 || error == -EPERM)
		TRY(report(gate, &call, error == 0));
	answer(fd, request, error);
	return 0;
}

static void pass_debugger(int fd, struct task *task)
{
	if (task && task->is_wanted) {
		answer(fd, &(struct seccomp_notif){ .id = task->debugger_request }, 0);
		task->is_wanted = false;
	}
}

/* A thread has one tracer at most, and init can release only a thread that has stopped. */
static void yield_to_debugger(int fd, const struct seccomp_notif *request, struct tasks *tasks)
{
	pid_t caller = (pid_t)request->pid;
	pid_t wanted =
		request->data.args[0] == PTRACE_TRACEME ? caller : (pid_t)request->data.args[1];

	if (!restart_interrupt(wanted)) {
		answer(fd, request, 0);
		return;
	}

	struct task *task = tasks_get(tasks, wanted);

	pass_debugger(fd, task);
	task->is_wanted = true;
	task->debugger_request = request->id;
	/* The caller can stop only on its way out of the call, which it then makes again. */
	if (wanted == caller)
		answer(fd, request, -ERESTARTNOINTR);
}

void listener_on_wait(int fd, struct tasks *tasks, pid_t pid, int wait_status)
{
	struct task *task = tasks_find(tasks, pid);

	if (WIFSTOPPED(wait_status))
		restart_on_stop(pid, wait_status, task && task->is_wanted);
	pass_debugger(fd, task);
}

int listener_serve(int fd, struct gate *gate, struct loopback *loopback)
{
	struct seccomp_notif request;
	int error = 0;

	if (!receive(fd, &request))
		return 0;
	switch (request.data.nr) {
	case SYS_execve:
	case SYS_execveat:
		if ((pid_t)request.pid != gate->bash)
			return record_exec(fd, &request, gate);
		gate->bash = 0;
		break;
	case SYS_bind:
	case SYS_connect:
		if (request.data.args[2] != sizeof(struct sockaddr_un))
			loopback_sync(loopback);
		break;
	case SYS_rt_sigaction:
		restart_on_sigaction((pid_t)request.pid, request.data.args[1]);
		break;
	default:
		if (!gate->is_on) {
			yield_to_debugger(fd, &request, &gate->tasks);
			return 0;
		}
		explain_tracing(gate);
		error = -EPERM;
	}
	answer(fd, &request, error);
	return 0;
}

bool listener_pass_bash(int fd, pid_t bash)
{
	auto_close int bash_fd = (int)syscall(SYS_pidfd_open, bash, 0);
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { bash_fd, POLLIN, 0 } };
	struct seccomp_notif request;

	if (bash_fd < 0 || poll(fds, ARRAY_LEN(fds), -1) < 0 || !(fds[0].revents & POLLIN) ||
	    !receive(fd, &request))
		return false;
	answer(fd, &request, 0);
	return true;
}
