/* sbshctl image build. Docker's own client does it, with the caller's builder and credentials. */
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/fd.h"
#include "base/strv.h"
#include "base/text.h"
#include "container/docker/api.h"
#include "ctl/image/image.h"
#include "policy/file/fault.h"

extern const char shipped_dockerfile[];

EMBED(shipped_dockerfile, "install/Dockerfile.agent");

static int run_docker(const struct strv *argv, int input_fd, struct error *err)
{
	posix_spawn_file_actions_t actions;
	int status = 0;
	pid_t pid;

	if (posix_spawn_file_actions_init(&actions) != 0 ||
	    posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO) != 0)
		out_of_memory();

	int errnum = posix_spawnp(&pid, "docker", &actions, NULL, argv->items, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (errnum != 0) {
		error_format(err, errnum, "cannot start docker");
		error_advise(err, "install Docker's client, or import an archive built elsewhere");
		return -errnum;
	}
	if (waitpid(pid, &status, 0) < 0 || status != 0)
		return error_msg(err, "docker build failed, so nothing was imported");
	return 0;
}

/* A Dockerfile may copy files from its own directory. */
static void add_dockerfile(struct strv *argv, const char *file)
{
	strv_push(argv, xasprintf("--file=%s", file));
	strv_add(argv, "--");
	strv_push(argv, xasprintf("%.*s.", (int)(path_name(file) - file), file));
}

int image_build(const char *name, const char *file, const char *base, struct error *err)
{
	auto_close int input_fd = memfd_create("Dockerfile", MFD_CLOEXEC);
	auto_strv struct strv argv = { 0 };
	const char *socket = NULL;

	TRY(docker_socket(&socket, err));
	TRY(docker_ping(socket, err));
	if (input_fd < 0 ||
	    fd_write_at(input_fd, shipped_dockerfile, strlen(shipped_dockerfile), 0) < 0)
		return error_set(err, errno, "cannot hand Docker the Dockerfile");
	strv_add(&argv, "docker");
	/* The engine from which the image is then imported, whatever the client's context. */
	strv_push(&argv, xasprintf("--host=unix://%s", socket));
	strv_add(&argv, "build");
	strv_push(&argv, xasprintf("--tag=%s", name));
	if (base)
		strv_push(&argv, xasprintf("--build-arg=BASE=%s", base));
	if (file)
		add_dockerfile(&argv, file);
	else
		strv_add(&argv, "-");
	return run_docker(&argv, input_fd, err);
}
