/* Tells from a loaded interpreter and its arguments which script is being run. */
#pragma once

#include "verdict/identity.h"

struct script {
	struct program program; /* Borrows from the interpreter's arguments. */
	struct stat file;
	char *path;
	bool through_env; /* Its #! chain ends in an env that has yet to start the interpreter. */
};

/*
 * Whether the kernel loaded this program for the #! chain of the script at loaded->asked, and the
 * agent cannot change what the interpreter will find there. Only then is ret_script filled.
 */
bool script_behind_exec(struct ruleset *rules, const struct program *loaded,
                        struct script *ret_script);
/* The same for a program that the env of a script's #! line has started. */
bool script_behind_env(struct ruleset *rules, const struct program *started,
                       struct script *ret_script);
/* Whether it looks like a script's exec, by evidence that the agent could have changed. */
bool script_suspected(const struct program *loaded, struct script *ret_script);
/* The same by less evidence still: the script need not be there any more. */
bool script_may_be_asked(const struct program *loaded);
/* Whether the program is a shell or an interpreter whose first operand is a file to run. */
bool script_in_arguments(const struct program *loaded, struct script *ret_script);
void script_free(struct script *script);
