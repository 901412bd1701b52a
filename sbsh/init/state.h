/*
 * The shell's state, for a command of a prompt or a script. Bash reads it from one file before the
 * line, and writes it to another after it. The command can change both, which gains it nothing
 * that the line itself could not do; where the line can do less, as with `shell = plain`, only the
 * directory and $? are carried.
 *
 * state_enter(), state_context() for the line check, state_prepare(), and at the end state_leave().
 */
#pragma once

#include "verdict/line.h"
#include "wire/carry.h"
#include "wire/messages.h"

struct state {
	struct carry carry;
	bool plain;
	int dir_fd;
	char *directory;   /* Where the command starts, as $PWD has it. */
	char *line;        /* As it was written. */
	struct buf notice; /* For the command's standard error. */
};

/* Changes to the carried directory. */
int state_enter(struct ruleset *rules, struct bytes packed, struct state *ret_state,
                struct error *err);
/* The caller frees the names. */
struct line_context state_context(const struct state *state);
/* Writes the files, and changes the command so that bash uses them. */
int state_prepare(struct state *state, struct command *command, struct error *err);
/* Packs what the next command gets. */
void state_leave(struct state *state, const struct outcome *outcome, struct buf *out);
