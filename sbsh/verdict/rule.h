/* One rule, and how its text is read. */
#pragma once

#include "base/arena.h"
#include "verdict/pattern.h"
#include "verdict/ruleset.h"

enum rule_kind {
	KIND_ALLOW,
	KIND_DENY,
	KIND_RUNS, /* Allows, but only below the tool that has it. */
	KIND_COUNT,
};

struct rule {
	uint32_t number;        /* From 1, in the order of the policy. 0 stands for no rule. */
	uint32_t next_in_entry; /* The next rule of the same kind for the same program. */
	enum rule_kind kind;
	const char *text;
	struct rule_source source;

	const char *program; /* A name or an absolute path; may hold wildcards. */
	struct pattern arguments;
	bool is_claude;
	bool is_everything;
	bool is_implied;      /* Follows from another rule, whose text it bears. */
	bool drops_variables; /* Began with NAME=value words. */
	const char *never;    /* Why no arguments can match, or NULL. See compound.h for a deny. */

	/* For KIND_RUNS. */
	const char *tool;
	uint32_t next_of_tool;
	const char
		*subcommands; /* Each FIRST or FIRST/SECOND, with spaces between; NULL for any. */
	size_t grant;         /* The rule's number in a lineage. */
};

/* Fills in what the text says, for a rule that has its kind. The parts live in arena. */
int rule_parse(struct arena *arena, const char *text, const char *workspace, struct rule *rule,
               struct error *err);

/* Reads text, in our syntax, as a rule that follows from origin. False if it is malformed. */
bool rule_parse_reading(struct arena *arena, const char *text, const char *workspace,
                        const struct rule *origin, struct rule *ret_rule);
/* The rule's text without Bash( ), and with " *" for a final ":*". The caller frees it. */
char *rule_body(const struct rule *rule);

/*
 * For a rule such as Bash(xargs cat:*), whose program only starts another: turns it into the rule
 * for the started program. Returns false, changing nothing, for any other rule.
 */
bool rule_unwrap(struct arena *arena, const char *workspace, struct rule *rule);

/* A program and its arguments as one pattern, for a Bash(...) wildcard that spans both. */
struct pattern rule_whole_pattern(const struct rule *rule);
bool rule_takes_any_arguments(const struct rule *rule);
