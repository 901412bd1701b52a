/* sbshctl image import. A child does the work, so that its parent cleans up however it ends. */
#include <fcntl.h>
#include <fts.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "ctl/image/image.h"
#include "ctl/image/image_store.h"
#include "ctl/image/import.h"
#include "ctl/image/progress.h"
#include "policy/file/fault.h"

/* By its id, since a name without a tag would bring every tag. */
static int open_docker(const char *reference, struct docker_reply *reply, struct error *err)
{
	json_auto_t *image = NULL;
	const char *socket = NULL;

	TRY(docker_socket(&socket, err));
	TRY(docker_inspect_image(socket, reference, &image, err));

	const char *id = json_string_value(json_object_get(image, "Id"));
	auto_free char *path =
		xasprintf("/images/%s/get", id && text_is_image_name(id) ? id : reference);

	progress_begin("reading", (uint64_t)json_integer_value(json_object_get(image, "Size")));
	/* The engine writes the whole archive to its disk before it sends any. */
	return docker_open(
		&(struct docker_request){ socket, "GET", path, NULL, 30UL * DOCKER_PATIENCE_MS },
		reply, err);
}

static int open_file(const char *path, struct error *err)
{
	auto_close int fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
	                                     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0) {
		int result = error_set(err, errno, "cannot open %s", path);

		error_advise(err, "give a file, - for standard input, or " FROM_DOCKER "IMAGE");
		return result;
	}
	if (isatty(fd) || S_ISDIR(st.st_mode))
		return error_msg(
			err,
			"%s is not an archive; try `tar -c -C DIR . | sbshctl image import NAME -`",
			streq(path, "-") ? "standard input" : path);
	progress_begin("reading", S_ISREG(st.st_mode) ? (uint64_t)st.st_size : 0);
	return take_fd(&fd);
}

static json_int_t measure(char *dir)
{
	FTS *walk = fts_open((char *const[]){ dir, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	json_int_t bytes = 0;

	if (!walk)
		out_of_memory();
	for (const FTSENT *at; (at = fts_read(walk));)
		if (at->fts_info == FTS_F)
			bytes += at->fts_statp->st_size / (json_int_t)at->fts_statp->st_nlink;
	fts_close(walk);
	return bytes;
}

static bool has_bash(int tree_fd)
{
	static const char *const paths[] = { BASH_PATHS };
	auto_close int root_fd = dir_open(tree_fd, STORE_ROOT, O_PATH, 0);

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		auto_close int fd = dir_open(root_fd, paths[i], O_PATH, RESOLVE_IN_ROOT);

		if (fd >= 0)
			return true;
	}
	return false;
}

static int import(const struct image_store *image_store, const char *name, const char *source,
                  struct error *err)
{
	const char *reference = text_after(source, FROM_DOCKER);
	auto_docker_reply struct docker_reply reply = { .fd = -1 };
	auto_close int fd = reference ? -1 : open_file(source, err);
	auto_stream struct stream stream = { .fd = fd,
		                             .docker = reference ? &reply : NULL,
		                             .checks_gzip = true };
	auto_tree struct tree tree = { NULL, -1, -1 };
	json_auto_t *facts = json_object();

	TRY(reference ? open_docker(reference, &reply, err) : fd);
	TRY(image_store_new_tree(image_store, &tree, err));
	TRY(import_archive(&stream, name, tree.fd, facts, err));
	json_object_set_new(facts, "bytes", json_integer(measure(tree.path)));
	json_object_set_new(facts, "imported", json_integer(time(NULL)));
	TRY(image_store_publish(image_store, &tree, facts, name, err));
	progress_end();
	if (!has_bash(tree.fd))
		say("warning: %s has no bash, so no command can run in it", name);
	return 0;
}

static _Noreturn void work(const struct image_store *image_store, const char *name,
                           const char *source, pid_t parent)
{
	struct error err;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(STATUS_FAILED);
	if (import(image_store, name, source, &err) == 0)
		_exit(0);
	progress_end();
	say("%s", err.text);
	_exit(STATUS_FAILED);
}

/* Blocks SIGCHLD and the signals that would end this process. */
static void block_signals(sigset_t *ret_blocked)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	struct sigaction action;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(ret_blocked);
	sigaddset(ret_blocked, SIGCHLD);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(ret_blocked, endings[i]);
	sigprocmask(SIG_BLOCK, ret_blocked, NULL);
}

/* Returns the exit status. A signal that interrupted it is left pending. */
static int await_worker(pid_t pid, const sigset_t *blocked)
{
	bool interrupted = false;
	int status = 0;

	while (waitpid(pid, &status, WNOHANG) == 0) {
		int number = sigwaitinfo(blocked, NULL);

		if (number > 0 && number != SIGCHLD) {
			kill(pid, SIGKILL);
			waitpid(pid, &status, 0);
			interrupted = raise(number) == 0;
			break;
		}
	}
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	progress_end();
	if (!interrupted)
		say("the import failed: %s", strsignal(WTERMSIG(status)));
	return STATUS_FAILED;
}

int image_import(const char *name, const char *source)
{
	auto_image_store struct image_store image_store = { NULL, -1 };
	pid_t parent = getpid();
	struct error err;
	sigset_t blocked;

	umask(022);
	if (image_store_open(true, &image_store, &err) < 0) {
		say("%s", err.text);
		return STATUS_FAILED;
	}
	block_signals(&blocked);

	pid_t pid = fork();

	if (pid == 0)
		work(&image_store, name, source, parent);
	if (pid < 0)
		say("cannot start the import: %s", strerror(errno));

	int status = pid < 0 ? STATUS_FAILED : await_worker(pid, &blocked);

	if (image_store_sweep(&image_store, &err) < 0)
		say("warning: %s", err.text);
	sigprocmask(SIG_UNBLOCK, &blocked, NULL);
	if (status == 0)
		printf("Imported %s. To use it: agent-sandbox --image %s\n", name, name);
	return status;
}
