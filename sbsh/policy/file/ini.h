/*
 * A policy file as a run of statements. ini_scan() settles every form that iniparser would cut,
 * drop or misread, and notes the lines; ini_load() has iniparser read the clean copy.
 */
#pragma once

#include "base/arena.h"
#include "base/strv.h"
#include "policy/file/fault.h"

enum ini_kind {
	INI_SECTION, /* The text between the brackets. */
	INI_KEY,     /* In lower case. Its items follow. */
	INI_ITEM,    /* One of a list, or all of another value, without enclosing quotes. */
};

struct ini_statement {
	enum ini_kind kind;
	unsigned line;
	const char *text;
};

enum ini_shape {
	SHAPE_UNKNOWN,
	SHAPE_SINGLE,
	SHAPE_LIST,
	SHAPE_ASSIGNMENTS, /* A list whose items may look like keys. */
};

struct ini {
	/* Set by the caller. */
	const char *file;
	enum ini_shape (*shape_of)(const char *key);
	struct arena *arena; /* Gets the statements' text. */
	struct strv
		*notes; /* Gets a line for each form that its author may have meant otherwise. */

	struct ini_statement *statements;
	size_t len;
	size_t capacity;
};

int ini_scan(struct ini *ini, const char *bytes, size_t len, struct error *err);
/* Scans the value of a flag, which has no comments, into items. */
int ini_scan_flag(struct ini *ini, const char *key, const char *value, struct error *err);
/* Scans a file, and takes the text of each statement from iniparser. Needs /proc. */
int ini_load(struct ini *ini, const char *bytes, size_t len, struct error *err);
/* Whether an indented line that starts with this item is read as more of the key's list. */
bool ini_continues_list(enum ini_shape (*shape_of)(const char *key), const char *key,
                        const char *item);
void ini_free(struct ini *ini);

#define auto_ini __attribute__((cleanup(ini_free)))
