/* What is known of commands from their names alone. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* The programs that Claude Code looks through to the command they start. */
#define WORDS_WRAPPERS "timeout time nice nohup stdbuf xargs"
#define WORDS_SHELLS "sh bash dash"

/* Whether word is in a list that is separated by single spaces. */
bool words_contain(const char *list, const char *word);
bool words_is_builtin(const char *word);
/* Whether name is base with a version after it, as gcc-12 is of gcc. */
bool words_is_version_of(const char *name, const char *base);

/* Appends path, made absolute from dir, without "." components or doubled slashes. */
void words_add_path(struct buf *out, const char *dir, const char *path);
