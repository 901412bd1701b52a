/* Makes the index of a ruleset that has been built from text. */
#include <stdalign.h>
#include <sys/param.h>

#include "base/text.h"
#include "verdict/index/shortlist.h"
#include "verdict/index/stored.h"

/* The keys of a scope's entries, before they are stored. */
struct roll_draft {
	struct buf names; /* Of texts. */
	struct buf paths;
	struct buf tools;
};

struct builder {
	struct ruleset *rules;
	struct index head;
	struct buf block;
	struct buf texts;
	struct roll_draft rolls[SCOPE_COUNT];
	struct strv denied_dirs;
};

static struct index_list add_items(struct builder *builder, const void *items, size_t count,
                                   size_t size)
{
	while (builder->block.len % alignof(struct index))
		buf_add_char(&builder->block, '\0');

	struct index_list list = { (uint32_t)builder->block.len, (uint32_t)count };

	buf_add(&builder->block, items, count * size);
	if (builder->block.len > UINT32_MAX)
		out_of_memory();
	return list;
}

static struct index_list add_numbers(struct builder *builder, const struct buf *numbers)
{
	return add_items(builder, numbers->data, numbers->len / sizeof(uint32_t), sizeof(uint32_t));
}

static uint32_t add_bytes(struct builder *builder, const char *bytes, size_t len)
{
	uint32_t text = (uint32_t)builder->texts.len;

	buf_add(&builder->texts, bytes, len);
	buf_add_char(&builder->texts, '\0');
	return text;
}

/* Shares the bytes of an earlier text, or 0, if that is the same. */
static uint32_t add_text(struct builder *builder, const char *text, uint32_t earlier)
{
	if (!text)
		return 0;
	if (earlier && streq(builder->texts.data + earlier, text))
		return earlier;
	return add_bytes(builder, text, strlen(text));
}

static struct index_list add_text_list(struct builder *builder, const struct text_list *list)
{
	auto_buf struct buf texts = { 0 };

	for (; list; list = list->next)
		pack_u32(&texts, add_text(builder, list->text, 0));
	return add_numbers(builder, &texts);
}

static void store_rule(struct builder *builder, const struct rule *rule,
                       const struct stored_rule *previous, struct stored_rule *stored)
{
	stored->program = add_bytes(builder, rule->program, rule_whole_pattern(rule).len);
	stored->arguments_len = (uint32_t)rule->arguments.len;
	stored->text = add_text(builder, rule->text, stored->program);
	stored->file = add_text(builder, rule->source.file, previous->file);
	stored->line = rule->source.line;
	stored->set = add_text(builder, rule->source.set, previous->set);
	stored->never = add_text(builder, rule->never, previous->never);
	stored->tool = add_text(builder, rule->tool, previous->tool);
	stored->subcommands = add_text(builder, rule->subcommands, previous->subcommands);
	stored->grant = (uint32_t)rule->grant;
	stored->next_in_entry = rule->next_in_entry;
	stored->next_of_tool = rule->next_of_tool;
	stored->kind = rule->kind;
	stored->optional_tail = rule->arguments.optional_tail;
	stored->is_claude = rule->is_claude;
	stored->is_everything = rule->is_everything;
	stored->is_implied = rule->is_implied;
	stored->drops_variables = rule->drops_variables;
}

static void add_rules(struct builder *builder)
{
	size_t count = builder->rules->rule_count;
	auto_free struct stored_rule *stored = xcalloc(count + 1, sizeof(*stored));

	FOR_EACH_RULE(rule, builder->rules)
		store_rule(builder, rule, &stored[rule->number - 1], &stored[rule->number]);
	builder->head.rules = add_items(builder, stored + 1, count, sizeof(*stored));
}

static struct index_list add_tool(struct builder *builder, const struct entry *entry)
{
	struct stored_tool tool = { .runs = entry->runs, .multicall = entry->multicall };

	if (!entry_in_rule_scope(entry, SCOPE_TOOLS) && !entry->multicall && !entry->other_files)
		return (struct index_list){ 0 };
	tool.options = add_text_list(builder, entry->options);
	tool.value_options = add_text_list(builder, entry->value_options);
	tool.other_files = add_text_list(builder, entry->other_files);
	return add_items(builder, &tool, 1, sizeof(tool));
}

static void enrol(struct roll_draft *roll, const struct entry *entry, uint32_t key)
{
	if (entry->other_files)
		pack_u32(&roll->tools, key);
	else
		pack_u32(entry->key[0] == '/' ? &roll->paths : &roll->names, key);
}

static void add_literal(struct builder *builder, struct entry *entry, struct stored_entry *stored)
{
	for (enum rule_scope rule_scope = 0; rule_scope < SCOPE_COUNT; rule_scope++)
		if (entry_in_rule_scope(entry, rule_scope))
			enrol(&builder->rolls[rule_scope], entry, stored->key);
	/* Not the grants, since which of them are in force changes with the process. */
	for (enum rule_kind kind = 0; kind < KIND_RUNS; kind++) {
		auto_buf struct buf list = { 0 };

		shortlist_build(builder->rules, entry->rules[kind], &list);
		entry->shortlists[kind] = add_items(builder, list.data, list.len, 1);
		stored->shortlists[kind] = entry->shortlists[kind];
	}
}

static void add_denied_glob(struct builder *builder, const char *key)
{
	struct index *head = &builder->head;
	const char *name = path_name(key);

	if (name == key)
		head->denies_on_path = true;
	else
		strv_push(&builder->denied_dirs, xstrndup(key, (size_t)(name - key)));
	head->shortest_denied = MIN(head->shortest_denied, (uint32_t)strlen(name) - 1);
	head->longest_denied = MAX(head->longest_denied, (uint32_t)strlen(name) - 1);
}

static void store_entry(struct builder *builder, struct entry *entry, struct stored_entry *stored)
{
	stored->key = add_text(builder, entry->key, 0);
	memcpy(stored->rules, entry->rules, sizeof(stored->rules));
	stored->tool = add_tool(builder, entry);
	if (!strchr(entry->key, WILDCARD))
		add_literal(builder, entry, stored);
	else if (entry->rules[KIND_DENY] && entry->key[0] != WILDCARD)
		add_denied_glob(builder, entry->key);
}

static void add_entries(struct builder *builder)
{
	size_t count = builder->rules->entry_count;
	size_t bucket_count = 2 * count + 1;
	auto_free struct stored_entry *stored = xcalloc(count + 1, sizeof(*stored));
	auto_free uint32_t *buckets = xcalloc(bucket_count, sizeof(*buckets));

	for (struct entry *entry = builder->rules->entries; entry; entry = entry->next) {
		uint32_t *bucket =
			&buckets[table_hash(entry->key, strlen(entry->key)) % bucket_count];

		store_entry(builder, entry, &stored[entry->number]);
		stored[entry->number].next_in_bucket = *bucket;
		*bucket = entry->number;
	}
	builder->head.entries = add_items(builder, stored + 1, count, sizeof(*stored));
	builder->head.buckets = add_items(builder, buckets, bucket_count, sizeof(*buckets));
}

static int compare_texts(const void *left, const void *right, void *texts)
{
	return strcmp((char *)texts + *(const uint32_t *)left,
	              (char *)texts + *(const uint32_t *)right);
}

/* Frees the draft. */
static struct roll add_roll(struct builder *builder, struct roll_draft *draft)
{
	auto_buf struct buf names = draft->names;
	auto_buf struct buf paths = draft->paths;
	auto_buf struct buf tools = draft->tools;
	struct roll roll;

	if (paths.len > 0)
		qsort_r(paths.data, paths.len / sizeof(uint32_t), sizeof(uint32_t), compare_texts,
		        builder->texts.data);
	roll.names = add_numbers(builder, &names);
	roll.paths = add_numbers(builder, &paths);
	roll.tools = add_numbers(builder, &tools);
	return roll;
}

static void add_denied_dirs(struct builder *builder)
{
	auto_strv struct strv dirs = builder->denied_dirs;
	auto_buf struct buf texts = { 0 };

	strv_sort_unique(&dirs);
	for (size_t i = 0; i < dirs.len; i++)
		pack_u32(&texts, add_text(builder, dirs.items[i], 0));
	builder->head.denied_dirs = add_numbers(builder, &texts);
}

static const struct index *build(struct ruleset *rules)
{
	const struct index *asks = rules->asks ? index_of(rules->asks) : NULL;
	struct builder builder = { .rules = rules,
		                   .head = { .version = INDEX_VERSION,
		                             .shortest_denied = UINT32_MAX,
		                             .has_claude_rules = rules->has_claude_rules,
		                             .grant_count = (uint32_t)rules->grant_count,
		                             .longest_glob_key = (uint32_t)rules->longest_glob_key,
		                             .first_restriction = rules->first_restriction,
		                             .allows_everything = rules->allows_everything } };
	struct index *head = &builder.head;

	buf_add(&builder.block, head, sizeof(*head));
	buf_add_char(&builder.texts, '\0');
	add_rules(&builder);
	add_entries(&builder);
	for (enum rule_scope rule_scope = 0; rule_scope < SCOPE_COUNT; rule_scope++)
		head->rolls[rule_scope] = add_roll(&builder, &builder.rolls[rule_scope]);
	add_denied_dirs(&builder);
	head->compounds = add_numbers(&builder, &rules->compound_rules);
	head->asks = add_items(&builder, asks, asks ? asks->size : 0, 1);
	head->texts = add_items(&builder, builder.texts.data, builder.texts.len, 1);
	head->size = (uint32_t)builder.block.len;
	buf_free(&builder.texts);
	return memcpy(builder.block.data, head, sizeof(*head));
}

const struct index *index_of(struct ruleset *rules)
{
	if (!rules->index)
		rules->index = build(rules);
	return rules->index;
}

void index_drop(struct ruleset *rules)
{
	if (!rules->is_loaded)
		free((void *)take_ptr(&rules->index));
}
