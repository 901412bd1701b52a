#include "verdict/rule_scope.h"

#include "base/text.h"
#include "verdict/existing_paths.h"
#include "verdict/index.h"
#include "verdict/resolve.h"

/* With more names than this, reading the PATH's directories costs less than trying each name. */
#define NAMES_WORTH_LISTING 256

/* The entries of a scope whose files may exist. */
struct muster {
	struct ruleset *rules;
	const struct index *index;
	struct entry **entries;
	size_t count;
	struct strv on_path; /* Once list_path() has run. */
};

static void add_entry(struct muster *muster, struct entry *entry)
{
	if ((muster->count & (muster->count + 1)) == 0)
		muster->entries = xreallocarray(muster->entries, 2 * (muster->count + 1),
		                                sizeof(struct entry *));
	muster->entries[muster->count++] = entry;
}

static void add_keys(struct muster *muster, const struct strv *keys, enum rule_scope rule_scope)
{
	for (size_t i = 0; i < keys->len; i++) {
		struct entry *entry = table_find(muster->rules, keys->items[i]);

		if (entry && !strchr(entry->key, WILDCARD) &&
		    entry_in_rule_scope(entry, rule_scope))
			add_entry(muster, entry);
	}
}

static int list_path(struct muster *muster, struct error *err)
{
	int result = 0;

	if (muster->on_path.len > 0)
		return 0;
	for (const struct text_list *dir = resolve_path_dirs(muster->rules); dir && result == 0;
	     dir = dir->next)
		result = existing_paths_list(dir->text, &muster->on_path, err);
	if (result < 0)
		strv_free(&muster->on_path);
	return result;
}

static bool in_denied_glob(const struct muster *muster, const char *dir, const char *name)
{
	const struct index *index = muster->index;
	auto_buf struct buf key = { 0 };
	size_t len = strlen(name);

	buf_add_str(&key, dir);
	for (size_t at = index->shortest_denied; at <= len && at <= index->longest_denied; at++) {
		buf_resize(&key, strlen(dir));
		buf_add(&key, name, at);
		buf_add_char(&key, WILDCARD);

		const struct entry *glob = key.len > 1 ? table_find(muster->rules, key.data) : NULL;

		if (glob && glob->rules[KIND_DENY])
			return true;
	}
	return false;
}

/* Gives each file that a denied wildcard may name an entry, so that its other names are known. */
static void add_denied(struct muster *muster, const char *dir, const struct strv *names)
{
	for (size_t i = 0; i < names->len; i++) {
		if (strchr(names->items[i], WILDCARD) ||
		    !in_denied_glob(muster, dir, names->items[i]))
			continue;

		auto_free char *key = xasprintf("%s%s", dir, names->items[i]);
		struct entry *entry = table_get(muster->rules, key);

		entry->in_denied_glob = true;
		add_entry(muster, entry);
	}
}

static int expand_denied_globs(struct muster *muster, struct error *err)
{
	auto_strv struct strv dirs = { 0 };
	int result = muster->index->denies_on_path ? list_path(muster, err) : 0;

	add_denied(muster, "", &muster->on_path);
	existing_paths_find(&muster->index->denied_dirs, &dirs);
	for (size_t i = 0; i < dirs.len && result == 0; i++) {
		auto_strv struct strv names = { 0 };

		result = existing_paths_list(dirs.items[i], &names, err);
		add_denied(muster, dirs.items[i], &names);
	}
	return result;
}

static void call_roll(struct muster *muster, enum rule_scope rule_scope)
{
	const struct roll *roll = &muster->index->rolls[rule_scope];
	auto_strv struct strv paths = { 0 };
	struct error ignored;
	bool listed = roll->names.len > NAMES_WORTH_LISTING && list_path(muster, &ignored) == 0;

	existing_paths_find(&roll->paths, &paths);
	add_keys(muster, listed ? &muster->on_path : &roll->names, rule_scope);
	add_keys(muster, &paths, rule_scope);
	add_keys(muster, &roll->tools, rule_scope);
}

static int newest_first(const void *left, const void *right)
{
	size_t a = (*(struct entry *const *)left)->number;
	size_t b = (*(struct entry *const *)right)->number;

	return (a < b) - (a > b);
}

static int resolve_all(struct muster *muster, struct entry_list **ret_list, struct error *err)
{
	struct entry_list *list = NULL;

	if (muster->count > 0)
		qsort(muster->entries, muster->count, sizeof(struct entry *), newest_first);
	for (size_t i = 0; i < muster->count; i++) {
		struct entry *entry = muster->entries[i];
		int result = resolve_entry(muster->rules, entry, err);

		if (result < 0)
			return result;
		if (!entry->files || (list && list->entry == entry))
			continue;

		struct entry_list *item = arena_alloc(&muster->rules->arena, sizeof(*item));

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

	struct muster muster = { .rules = rules, .index = index_of(rules) };
	int result = rule_scope == SCOPE_GUARDS ? expand_denied_globs(&muster, err) : 0;

	if (result == 0) {
		call_roll(&muster, rule_scope);
		result = resolve_all(&muster, &rules->rule_scopes[rule_scope], err);
	}
	rules->knows_rule_scope[rule_scope] = result == 0;
	strv_free(&muster.on_path);
	free(muster.entries);
	return result;
}
