/*
 * The rules of one account. Build one with ruleset_new() and the ruleset_add*() calls, or load
 * one, to which nothing can be added, with ruleset_map() or ruleset_unpack(); then ask
 * verdict/line/line.h and verdict/exec.h.
 */
#pragma once

#include "base/error.h"
#include "base/pack.h"

struct ruleset;

enum rule_effect {
	RULE_ALLOW,
	RULE_DENY,
	RULE_ASK,
};

enum gate_mode {
	MODE_ENFORCE,
	MODE_LEARN,
	MODE_UNTRACED,
};

enum writes {
	WRITES_NONE,
	WRITES_DISCARD,
	WRITES_KEEP,
};

struct ruleset_options {
	enum gate_mode mode;
	bool plain;            /* shell = plain */
	const char *path;      /* The fixed PATH, on which a rule's name means a file. */
	const char *workspace; /* Where a rule's relative path starts. */
	enum writes writes;
	bool exec_writable;  /* A rule then holds for a path that the agent can change. */
	bool keeps_jobs;     /* background = keep */
	bool traces_on_need; /* trace = auto; see verdict/tracing.h. */
};

#define RULE_SOURCE_PRESETS "built-in presets.conf"
#define RULE_SOURCE_TOOLS "built-in tools.conf"

/* Where a rule was written: a file and a line, or a flag and 0. */
struct rule_source {
	const char *file;
	unsigned line;
	const char *set; /* The tool set that brought it, such as "@read", or NULL. */
};

/* Every function here copies the strings it is given. */
struct ruleset *ruleset_new(const struct ruleset_options *options);
void ruleset_free(struct ruleset *rules);
const struct ruleset_options *ruleset_options(const struct ruleset *rules);
/* Call it before any decision. */
void ruleset_set_path(struct ruleset *rules, const char *path);

/* Adds one rule, in our syntax or as Bash(...). The caller expands tool sets. */
int ruleset_add(struct ruleset *rules, enum rule_effect effect, const char *text,
                const struct rule_source *source, struct error *err);

/* The keys of a [tool] section, ending in NULL. Each takes a list. */
extern const char *const ruleset_tool_keys[];

/* Adds one item of one key of [tool NAME]. */
int ruleset_add_tool(struct ruleset *rules, const char *name, const char *key, const char *item,
                     const struct rule_source *source, struct error *err);

/* The rules without their options, ready for look-up. The bytes last until the rules change. */
struct bytes ruleset_index(struct ruleset *rules);
/*
 * Loads the index at the start of a sealed file, or gives NULL. The options must have the workspace
 * that it was made with. ret_rest, unless NULL, borrows the bytes after it from the result.
 */
struct ruleset *ruleset_map(const struct ruleset_options *options, int fd, struct bytes *ret_rest);

/* The options and the index. */
void ruleset_pack(struct ruleset *rules, struct buf *out);
void ruleset_options_pack(const struct ruleset_options *options, struct buf *out);
/* The result borrows from the reader's input. */
struct ruleset_options ruleset_options_unpack(struct reader *in);
/* NULL if the bytes are cut short or of another version. Their sender must be trusted. */
struct ruleset *ruleset_unpack(struct reader *in);

/* Appends what is allowed, asked about and denied, in a few short lines for `sbsh help`. */
void ruleset_describe(const struct ruleset *rules, struct buf *out);

/* Adds a line for each rule that gives more than it seems to or can never match. */
void ruleset_review(const struct ruleset *rules, struct strv *warnings);
