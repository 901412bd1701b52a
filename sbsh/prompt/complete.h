/* Completion. The names come from a container, by a command that is recorded like any other. */
#pragma once

#include "prompt/shell.h"

/*
 * Takes the line up to the cursor. Gives the text to insert there, or else the lines to show;
 * neither holds a control character from a name.
 */
void complete(struct shell *shell, const char *before, struct buf *addition, struct buf *choices);
