#include "launcher/patch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "policy/file/fault.h"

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
	TRY(policy_override(engine->policy, "--patch", "writes", "keep", err));
	TRY(policy_override(engine->policy, "--patch", "keep_for", "none", err));
	*ret_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, 0666);
	if (*ret_fd < 0)
		return error_set(err, errno, "cannot write the patch to %s", path);
	engine->patch_path = realpath(path, NULL);
	return 0;
}

int patch_save(const struct launch *launch, int fd, int status)
{
	struct client client = { local_connect, launch, "agent-sandbox", "" };
	auto_close int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	/* A signal that is meant for the command must not end the saving of its work. */
	struct call call = { .line = INSIDE_SBSH " diff",
		             .fds = { { null, fd, STDERR_FILENO }, STREAM_COUNT },
		             .is_deaf = true };
	struct error ignored;

	if (fd < 0)
		return status;
	policy_override(launch->engine->policy, "--patch", "timeout", "none", &ignored);
	if (client_call(&client, &call) == 0)
		return status;
	say("the patch is not whole");
	return STATUS_FAILED;
}
