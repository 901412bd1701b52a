#include "verdict/rule_scope.h"

#include "base/text.h"
#include "verdict/existing_paths.h"
#include "verdict/index/index.h"
#include "verdict/resolve.h"

/* With more names than this, reading the PATH's directories costs less than trying each name. */
#define NAMES_WORTH_LISTING 256

/* The entries of a scope whose files may exist. */
struct candidates {
	struct ruleset *rules;
	const struct index *index;
	struct entry **entries;
	size_t count;
	struct strv on_path; /* Once list_path() has run. */
};

static void add_entry(struct candidates *candidates, struct entry *entry)
{
	if ((candidates->count & (candidates->count + 1)) == 0)
		candidates->entries = xreallocarray(
			candidates->entries, 2 * (candidates->count + 1), sizeof(struct entry *));
	candidates->entries[candidates->count++] = entry;
}

static void add_key(struct candidates *candidates, const char *key, enum rule_scope rule_scope)
{
	struct entry *entry = table_find(candidates->rules, key);

	if (entry && !strchr(entry->key, WILDCARD) && entry_in_rule_scope(entry, rule_scope))
		add_entry(candidates, entry);
}

static void add_keys(struct candidates *candidates, const struct strv *keys,
                     enum rule_scope rule_scope)
{
	for (size_t i = 0; i < keys->len; i++)
		add_key(candidates, keys->items[i], rule_scope);
}

static void add_enrolled(struct candidates *candidates, struct index_list keys,
                         enum rule_scope rule_scope)
{
	for (size_t i = 0; i < keys.count; i++)
		add_key(candidates, index_text(candidates->index, keys, i), rule_scope);
}

static int list_path(struct candidates *candidates, struct error *err)
{
	int result = 0;

	if (candidates->on_path.len > 0)
		return 0;
	for (const struct text_list *dir = resolve_path_dirs(candidates->rules); dir && result == 0;
	     dir = dir->next)
		result = existing_paths_list(dir->text, &candidates->on_path, err);
	if (result < 0)
		strv_free(&candidates->on_path);
	return result;
}

static bool in_denied_glob(const struct candidates *candidates, const char *dir, const char *name)
{
	const struct index *index = candidates->index;
	auto_buf struct buf key = { 0 };
	size_t len = strlen(name);

	buf_add_str(&key, dir);
	for (size_t at = index->shortest_denied; at <= len && at <= index->longest_denied; at++) {
		buf_resize(&key, strlen(dir));
		buf_add(&key, name, at);
		buf_add_char(&key, WILDCARD);

		const struct entry *glob =
			key.len > 1 ? table_find(candidates->rules, key.data) : NULL;

		if (glob && glob->rules[KIND_DENY])
			return true;
	}
	return false;
}

/* Gives each file that a denied wildcard may name an entry, so that its other names are known. */
static void add_denied(struct candidates *candidates, const char *dir, const struct strv *names)
{
	for (size_t i = 0; i < names->len; i++) {
		if (strchr(names->items[i], WILDCARD) ||
		    !in_denied_glob(candidates, dir, names->items[i]))
			continue;

		auto_free char *key = xasprintf("%s%s", dir, names->items[i]);
		struct entry *entry = table_get(candidates->rules, key);

		entry->in_denied_glob = true;
		add_entry(candidates, entry);
	}
}

static int expand_denied_globs(struct candidates *candidates, struct error *err)
{
	auto_strv struct strv dirs = { 0 };
	int result = candidates->index->denies_on_path ? list_path(candidates, err) : 0;

	add_denied(candidates, "", &candidates->on_path);
	existing_paths_find(candidates->index, candidates->index->denied_dirs, &dirs);
	for (size_t i = 0; i < dirs.len && result == 0; i++) {
		auto_strv struct strv names = { 0 };

		result = existing_paths_list(dirs.items[i], &names, err);
		add_denied(candidates, dirs.items[i], &names);
	}
	return result;
}

static void call_roll(struct candidates *candidates, enum rule_scope rule_scope)
{
	const struct roll *roll = &candidates->index->rolls[rule_scope];
	auto_strv struct strv paths = { 0 };
	struct error ignored;
	bool listed =
		roll->names.count > NAMES_WORTH_LISTING && list_path(candidates, &ignored) == 0;

	existing_paths_find(candidates->index, roll->paths, &paths);
	if (listed)
		add_keys(candidates, &candidates->on_path, rule_scope);
	else
		add_enrolled(candidates, roll->names, rule_scope);
	add_keys(candidates, &paths, rule_scope);
	add_enrolled(candidates, roll->tools, rule_scope);
}

static int newest_first(const void *left, const void *right)
{
	size_t a = (*(struct entry *const *)left)->number;
	size_t b = (*(struct entry *const *)right)->number;

	return (a < b) - (a > b);
}

static int resolve_all(struct candidates *candidates, struct entry_list **ret_list,
                       struct error *err)
{
	struct entry_list *list = NULL;

	if (candidates->count > 0)
		qsort(candidates->entries, candidates->count, sizeof(struct entry *), newest_first);
	for (size_t i = 0; i < candidates->count; i++) {
		struct entry *entry = candidates->entries[i];

		TRY(resolve_entry(candidates->rules, entry, err));
		if (!entry->files || (list && list->entry == entry))
			continue;

		struct entry_list *item = arena_alloc(&candidates->rules->arena, sizeof(*item));

		*item = (struct entry_list){ list, entry };
		list = item;
	}
	*ret_list = list;
	return 0;
}

int rule_scope_resolve(struct ruleset *rules, enum rule_scope rule_scope, struct error *err)
{
	if (rules->knows_rule_scope[rule_scope])
		return 0;

	struct candidates candidates = { .rules = rules, .index = index_of(rules) };
	int result = rule_scope == SCOPE_GUARDS ? expand_denied_globs(&candidates, err) : 0;

	if (result == 0) {
		call_roll(&candidates, rule_scope);
		result = resolve_all(&candidates, &rules->rule_scopes[rule_scope], err);
	}
	rules->knows_rule_scope[rule_scope] = result == 0;
	strv_free(&candidates.on_path);
	free(candidates.entries);
	return result;
}
