#include "init/gate.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/text.h"
#include "init/restart.h"
#include "init/tracee.h"
#include "verdict/lineage.h"
#include "wire/messages.h"

int gate_attach(pid_t pid, struct error *err)
{
	const long options = PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
	                     PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD;

	if (ptrace(PTRACE_SEIZE, pid, 0L, options) == 0)
		return 0;

	int result = error_set(err, errno, "cannot trace the command");

	error_advise(err, "set the sysctl kernel.yama.ptrace_scope to 0 or 1, and do not run sbsh "
	                  "under a debugger; `mode = untraced` does without the gate");
	return result;
}

/* A failure means that the task has been killed, which waitpid() will tell. */
static void resume(pid_t pid, long signal)
{
	ptrace(PTRACE_CONT, pid, 0L, signal);
}

static pid_t event_pid(pid_t pid)
{
	unsigned long other = 0;

	ptrace(PTRACE_GETEVENTMSG, pid, 0L, &other);
	return (pid_t)other;
}

static void release(struct gate *gate, struct task *task)
{
	task->held = false;
	gate->held--;
	resume(task->pid, 0);
}

static bool is_traced(pid_t pid)
{
	siginfo_t info;

	return pid > 0 &&
	       waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void on_birth(struct gate *gate, pid_t pid)
{
	pid_t child_pid = event_pid(pid);

	/* An entry for a child that has died would pass to the next process with its pid. */
	if (is_traced(child_pid)) {
		struct task *child = tasks_get(&gate->tasks, child_pid);

		child->parent = pid;
		child->lineage = tasks_get(&gate->tasks, pid)->lineage;
		if (child->held)
			release(gate, child);
	}
	resume(pid, 0);
}

/* A new task's first stop, a stop by job control, or the end of that. */
static void on_stop(struct gate *gate, pid_t pid, int signal)
{
	if (!tasks_find(&gate->tasks, pid)) {
		tasks_get(&gate->tasks, pid)->held = true;
		gate->held++;
	} else if (signal == SIGTRAP) {
		resume(pid, 0);
	} else {
		ptrace(PTRACE_LISTEN, pid, 0L, 0L);
	}
}

static void refuse_unknown(struct loaded *loaded, const char *reason,
                           struct exec_verdict *ret_verdict)
{
	auto_free char *text = xasprintf("refused: %.200s: %s", loaded->argv.items[0], reason);

	*ret_verdict = (struct exec_verdict){ .path = xstrdup(loaded->exe_path),
		                              .argv = loaded->argv,
		                              .rule = xstrdup(reason),
		                              .message = said(text) };
	loaded->argv = (struct strv){ 0 };
}

static void decide(struct gate *gate, const struct task *task, struct exec_verdict *ret_verdict)
{
	struct loaded loaded;
	struct error err;

	if (tracee_inspect(task->pid, &loaded, &err) < 0)
		refuse_unknown(&loaded, err.text, ret_verdict);
	else
		exec_decide(gate->rules,
		            &(struct exec_facts){ .exe_fd = loaded.exe_fd,
		                                  .exe_path = loaded.exe_path,
		                                  .cwd_fd = loaded.cwd_fd,
		                                  .asked = loaded.asked,
		                                  .argv = &loaded.argv,
		                                  .lineage = task->lineage,
		                                  .pid = task->pid },
		            ret_verdict);
	loaded_free(&loaded);
}

/* A process that is killed while it is being read looks unidentifiable, and is no refusal. */
static bool is_stopped(pid_t pid)
{
	return event_pid(pid) != 0;
}

static int report(struct gate *gate, struct task *task, const struct exec_verdict *verdict,
                  const char *approval)
{
	TRY(exec_report_send(gate->reports, &(struct exec_report){ .pid = (uint32_t)task->pid,
	                                                           .ppid = (uint32_t)task->parent,
	                                                           .allowed = verdict->allowed,
	                                                           .listed = verdict->listed,
	                                                           .path = verdict->path,
	                                                           .rule = verdict->rule,
	                                                           .approval = approval,
	                                                           .argv = verdict->argv }));
	task->reported = true;
	return 0;
}

static int report_and_enforce(struct gate *gate, struct task *task,
                              const struct exec_verdict *verdict, const char *approval)
{
	TRY(report(gate, task, verdict, approval));
	task->lineage = verdict->lineage;
	if (!verdict->allowed)
		notices_refuse(&gate->notices, task->pid, verdict->message);
	else if (verdict->hides_asked)
		tracee_hide_asked(task->pid);
	resume(task->pid, 0);
	return 0;
}

static bool is_same_request(const struct approval_request *request, const struct buf *packed)
{
	auto_buf struct buf own = { 0 };

	approval_request_pack(0, request, &own);
	return buf_equal(&own, packed);
}

static void approve(struct exec_verdict *verdict)
{
	free(verdict->rule);
	verdict->rule = xstrdup("approved by a person");
	verdict->allowed = verdict->listed = true;
}

/* A script or a program may have been rewritten while the person looked at its digest. */
static bool is_unchanged(struct gate *gate, const struct task *task, const struct buf *packed)
{
	struct exec_verdict now;

	decide(gate, task, &now);

	bool is_same = is_same_request(&now.approval, packed);

	exec_verdict_free(&now);
	return is_same;
}

static void forget_awaited(struct task *task)
{
	exec_verdict_free(task->awaited);
	free(take_ptr(&task->awaited));
}

int gate_hear(struct gate *gate, struct task *task, const struct approval_reply *reply)
{
	struct exec_verdict *verdict = task->awaited;
	auto_buf struct buf packed = { 0 };

	approval_request_pack(0, &verdict->approval, &packed);
	if (reply->is_approved &&
	    (!verdict->approval.digest || is_unchanged(gate, task, &packed))) {
		approve(verdict);
		if (lineage_awaits_interpreter(verdict->lineage))
			buf_add(&task->approved_script, packed.data, packed.len);
	} else {
		auto_free char *message = take_ptr(&verdict->message);

		verdict->message =
			xasprintf("%ssbsh: %s\n", message,
		                  reply->is_approved ? "it has changed since it was approved"
		                                     : reply->advice);
	}

	int result = report_and_enforce(gate, task, verdict, reply->id);

	forget_awaited(task);
	return result;
}

int gate_give_up(struct gate *gate, struct task *task)
{
	int result = report(gate, task, task->awaited, NULL);

	forget_awaited(task);
	TRY(result);
	return approval_queue_withdraw(&gate->approvals, task);
}

/* Takes over the verdict. The task stays stopped until gate_hear(). */
static int await_approval(struct gate *gate, struct task *task, struct exec_verdict *verdict)
{
	task->awaited = xmalloc(sizeof(*verdict));
	*task->awaited = *verdict;
	*verdict = (struct exec_verdict){ 0 };
	return approval_queue_add(&gate->approvals, &task->awaited->approval, task);
}

static int enforce(struct gate *gate, struct task *task, struct exec_verdict *verdict)
{
	auto_buf struct buf script = task->approved_script;

	task->approved_script = (struct buf){ 0 };
	if (script.len > 0 && is_same_request(&verdict->approval, &script))
		approve(verdict);
	if (!verdict->allowed && !is_stopped(task->pid))
		return 0;
	if (!verdict->allowed && verdict->approval.ground != GROUND_NONE)
		return await_approval(gate, task, verdict);
	return report_and_enforce(gate, task, verdict, NULL);
}

static int on_exec(struct gate *gate, pid_t pid)
{
	pid_t thread = event_pid(pid);
	struct exec_verdict verdict;

	/* A thread that execs takes over its leader's number, and no exit is reported for its own.
	 */
	if (thread != pid)
		tasks_remove(&gate->tasks, thread);
	if (pid == gate->bash) {
		gate->bash = 0;
		resume(pid, 0);
		return 0;
	}

	struct task *task = tasks_get(&gate->tasks, pid);

	decide(gate, task, &verdict);

	int result = enforce(gate, task, &verdict);

	exec_verdict_free(&verdict);
	return result;
}

/* A parent that was killed within fork() reports no birth. Its child goes on, with no grants. */
static void release_orphans(struct gate *gate)
{
	for (struct task *task = NULL; gate->held && (task = tasks_next(&gate->tasks, task));)
		if (task->held && tracee_parent(task->pid) == 1)
			release(gate, task);
}

static int on_death(struct gate *gate, pid_t pid, int wait_status)
{
	struct task *task = tasks_find(&gate->tasks, pid);

	if (task && task->awaited)
		TRY(gate_give_up(gate, task));

	bool reported = task && task->reported;
	struct exit_report exit = { (uint32_t)pid, outcome_of_wait(wait_status).status };

	gate->held -= task && task->held;
	tasks_remove(&gate->tasks, pid);
	if (WIFSIGNALED(wait_status))
		release_orphans(gate);
	return reported ? exit_report_send(gate->reports, &exit) : 0;
}

int gate_handle(struct gate *gate, pid_t pid, int wait_status)
{
	if (!WIFSTOPPED(wait_status))
		return on_death(gate, pid, wait_status);
	switch (wait_status >> 16) {
	case PTRACE_EVENT_EXEC:
		return on_exec(gate, pid);
	case PTRACE_EVENT_FORK:
	case PTRACE_EVENT_VFORK:
	case PTRACE_EVENT_CLONE:
		on_birth(gate, pid);
		return 0;
	case PTRACE_EVENT_STOP:
		on_stop(gate, pid, WSTOPSIG(wait_status));
		return 0;
	default:
		restart_broken_call(pid);
		resume(pid, WSTOPSIG(wait_status));
		return 0;
	}
}
