/* The seccomp filters. filters/ states them, and libseccomp compiles them when sbsh is built. */
#pragma once

#include "base/error.h"

enum filter {
	FILTER_CONTAINER, /* The allowlist, for init and all that it starts. */
	FILTER_COMMAND,   /* On top of it: what only init may do. */
	FILTER_TRACED,    /* The same, with every way to shed the gate. */
	FILTER_EDITOR,    /* All that sbsh-editor may do. */
	FILTER_PROXY,     /* All that sbsh-proxy may do. */
};

int filter_load(enum filter filter, struct error *err);
