/* Reads a line at the prompt: with libedit where the terminal can show that, and else plainly. */
#pragma once

#include "prompt/keys.h"
#include "prompt/shell.h"
#include "wire/editor.h"

enum reading {
	READ_LINE,
	READ_INTERRUPTED,
	READ_END,
	READ_LOST, /* The editor has died within the line, which is given as its bare keys. */
};

/* NULL if sbsh-editor does not start or the terminal is dumb. The shell is for completion. */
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
