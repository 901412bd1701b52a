/* libedit, fed by the prompt's messages. */
#pragma once

#include "wire/editor.h"

/* Reads the files that libedit needs, and nothing that the agent has typed. */
bool line_open(void);
/* Ends the process when the prompt has gone. */
_Noreturn void line_serve(void);
