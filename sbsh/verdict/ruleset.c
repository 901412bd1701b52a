#include "verdict/ruleset.h"

#include <strings.h>
#include <sys/mman.h>

#include "base/contract.h"
#include "base/text.h"
#include "verdict/deny.h"
#include "verdict/index/index.h"
#include "verdict/line/words.h"

struct ruleset *ruleset_new(const struct ruleset_options *options)
{
	struct ruleset *rules = xcalloc(1, sizeof(*rules));
	auto_buf struct buf workspace = { 0 };

	words_add_path(&workspace, "/", options->workspace ? options->workspace : "/");
	rules->options = *options;
	rules->options.path =
		arena_strdup(&rules->arena, options->path ? options->path : IMAGE_PATH);
	rules->options.workspace = arena_strdup(&rules->arena, buf_str(&workspace));
	rules->path_trust_test = path_trust_by_mount;
	return rules;
}

void ruleset_free(struct ruleset *rules)
{
	if (!rules)
		return;
	ruleset_free(rules->asks);
	index_drop(rules);
	arena_free(&rules->arena);
	buf_free(&rules->tool_calls);
	buf_free(&rules->compound_rules);
	if (rules->mapping.data)
		munmap((void *)rules->mapping.data, rules->mapping.len);
	free(rules->rules);
	free(rules->buckets);
	free(rules);
}

const struct ruleset_options *ruleset_options(const struct ruleset *rules)
{
	return &rules->options;
}

void ruleset_set_path(struct ruleset *rules, const char *path)
{
	rules->options.path = arena_strdup(&rules->arena, path);
	if (rules->asks)
		ruleset_set_path(rules->asks, path);
}

static int read_rule(struct ruleset *rules, const char *text, const struct rule_source *source,
                     struct rule *rule, struct error *err)
{
	rule->source.file = arena_strdup(&rules->arena, source->file ? source->file : "");
	rule->source.line = source->line;
	if (source->set && *source->set)
		rule->source.set = arena_strdup(&rules->arena, source->set);
	return rule_parse(&rules->arena, text, rules->options.workspace, rule, err);
}

static void add_grant(struct ruleset *rules, struct entry *tool, struct rule rule)
{
	rule.kind = KIND_RUNS;
	rule.tool = tool->key;
	rule.grant = rules->grant_count++;
	rule.next_of_tool = tool->runs;
	tool->runs = table_add_rule(rules, &rule)->number;
}

/* Bash(xargs cat:*) would be of no use if xargs could not then start cat. */
static void add_wrapped(struct ruleset *rules, struct rule rule)
{
	const char *wrapper = rule.program;

	rule.is_implied = true;
	for (int depth = 0; depth < 4; depth++, wrapper = rule.program) {
		if (!rule_unwrap(&rules->arena, rules->options.workspace, &rule))
			return;
		/* No program stands between these and the command. */
		if (words_contain("command exec time", wrapper) && rule.kind == KIND_ALLOW)
			table_add_rule(rules, &rule);
		else
			add_grant(rules, table_get(rules, wrapper), rule);
	}
}

static void add_claude_wrappers(struct ruleset *rules, const struct rule *cause)
{
	for (const char *name = WORDS_WRAPPERS; *name; name += strspn(name, " ")) {
		auto_free char *text = xstrndup(name, strcspn(name, " "));
		struct rule rule = { .kind = KIND_ALLOW,
			             .source = cause->source,
			             .is_implied = true };
		struct error ignored;

		name += strlen(text);
		if (rule_parse(&rules->arena, text, "/", &rule, &ignored) < 0)
			continue;
		rule.text = "a wrapper, as Bash(...) rules allow";
		table_add_rule(rules, &rule);
	}
	rules->has_claude_wrappers = true;
}

static void record_tool_call(struct ruleset *rules, const char *name, const char *key,
                             const char *item, const struct rule_source *source)
{
	pack_str(&rules->tool_calls, name);
	pack_str(&rules->tool_calls, key);
	pack_str(&rules->tool_calls, item);
	pack_str(&rules->tool_calls, source->file ?: "");
	pack_u32(&rules->tool_calls, source->line);
	pack_str(&rules->tool_calls, source->set ?: "");
}

static int replay_tool_call(struct ruleset *rules, struct reader *in, struct error *err)
{
	const char *name = reader_str(in);
	const char *key = reader_str(in);
	const char *item = reader_str(in);
	struct rule_source source = { .file = reader_str(in) };

	source.line = reader_u32(in);
	source.set = reader_str(in);
	return ruleset_add_tool(rules, name, key, item, &source, err);
}

static int add_ask(struct ruleset *rules, const char *text, const struct rule_source *source,
                   struct error *err)
{
	struct reader earlier = reader_of(rules->tool_calls.data, rules->tool_calls.len);

	if (!rules->asks) {
		rules->asks = ruleset_new(&rules->options);
		TRY(ruleset_add(rules->asks, RULE_ALLOW, "*", source, err));
		while (earlier.left > 0)
			TRY(replay_tool_call(rules->asks, &earlier, err));
	}
	TRY(ruleset_add(rules->asks, RULE_DENY, text, source, err));
	rules->has_claude_rules |= rules->asks->has_claude_rules;
	return 0;
}

int ruleset_add(struct ruleset *rules, enum rule_effect effect, const char *text,
                const struct rule_source *source, struct error *err)
{
	struct rule rule = { .kind = effect == RULE_DENY ? KIND_DENY : KIND_ALLOW };

	index_drop(rules);
	if (effect == RULE_ASK)
		return add_ask(rules, text, source, err);
	TRY(read_rule(rules, text, source, &rule, err));
	rules->has_claude_rules |= rule.is_claude;

	const struct rule *added = table_add_rule(rules, &rule);

	if (effect == RULE_DENY)
		deny_add_readings(rules, added);
	if (effect == RULE_ALLOW && rule.is_claude && !rule.never) {
		add_wrapped(rules, rule);
		if (!rules->has_claude_wrappers)
			add_claude_wrappers(rules, &rule);
	}
	return 0;
}

struct tool_item {
	struct ruleset *rules;
	struct entry *tool;
	const char *text;
	const struct rule_source *source;
};

static int add_runs(const struct tool_item *item, struct error *err)
{
	struct rule rule = { 0 };
	int result = read_rule(item->rules, item->text, item->source, &rule, err);

	if (result == 0)
		add_grant(item->rules, item->tool, rule);
	return result;
}

static int add_subcommand_runs(const struct tool_item *item, struct error *err)
{
	const char *colon = strchr(item->text, ':');
	struct rule rule = { 0 };

	if (!colon || colon == item->text)
		return error_msg(err, "'%s' must have the form SUBCOMMAND...: RULE", item->text);
	rule.subcommands =
		arena_copy(&item->rules->arena, item->text, (size_t)(colon - item->text));

	int result = read_rule(item->rules, colon + 1 + strspn(colon + 1, " \t"), item->source,
	                       &rule, err);

	if (result == 0)
		add_grant(item->rules, item->tool, rule);
	return result;
}

static int add_option_to(const struct tool_item *item, struct text_list **list, struct error *err)
{
	if (item->text[0] != '-' || strpbrk(item->text, " \t="))
		return error_msg(err, "'%s' is not one option; write them as -C, --git-dir",
		                 item->text);
	table_add_text(item->rules, list, item->text);
	return 0;
}

static int add_option(const struct tool_item *item, struct error *err)
{
	return add_option_to(item, &item->tool->options, err);
}

static int add_value_option(const struct tool_item *item, struct error *err)
{
	return add_option_to(item, &item->tool->value_options, err);
}

static int add_multicall(const struct tool_item *item, struct error *err)
{
	if (strcasecmp(item->text, "names") == 0)
		item->tool->multicall = MULTICALL_NAMES;
	else if (strcasecmp(item->text, "argv0") == 0)
		item->tool->multicall = MULTICALL_ARGV0;
	else if (strcasecmp(item->text, "subcommands") == 0)
		item->tool->multicall = MULTICALL_SUBCOMMANDS;
	else
		return error_msg(err, "multicall is 'names', 'argv0' or 'subcommands', not '%s'",
		                 item->text);
	return 0;
}

static int add_file(const struct tool_item *item, struct error *err)
{
	if (item->text[0] != '/')
		return error_msg(err, "'%s' must be an absolute path", item->text);
	table_add_text(item->rules, &item->tool->other_files, item->text);
	return 0;
}

const char *const ruleset_tool_keys[] = {
	"runs", "subcommand_runs", "options", "value_options", "multicall", "files", NULL,
};

static int (*const tool_adders[])(const struct tool_item *item, struct error *err) = {
	add_runs, add_subcommand_runs, add_option, add_value_option, add_multicall, add_file,
};

_Static_assert(ARRAY_LEN(tool_adders) + 1 == ARRAY_LEN(ruleset_tool_keys), "one for each key");

int ruleset_add_tool(struct ruleset *rules, const char *name, const char *key, const char *item,
                     const struct rule_source *source, struct error *err)
{
	auto_buf struct buf path = { 0 };
	size_t i = 0;

	while (i < ARRAY_LEN(tool_adders) && !streq(key, ruleset_tool_keys[i]))
		i++;
	if (i == ARRAY_LEN(tool_adders))
		return error_msg(err, "a tool has no key '%s'", key);
	if (!*name || strpbrk(name, "* \t") || strchr(name, WILDCARD))
		return error_msg(err, "a tool is one name or path, without wildcards, not '%s'",
		                 name);
	if (strchr(name, '/'))
		words_add_path(&path, rules->options.workspace, name);

	struct entry *tool = table_get(rules, path.data ? path.data : name);

	index_drop(rules);
	TRY(tool_adders[i](&(struct tool_item){ rules, tool, item, source }, err));
	record_tool_call(rules, name, key, item, source);
	return rules->asks ? ruleset_add_tool(rules->asks, name, key, item, source, err) : 0;
}

void ruleset_options_pack(const struct ruleset_options *options, struct buf *out)
{
	pack_u32(out, options->mode);
	pack_u32(out, options->plain);
	pack_str(out, options->path);
	pack_str(out, options->workspace);
	pack_u32(out, options->writes);
	pack_u32(out, options->exec_writable);
	pack_u32(out, options->traces_on_need);
	pack_u32(out, options->keeps_jobs);
}

struct ruleset_options ruleset_options_unpack(struct reader *in)
{
	struct ruleset_options options = { .mode = reader_u32(in) };

	options.plain = reader_u32(in);
	options.path = reader_str(in);
	options.workspace = reader_str(in);
	options.writes = reader_u32(in);
	options.exec_writable = reader_u32(in);
	options.traces_on_need = reader_u32(in);
	options.keeps_jobs = reader_u32(in);
	return options;
}

struct bytes ruleset_index(struct ruleset *rules)
{
	const struct index *index = index_of(rules);

	return (struct bytes){ (const char *)index, index->size };
}

void ruleset_pack(struct ruleset *rules, struct buf *out)
{
	struct bytes index = ruleset_index(rules);

	ruleset_options_pack(&rules->options, out);
	pack_bytes(out, index.data, index.len);
}

static struct ruleset *load(struct ruleset *rules, struct bytes block)
{
	if (rules->options.mode <= MODE_UNTRACED && index_load(rules, block))
		return rules;
	ruleset_free(rules);
	return NULL;
}

struct ruleset *ruleset_unpack(struct reader *in)
{
	struct ruleset_options options = ruleset_options_unpack(in);
	struct bytes block = reader_bytes(in);
	struct ruleset *rules = ruleset_new(&options);

	block.data = arena_copy(&rules->arena, block.data, block.len);
	rules = load(rules, block);
	in->bad |= !rules;
	return rules;
}

struct ruleset *ruleset_map(const struct ruleset_options *options, int fd, struct bytes *ret_rest)
{
	struct stat st;

	if (fstat(fd, &st) < 0 || st.st_size == 0)
		return NULL;

	struct bytes file = { mmap(NULL, (size_t)st.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
		              (size_t)st.st_size };

	if (file.data == MAP_FAILED)
		return die_if_short(errno), NULL;

	struct ruleset *rules = ruleset_new(options);

	rules->mapping = file;
	rules = load(rules, file);
	if (rules && ret_rest)
		*ret_rest = (struct bytes){ file.data + rules->index->size,
			                    file.len - rules->index->size };
	return rules;
}
