/* The bash text that loads and saves a shell's state, and the reading of what it saved. */
#pragma once

#include "wire/carry.h"

/* Unlike /tmp, this place is never shared between commands. */
#define STATE_DIR "/dev/shm/.sbsh"
#define STATE_LOAD "load"
#define STATE_VARIABLES "variables"
#define STATE_FUNCTIONS \
	"main"            /* Error messages name it, and bash has this name for standard input. */
#define STATE_SAVE "save" /* Runs after the line, and writes STATE_SAVED. */
#define STATE_SAVED "saved"
#define STATE_RESCUE "rescue" /* Runs if bash dies within the line, and writes STATE_RESCUED. */
#define STATE_RESCUED "rescued"

struct saved {
	struct shell_state state;
	bool in_function; /* So the variables and arguments are that function's. */
	const char *last_command;
};

/* The caller frees these two. A variable that is still as env has it is not saved. */
char *state_text_load(const struct carry *carry, bool plain);
char *state_text_save(const struct strv *env, bool interactive, bool is_rescue);
/* What follows the line. */
const char *state_text_epilogue(bool plain);

/* The result borrows from text. */
bool state_text_parse(struct buf *text, struct saved *ret_saved);
