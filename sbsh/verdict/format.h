/* What a program's file holds: a #! line, or the dynamic loader. Descriptors may be O_PATH. */
#pragma once

#include "base/strv.h"

/* Appends the interpreter and its one optional argument, as the kernel reads them. */
bool format_read_shebang(int fd, struct strv *words);

/*
 * For the words of `#!/usr/bin/env [-S] X ...`, appends X and its arguments. Returns false for
 * another interpreter, and where env would do more than split at blanks and set variables.
 */
bool format_env_command(const struct strv *shebang, struct strv *command);

/* Whether the dynamic loader would only print its version. uv tells the C library's version by
 * that. */
bool format_only_asks_loader(const char *objection, const struct strv *argv);

/* Why this file must never run, whatever the rules say; NULL for an ordinary program. */
const char *format_objection(int fd, const char *path);
