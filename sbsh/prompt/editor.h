/* Reads a line at the prompt: with libedit where the terminal can show that, and else plainly. */
#pragma once

#include "prompt/keys.h"
#include "prompt/shell.h"

/* Stands on either side of a part of the prompt that takes no room. */
#define PROMPT_MARK '\1'

enum reading {
	READ_LINE,
	READ_INTERRUPTED,
	READ_END,
};

/* NULL if libedit is not installed or the terminal is dumb. The shell is for completion. */
struct editor *editor_new(struct keys *keys, struct shell *shell);
void editor_free(struct editor *editor);
/* Adds a command to the history, which is in memory only. */
void editor_remember(struct editor *editor, const char *command);

/* Call one of these between keys_begin() and keys_end(). Each appends a line and its newline. */
enum reading editor_read(struct editor *editor, const char *prompt, bool continues,
                         struct buf *line);
enum reading plain_read(struct keys *keys, const char *prompt, struct buf *line);

/* Prints so many bytes of a prompt, without its marks. */
void plain_show(const char *prompt, size_t len);
