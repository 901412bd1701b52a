/* The names under which the rules know a program. */
#pragma once

#include "verdict/table.h"

struct arguments {
	const char *const *items; /* Without argv[0]. */
	size_t count;
	enum extent extent;
};

/* A program about to start. */
struct program {
	const struct stat *file; /* NULL for a builtin, or for what is not installed. */
	const char *path;        /* Canonical, if there is a file. */
	const char *asked;       /* The path, or without a file the word, that led to it. */
	int cwd_fd;
	const char *called; /* argv[0] */
	struct arguments arguments;
	bool is_interpreter; /* asked is a script, for which the kernel loaded this file. */
};

struct name {
	struct name *next;
	const char *text;    /* A name or an absolute path. */
	struct entry *entry; /* May be NULL. */
	bool is_vouched;     /* Means this file, by a way that the agent cannot change. */
	bool is_namesake;    /* Means another file, or none, so only denies apply. */

	/* What applies to the program under this name, and with which arguments. */
	bool takes_allow;
	bool takes_deny;
	bool takes_tool;
	struct arguments arguments;
};

struct identity {
	struct arena arena;
	struct ruleset *rules;
	const struct program *program;
	const char *called; /* The last component of argv[0], without a login shell's dash. */
	struct name *names;
	enum multicall multicall;
};

/* Finds the names that the exec spells out, and all that a deny could know it by. */
int identity_find(struct ruleset *rules, const struct program *program,
                  struct identity *ret_identity, struct error *err);
/* Adds the names in a wider scope, which costs a look at each of their files the first time. */
int identity_widen(struct identity *identity, enum rule_scope rule_scope, struct error *err);
/*
 * Some programs act by the path that they are run by, and not by argv[0]. Returns that path if the
 * file may be such a program and the two differ; else NULL.
 */
const char *identity_path_called(const struct identity *identity);
/* Settles and returns name->is_vouched, which for a path takes a walk along it. */
bool identity_vouch(struct identity *identity, struct name *name);
/* Safe after a failure too. */
void identity_free(struct identity *identity);
