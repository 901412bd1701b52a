#include "verdict/table.h"

#include <assert.h>

#include "base/text.h"
#include "verdict/index/index.h"
#include "verdict/tracing.h"

/* What is read out of the index is kept, which changes nothing that a caller can see. */
static struct ruleset *as_cache(const struct ruleset *rules)
{
	return (struct ruleset *)rules;
}

const struct rule *table_rule(const struct ruleset *rules, uint32_t number)
{
	if (number == 0 || number > rules->rule_count)
		return NULL;
	if (!rules->rules[number - 1])
		rules->rules[number - 1] = index_read_rule(as_cache(rules), number);
	return rules->rules[number - 1];
}

size_t table_hash(const void *bytes, size_t len)
{
	uint32_t hash = 2166136261U; /* FNV-1a */

	for (size_t i = 0; i < len; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * 16777619U;
	return hash;
}

static struct entry **bucket_of(const struct ruleset *rules, const char *key)
{
	return &rules->buckets[table_hash(key, strlen(key)) % rules->bucket_count];
}

static void link_entry(struct ruleset *rules, struct entry *entry)
{
	struct entry **bucket = bucket_of(rules, entry->key);

	entry->next_in_bucket = *bucket;
	*bucket = entry;
}

static void grow(struct ruleset *rules)
{
	free(rules->buckets);
	rules->bucket_count = rules->bucket_count * 4 + 509;
	rules->buckets = xcalloc(rules->bucket_count, sizeof(struct entry *));
	for (struct entry *entry = rules->entries; entry; entry = entry->next)
		link_entry(rules, entry);
}

static struct entry *keep_entry(struct ruleset *rules, struct entry *entry)
{
	if (rules->entries_in_memory++ >= rules->bucket_count)
		grow(rules);
	entry->next = rules->entries;
	rules->entries = entry;
	link_entry(rules, entry);
	return entry;
}

struct entry *table_find(const struct ruleset *rules, const char *key)
{
	struct entry *entry = rules->bucket_count ? *bucket_of(rules, key) : NULL;

	while (entry && !streq(entry->key, key))
		entry = entry->next_in_bucket;
	if (!entry && rules->is_loaded && (entry = index_read_entry(as_cache(rules), key)))
		keep_entry(as_cache(rules), entry);
	return entry;
}

struct entry *table_get(struct ruleset *rules, const char *key)
{
	struct entry *entry = table_find(rules, key);

	if (entry)
		return entry;
	entry = arena_alloc(&rules->arena, sizeof(*entry));
	entry->key = arena_strdup(&rules->arena, key);
	entry->number = ++rules->entry_count;
	return keep_entry(rules, entry);
}

static void index_rule(struct ruleset *rules, struct rule *rule)
{
	const char *wildcard = strchr(rule->program, WILDCARD);
	size_t len = wildcard ? (size_t)(wildcard - rule->program) + 1 : strlen(rule->program);
	auto_free char *key = xstrndup(rule->program, len);
	struct entry *entry = table_get(rules, key);
	uint32_t last = entry->last_rules[rule->kind];

	if (wildcard && len > rules->longest_glob_key)
		rules->longest_glob_key = len;
	*(last ? &rules->rules[last - 1]->next_in_entry : &entry->rules[rule->kind]) = rule->number;
	entry->last_rules[rule->kind] = rule->number;
}

struct rule *table_add_rule(struct ruleset *rules, const struct rule *rule)
{
	struct rule *copy = arena_alloc(&rules->arena, sizeof(*copy));

	assert(!rules->is_loaded);
	if ((rules->rule_count & (rules->rule_count + 1)) == 0)
		rules->rules = xreallocarray(rules->rules, 2 * (rules->rule_count + 1UL),
		                             sizeof(struct rule *));
	rules->rules[rules->rule_count++] = copy;
	*copy = *rule;
	copy->number = rules->rule_count;
	copy->next_in_entry = 0;
	index_rule(rules, copy);
	tracing_note_rule(rules, copy);
	return copy;
}

void table_add_text(struct ruleset *rules, struct text_list **list, const char *text)
{
	struct text_list *item = arena_alloc(&rules->arena, sizeof(*item));

	*item = (struct text_list){ *list, arena_strdup(&rules->arena, text) };
	*list = item;
}

static bool covers(const struct rule *deny, const struct rule *rule)
{
	const struct pattern *denied = &deny->arguments;
	const struct pattern *allowed = &rule->arguments;
	size_t len = denied->len - (denied->optional_tail ? 2 : 0);

	if (rule_takes_any_arguments(deny))
		return true;
	return allowed->len >= len && memcmp(denied->bytes, allowed->bytes, len) == 0 &&
	       (allowed->len == len || (denied->optional_tail && allowed->bytes[len] == '\0'));
}

bool table_denies_whole(const struct ruleset *rules, const struct rule *rule)
{
	const struct entry *entry = table_find(rules, rule->program);

	FOR_EACH_IN_ENTRY(deny, rules, entry ? entry->rules[KIND_DENY] : 0)
		if (streq(deny->program, rule->program) && covers(deny, rule))
			return true;
	return false;
}
