/* The sections, keys and values of a policy file, as iniparser reads them. */
#pragma once

#include "policy/file/fault.h"

struct ini_entry {
	struct position position;
	const char *key; /* In lower case, or NULL for a section. */
	const char
		*text; /* The section's name, or the value with its quotes, comments and lines. */
};

/* The entry's strings last only for the call. */
typedef int ini_handler(void *context, const struct ini_entry *entry, struct error *err);

/* Calls the handler for each entry, in order, until it fails. Needs /proc. */
int ini_read(const char *file, const char *text, ini_handler *handler, void *context,
             struct error *err);
