/*
 * The shell's state, for a command of a prompt or a script. Bash reads it from one file before the
 * line, and writes it to another after it. The command can change both, which gains it nothing
 * that the line itself could not do; where the line can do less, as with `shell = plain`, only the
 * directory and $? are carried. The runner passes the state on to the client, so no supervisor or
 * monitor reads it, and only the next container's bash evaluates it.
 *
 * A script's bash reads its commands from a file that init extends. `bash -c` and `eval` differ
 * from a script in their errors and statuses, and with a pipe, a command that bash takes for
 * unfinished would hang.
 *
 * state_enter(), state_context() for the line check, state_prepare(), and state_begin() once bash
 * has been forked. After the line bash pauses: state_pause(). If a script's container is then kept,
 * its next command takes state_enter_again(), state_context() and state_resume(). state_leave()
 * comes when bash has ended.
 */
#pragma once

#include "init/reuse.h"
#include "init/state_pipes.h"
#include "verdict/line/line.h"
#include "wire/shell_state.h"

struct state {
	struct shell_state shell_state;
	bool plain;
	bool keeps_files; /* writes = keep */
	bool keeps_jobs;  /* background = keep */
	int dir_fd;
	int script_fd; /* The growing script that bash reads, or -1 under bash -c. */
	struct state_pipes pipes;
	struct baseline baseline;
	struct filters filters;
	char *directory;   /* Where the command starts, as $PWD has it. */
	char *line;        /* As it was written. */
	struct buf notice; /* For the command's standard error. */
	struct reuse reuse;
};

/* Changes to the carried directory. */
int state_enter(struct ruleset *rules, struct bytes packed, struct state *ret_state,
                struct error *err);
/* The caller frees the names. */
struct line_context state_context(const struct state *state);
/* Writes the files, and changes the command and the working directory so that bash uses them. */
int state_prepare(struct state *state, struct command *command, struct error *err);
void state_begin(struct state *state, const int streams[STREAM_COUNT]);

/* Takes what bash has saved, and decides whether the container stays. Returns the line's outcome.
 */
struct outcome state_pause(struct state *state, pid_t bash);
int state_enter_again(struct state *state, const struct command *command, pid_t bash,
                      struct error *err);
/* Has bash run that command, or else meet the end of its script. */
int state_resume(struct state *state, bool has_command, struct error *err);

/* For a bash that has ended by itself. Sets the fate, and fails a line that ought to have paused.
 */
void state_leave(struct state *state, struct outcome *outcome);
