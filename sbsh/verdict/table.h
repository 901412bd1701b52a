/*
 * The inside of a ruleset: its rules and tools, by the program they name. One that is loaded from
 * an index has in memory only those that have been asked for.
 */
#pragma once

#include "verdict/path_trust.h"
#include "verdict/rule.h"

struct text_list {
	struct text_list *next;
	const char *text;
};

/* Items within an index. */
struct index_list {
	uint32_t at; /* In bytes, from its start. */
	uint32_t count;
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
	uint32_t number; /* In the order of their making. */
	uint32_t rules[KIND_COUNT];
	uint32_t last_rules[KIND_COUNT];
	struct index_list shortlists[KIND_COUNT]; /* Bytes, after index_of(); none for few rules. */

	uint32_t runs;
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
	struct buf tool_calls; /* Of ruleset_add_tool(), for the asks. */
	struct rule **rules;   /* For table_rule(). */
	uint32_t rule_count;
	uint32_t first_restriction; /* These two are for verdict/tracing.h. */
	bool allows_everything;
	/* Denies each ask and allows all else, so that an ask matches as a deny does. Or NULL. */
	struct ruleset *asks;
	bool has_claude_rules;
	bool has_claude_wrappers;
	size_t grant_count;
	struct compound *compounds;
	size_t compound_count;
	struct buf compound_rules; /* Their numbers, oldest first. */

	struct entry *entries; /* Those in memory. */
	size_t entries_in_memory;
	struct entry **buckets;
	size_t bucket_count;
	uint32_t entry_count;
	size_t longest_glob_key;
	const struct index *index;
	bool is_loaded;       /* From the index, so no rule can be added. */
	struct bytes mapping; /* Of the file that has the index, if any. */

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

#define FOR_EACH_RULE(item, rules) \
	for (const struct rule *(item) = table_rule(rules, 1); (item); \
	     (item) = table_rule(rules, (item)->number + 1))
/* first is one of an entry's `rules`. */
#define FOR_EACH_IN_ENTRY(item, rules, first) \
	for (const struct rule *(item) = table_rule(rules, first); (item); \
	     (item) = table_rule(rules, (item)->next_in_entry))

/* NULL for 0, and past the last rule. */
const struct rule *table_rule(const struct ruleset *rules, uint32_t number);
size_t table_hash(const void *bytes, size_t len);
struct entry *table_find(const struct ruleset *rules, const char *key);
/* Finds the entry, or adds an empty one. */
struct entry *table_get(struct ruleset *rules, const char *key);
/* Keeps a copy of the rule, and returns it. */
struct rule *table_add_rule(struct ruleset *rules, const struct rule *rule);
void table_add_text(struct ruleset *rules, struct text_list **list, const char *text);
/* Whether a deny that spells the program the same way takes back all that the rule allows. */
bool table_denies_whole(const struct ruleset *rules, const struct rule *rule);
