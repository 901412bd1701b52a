/*
 * Runs the host's git, confined: no network, no home, no system or global settings, and of the
 * host's files only its programs and what the caller binds. It needs user namespaces, not root.
 *
 * Call git_sandbox_open(), make a repository with git_sandbox_init() or git_sandbox_borrow(), then
 * git_run() any number of times. Those repositories have our settings alone. Never give git a
 * directory that the agent could write as its git_dir: git would obey the settings there.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/pack.h"

/* Git's own directory, in memory. It goes with the last descriptor of it. */
#define GIT_SCRATCH "/scratch"

struct git_bind {
	const char *source; /* In the caller's mount namespace. May be relative. */
	const char *target; /* Absolute. */
	bool writable;
};

struct git_sandbox {
	int namespace_fds[3];
	int scratch_fd; /* GIT_SCRATCH, for the caller to read and write. */
	int root_fd;    /* All that git sees. */
};

#define GIT_SANDBOX_NONE ((struct git_sandbox){ { -1, -1, -1 }, -1, -1 })

int git_sandbox_open(const struct git_bind *binds, size_t count, struct git_sandbox *ret_sandbox,
                     struct error *err);
void git_sandbox_close(struct git_sandbox *sandbox);

#define auto_git_sandbox __attribute__((cleanup(git_sandbox_close)))

/* Makes an empty repository at git_dir, which lies in GIT_SCRATCH. */
int git_sandbox_init(const struct git_sandbox *sandbox, const char *git_dir, bool sha256,
                     struct error *err);
/*
 * The same, but showing the HEAD and index of the bound directory own_dir, and the refs and objects
 * of common_dir. The two differ for a linked worktree. None of their settings, hooks, excludes or
 * attributes count, and their alternates lead nowhere outside the binds. New objects go to git_dir.
 */
int git_sandbox_borrow(const struct git_sandbox *sandbox, const char *git_dir, bool sha256,
                       const char *own_dir, const char *common_dir, struct error *err);

#define GIT_COMMON_DIR "common"

/*
 * Call it after putting a HEAD and refs into a new repository, the directory dir_fd, in case these
 * are in a reftable. For a linked worktree, the common "reftable" goes below GIT_COMMON_DIR.
 */
int git_sandbox_adopt_reftable(int dir_fd, bool sha256);

#define GIT_ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Paths are as git sees them. All but args may be left zero. */
struct git_command {
	const char *const *args; /* What follows "git". */
	const char *git_dir;
	const char *work_tree;  /* Also the working directory, which is otherwise GIT_SCRATCH. */
	const char *const *env; /* More of NAME=VALUE. */
	struct bytes input;
	int input_fd; /* If above 0, in place of input. */
	struct buf *output;
	int output_fd;    /* If above 0, in place of output. */
	int status_max;   /* The highest exit status that is no failure. */
	unsigned seconds; /* After which git is killed; ten minutes if 0. */
};

/* Returns git's exit status, or a negative errno with git's message. */
int git_run(const struct git_sandbox *sandbox, const struct git_command *command,
            struct error *err);
/* Adds each piece of text that ends with the terminator. */
void git_output_split(const struct buf *text, char terminator, struct strv *pieces);

/* A git that the caller talks to. */
struct git_process {
	pid_t pid;
	int fd; /* A socket: git's standard input and output, where the command names none. */
	int errors_fd;
	int status_max;
};

int git_start(const struct git_sandbox *sandbox, const struct git_command *command,
              struct git_process *ret_process, struct error *err);
int git_send(const struct git_process *process, const void *data, size_t len);
/* Ends git's input and waits for it. Returns as git_run() does. */
int git_finish(struct git_process *process, struct error *err);
