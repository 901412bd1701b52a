#include "verdict/index.h"

#include <stdint.h>
#include <sys/param.h>

#include "base/text.h"
#include "verdict/shortlist.h"

bool entry_is_guard(const struct entry *entry)
{
	return entry->rules[KIND_DENY] || entry->multicall || entry->in_denied_glob;
}

bool entry_in_rule_scope(const struct entry *entry, enum rule_scope rule_scope)
{
	if (rule_scope == SCOPE_GUARDS)
		return entry_is_guard(entry);
	return rule_scope == SCOPE_ALL || entry->runs || entry->options || entry->value_options;
}

static void enrol(struct roll *roll, const struct entry *entry)
{
	if (entry->other_files)
		strv_add(&roll->tools, entry->key);
	else
		strv_add(entry->key[0] == '/' ? &roll->paths : &roll->names, entry->key);
}

static void add_literal(struct index *index, struct entry *entry)
{
	for (enum rule_scope rule_scope = 0; rule_scope < SCOPE_COUNT; rule_scope++)
		if (entry_in_rule_scope(entry, rule_scope))
			enrol(&index->rolls[rule_scope], entry);
	/* Not the grants, since which of them are in force changes with the process. */
	entry->shortlists[KIND_ALLOW] = shortlist_new(&index->arena, entry->rules[KIND_ALLOW]);
	entry->shortlists[KIND_DENY] = shortlist_new(&index->arena, entry->rules[KIND_DENY]);
}

static void add_denied_glob(struct index *index, const char *key)
{
	const char *name = path_name(key);

	if (name == key)
		index->denies_on_path = true;
	else
		strv_push(&index->denied_dirs, xstrndup(key, (size_t)(name - key)));
	index->shortest_denied = MIN(index->shortest_denied, strlen(name) - 1);
	index->longest_denied = MAX(index->longest_denied, strlen(name) - 1);
}

const struct index *index_of(struct ruleset *rules)
{
	if (rules->index)
		return rules->index;

	struct index *index = xcalloc(1, sizeof(*index));

	index->shortest_denied = SIZE_MAX;
	for (struct entry *entry = rules->entries; entry; entry = entry->next) {
		if (!strchr(entry->key, WILDCARD))
			add_literal(index, entry);
		else if (entry->rules[KIND_DENY] && entry->key[0] != WILDCARD)
			add_denied_glob(index, entry->key);
	}
	for (enum rule_scope rule_scope = 0; rule_scope < SCOPE_COUNT; rule_scope++)
		strv_sort_unique(&index->rolls[rule_scope].paths);
	strv_sort_unique(&index->denied_dirs);
	return rules->index = index;
}

void index_drop(struct ruleset *rules)
{
	auto_free struct index *index = take_ptr(&rules->index);

	if (!index)
		return;
	for (enum rule_scope rule_scope = 0; rule_scope < SCOPE_COUNT; rule_scope++) {
		strv_free(&index->rolls[rule_scope].names);
		strv_free(&index->rolls[rule_scope].paths);
		strv_free(&index->rolls[rule_scope].tools);
	}
	strv_free(&index->denied_dirs);
	arena_free(&index->arena);
}
