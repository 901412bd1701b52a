/* A tool's global options, and so where the arguments that a rule speaks of may begin. */
#pragma once

#include "verdict/identity.h"

struct options_view {
	struct subject for_allow; /* Starts at each listed option, and after the last. */
	struct subject for_deny;  /* After an unlisted option, also at every later argument. */
	const char *subcommand;   /* The argument after the listed options, or NULL. */
	const char *second; /* The next argument: "" if there is none, NULL if it is unknown. */
	bool is_lost;       /* The options run into a computed word. */
};

/* tool may be NULL. The view lasts until options_view_free(), and no longer than the arguments. */
void options_read(const struct entry *tool, const struct arguments *arguments,
                  struct options_view *ret_view);
void options_view_free(struct options_view *view);
