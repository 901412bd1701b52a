/* The inside of a ruleset: its rules and tools, indexed by the program they name. */
#pragma once

#include "verdict/path_trust.h"
#include "verdict/rule.h"

struct text_list {
	struct text_list *next;
	const char *text;
};

struct file_list {
	struct file_list *next;
	struct file_id id;
	bool is_vouched;
	const char *unwalked; /* The file's path, until resolve_vouch() has checked it. */
};

enum multicall {
	MULTICALL_NO,
	MULTICALL_NAMES, /* Acts as the program in argv[0], or in the path that it is run by. */
	MULTICALL_ARGV0, /* Goes by argv[0] alone, as busybox does. */
	MULTICALL_SUBCOMMANDS, /* Takes NAME-WORD for NAME WORD, as git does. */
};

/*
 * All rules for one name or path. A rule with a wildcard is filed under the text before its first
 * wildcard.
 */
struct entry {
	struct entry *next;
	struct entry *next_in_bucket;
	const char *key;
	size_t number; /* In the order of their making. */
	struct rule *rules[KIND_COUNT];
	struct rule *last_rules[KIND_COUNT];
	struct shortlist *shortlists[KIND_COUNT]; /* After index_of(); NULL for few rules. */

	struct rule *runs;
	struct text_list *options;
	struct text_list *value_options;
	struct text_list *other_files;
	enum multicall multicall;

	bool is_resolved;
	bool in_denied_glob;
	struct file_list *files;
};

/* Which entries to compare with a file, beyond those that the exec itself names. */
enum rule_scope {
	SCOPE_GUARDS, /* Those that can take something away: denies and multi-call marks. */
	SCOPE_TOOLS,
	SCOPE_ALL,
	SCOPE_COUNT,
};

struct entry_list {
	struct entry_list *next;
	struct entry *entry;
};

#define LINEAGE_BUCKETS 64

struct ruleset {
	struct arena arena;
	struct ruleset_options options;
	struct buf journal; /* The calls that built it, for ruleset_pack(). */
	struct rule *rules;
	struct rule *last_rule;
	/* Denies each ask and allows all else, so that an ask matches as a deny does. Or NULL. */
	struct ruleset *asks;
	bool has_claude_rules;
	bool has_claude_wrappers;
	size_t grant_count;
	struct compound *compounds;
	size_t compound_count;

	struct entry *entries;
	struct entry **buckets;
	size_t bucket_count;
	size_t entry_count;
	size_t longest_glob_key;
	struct index *index;

	/* Learned from the file system, when first needed. */
	path_trust_test *path_trust_test;
	struct file_id workspace_id;
	const char *real_workspace; /* Canonical. */
	struct text_list *path_dirs;
	bool knows_path_dirs;
	struct entry_list *rule_scopes[SCOPE_COUNT];
	bool knows_rule_scope[SCOPE_COUNT];

	struct lineage *lineages[LINEAGE_BUCKETS];
	size_t lineage_count;
};

size_t table_hash(const void *bytes, size_t len);
struct entry *table_find(const struct ruleset *rules, const char *key);
/* Finds the entry, or adds an empty one. */
struct entry *table_get(struct ruleset *rules, const char *key);
/* Keeps a copy of the rule, and returns it. */
struct rule *table_add_rule(struct ruleset *rules, const struct rule *rule);
void table_add_text(struct ruleset *rules, struct text_list **list, const char *text);
/* Whether a deny that spells the program the same way takes back all that the rule allows. */
bool table_denies_whole(const struct ruleset *rules, const struct rule *rule);
