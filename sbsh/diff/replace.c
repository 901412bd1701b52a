/*
 * This program needs no rule, so it leaves the writing to `tee PATH`, which does, and which puts
 * the content on record. But tee runs in a directory beside the file, and its result is renamed.
 */
#include "diff/replace.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/aside.h"
#include "base/contract.h"
#include "base/dir.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#define LINKS_MAX 40

static int complain(const char *path, int errnum)
{
	say("cannot write %s: %s", path, strerror(errnum));
	return 1;
}

static int run_tee(const char *dir, const char *option, const char *path)
{
	sigset_t none;
	int status;
	pid_t pid = fork();

	if (pid == 0) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		if (chdir(dir) == 0)
			execlp("tee", "tee", option ?: path, option ? path : NULL, NULL);
		say("cannot run tee: %s", strerror(errno));
		_exit(STATUS_FAILED);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return complain(path, errno);
	return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

static char *beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", (int)(path_name(path) - path), path, name);
}

/* Where path leads, even if nothing is there yet. */
static char *follow_links(const char *path)
{
	char *target = xstrdup(path);

	for (int i = 0; i < LINKS_MAX; i++) {
		char link[PATH_MAX] = "";

		if (readlink(target, link, sizeof(link) - 1) < 0)
			break;

		auto_free char *last = target;

		target = link[0] == '/' ? xstrdup(link) : beside(last, link);
	}
	return target;
}

static bool stays_below(const char *path)
{
	return path[0] != '/' && !text_after(path, "../") && !strstr(path, "/../");
}

static int write_in(const char *stage, const char *path, const char *target, off_t size,
                    const struct stat *old)
{
	const char *operand = stays_below(path) ? path : "./file";
	auto_free char *staged = xasprintf("%s/%s", stage, operand);
	auto_free char *dir = beside(staged, ".");
	int status = dir_create(AT_FDCWD, dir, 0700);
	struct stat st;

	status = status < 0 ? complain(path, -status) : run_tee(stage, NULL, operand);
	if (status != 0)
		return status;
	if (stat(staged, &st) < 0 || st.st_size != size)
		return complain(path, ECANCELED);
	/* The rules get to see the real path, by a tee that appends nothing. */
	if (operand != path && (status = run_tee(".", "-a", path)) != 0)
		return status;
	if ((old && chmod(staged, old->st_mode & ACCESSPERMS) < 0) || rename(staged, target) < 0)
		return complain(path, errno);
	return 0;
}

static int replace(const char *path, off_t size, const struct stat *old)
{
	auto_free char *target = follow_links(path);
	auto_free char *name = aside_name();
	auto_free char *stage = beside(target, name);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	if ((old && access(path, W_OK) < 0) || mkdir(stage, 0700) < 0)
		return complain(path, errno);

	int status = write_in(stage, path, target, size, old);

	dir_remove(AT_FDCWD, stage);
	return status;
}

int replace_main(int argc, char **argv)
{
	struct stat old;

	if (argc != 4 || !streq(argv[2], "tee")) {
		say("usage: sbsh write SIZE tee PATH");
		return STATUS_FAILED;
	}

	const char *path = argv[3];
	bool exists = stat(path, &old) == 0;

	if (!exists && errno != ENOENT)
		return complain(path, errno);
	if (exists && !S_ISREG(old.st_mode))
		return run_tee(".", NULL, path);
	return replace(path, strtoll(argv[1], NULL, 10), exists ? &old : NULL);
}
