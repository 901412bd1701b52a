#include "verdict/index/index.h"

#include <stdalign.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "verdict/index/stored.h"
#include "verdict/line/compound.h"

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

/* To go on without a rule could let through what it denies. */
static void require(bool is_sound)
{
	if (is_sound)
		return;
	say("the index of the rules is damaged");
	_exit(STATUS_FAILED);
}

const void *index_items(const struct index *index, struct index_list list, size_t size)
{
	require(list.at % alignof(struct index) == 0 &&
	        list.at + (uint64_t)list.count * size <= index->size);
	return (const char *)index + list.at;
}

static const void *item_at(const struct index *index, struct index_list list, size_t at,
                           size_t size)
{
	require(at < list.count);
	return (const char *)index_items(index, list, size) + at * size;
}

static uint32_t number_at(const struct index *index, struct index_list list, size_t at)
{
	return *(const uint32_t *)item_at(index, list, at, sizeof(uint32_t));
}

static const char *text_at(const struct index *index, uint32_t text)
{
	return item_at(index, index->texts, text, 1);
}

static const char *optional_text_at(const struct index *index, uint32_t text)
{
	return text ? text_at(index, text) : NULL;
}

const char *index_text(const struct index *index, struct index_list list, size_t at)
{
	return text_at(index, number_at(index, list, at));
}

struct rule *index_read_rule(struct ruleset *rules, uint32_t number)
{
	const struct index *index = rules->index;
	const struct stored_rule *stored =
		item_at(index, index->rules, number - 1, sizeof(*stored));
	const char *program = text_at(index, stored->program);
	struct rule *rule = arena_alloc(&rules->arena, sizeof(*rule));

	require(stored->program + strlen(program) + stored->arguments_len < index->texts.count &&
	        stored->kind < KIND_COUNT && stored->grant <= index->grant_count);
	*rule = (struct rule){
		.number = number,
		.next_in_entry = stored->next_in_entry,
		.kind = stored->kind,
		.text = text_at(index, stored->text),
		.source = { text_at(index, stored->file), stored->line,
		            optional_text_at(index, stored->set) },
		.program = program,
		.arguments = { program + strlen(program), stored->arguments_len,
		               stored->optional_tail },
		.is_claude = stored->is_claude,
		.is_everything = stored->is_everything,
		.is_implied = stored->is_implied,
		.drops_variables = stored->drops_variables,
		.never = optional_text_at(index, stored->never),
		.tool = optional_text_at(index, stored->tool),
		.next_of_tool = stored->next_of_tool,
		.subcommands = optional_text_at(index, stored->subcommands),
		.grant = stored->grant,
	};
	return rule;
}

static struct text_list *read_texts(struct ruleset *rules, struct index_list list)
{
	struct text_list *first = NULL;

	for (size_t i = list.count; i-- > 0;)
		table_add_text(rules, &first, index_text(rules->index, list, i));
	return first;
}

static void read_tool(struct ruleset *rules, struct index_list list, struct entry *entry)
{
	const struct stored_tool *tool = item_at(rules->index, list, 0, sizeof(*tool));

	entry->runs = tool->runs;
	entry->multicall = tool->multicall;
	entry->options = read_texts(rules, tool->options);
	entry->value_options = read_texts(rules, tool->value_options);
	entry->other_files = read_texts(rules, tool->other_files);
}

static struct entry *read_entry(struct ruleset *rules, const struct stored_entry *stored,
                                uint32_t number)
{
	struct entry *entry = arena_alloc(&rules->arena, sizeof(*entry));

	entry->key = text_at(rules->index, stored->key);
	entry->number = number;
	memcpy(entry->rules, stored->rules, sizeof(stored->rules));
	memcpy(entry->shortlists, stored->shortlists, sizeof(stored->shortlists));
	if (stored->tool.count > 0)
		read_tool(rules, stored->tool, entry);
	return entry;
}

struct entry *index_read_entry(struct ruleset *rules, const char *key)
{
	const struct index *index = rules->index;
	size_t bucket = table_hash(key, strlen(key)) % index->buckets.count;

	for (uint32_t number = number_at(index, index->buckets, bucket); number;) {
		const struct stored_entry *stored =
			item_at(index, index->entries, number - 1, sizeof(*stored));

		if (streq(text_at(index, stored->key), key))
			return read_entry(rules, stored, number);
		number = stored->next_in_bucket;
	}
	return NULL;
}

bool index_load(struct ruleset *rules, struct bytes block)
{
	const struct index *index = (const void *)block.data;

	if (block.len < sizeof(*index) || index->version != INDEX_VERSION ||
	    index->size > block.len)
		return false;
	require(index->buckets.count > 0 && !*text_at(index, index->texts.count - 1));
	rules->index = index;
	rules->is_loaded = true;
	rules->rule_count = index->rules.count;
	rules->rules = xcalloc(rules->rule_count + 1, sizeof(struct rule *));
	rules->entry_count = index->entries.count;
	rules->has_claude_rules = index->has_claude_rules;
	rules->grant_count = index->grant_count;
	rules->longest_glob_key = index->longest_glob_key;
	rules->first_restriction = index->first_restriction;
	rules->allows_everything = index->allows_everything;
	for (size_t i = 0; i < index->compounds.count; i++)
		compound_add(rules, table_rule(rules, number_at(index, index->compounds, i)));
	if (index->asks.count == 0)
		return true;
	rules->asks = ruleset_new(&rules->options);
	return index_load(rules->asks,
	                  (struct bytes){ index_items(index, index->asks, 1), index->asks.count });
}
