/* The bash text that loads and saves a shell's state, and the reading of what it saved. */
#pragma once

#include "wire/shell_state.h"

/* Unlike /tmp, this place is never shared between commands. */
#define STATE_DIR "/dev/shm/.sbsh"
#define STATE_LOAD "load"
#define STATE_VARIABLES "variables"
/* Error messages name these two, and bash has these names for a script on standard input. */
#define STATE_SCRIPT "bash"
#define STATE_FUNCTIONS "main"
#define STATE_SAVE "save" /* Runs after the line, and writes the FIFO STATE_SAVED. */
#define STATE_SAVED "saved"
#define STATE_REACHED "reached" /* An empty file, from the end of the line until the pause. */
#define STATE_PAUSE "pause"     /* Runs next, writes STATE_PAUSED and reads STATE_RESUME. */
#define STATE_PAUSED "paused"
#define STATE_RESUME "resume"
#define STATE_RESCUE "rescue" /* Runs if bash dies within the line, and writes STATE_RESCUED. */
#define STATE_RESCUED "rescued"

struct saved {
	struct shell_snapshot state; /* Without limits and redirections. */
	bool in_function;            /* So the variables and arguments are that function's. */
};

/* The caller frees these two. A variable that is still as env has it is not saved. */
char *state_text_load(const struct shell_state *shell_state, const char *line, bool plain);
char *state_text_save(const struct strv *env, bool interactive, bool is_rescue);
extern const char state_text_pause[];
/* Appends text that sets $? and PIPESTATUS, and in a script the number of the next line. */
void state_text_add_prologue(struct buf *out, const struct shell_state *shell_state);
/* What follows the line. */
const char *state_text_epilogue(bool plain);

/* Puts the user's EXIT trap back where STATE_RESCUE stood in for it. next then borrows storage. */
void state_text_keep_exit_trap(const struct shell_snapshot *last, struct shell_snapshot *next,
                               struct buf *storage);

/* The result borrows from text, which starts with the line's status. */
bool state_text_parse(struct buf *text, struct saved *ret_saved);
