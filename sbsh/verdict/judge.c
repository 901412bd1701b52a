#include "verdict/judge.h"

#include "base/text.h"
#include "verdict/index/index.h"
#include "verdict/index/shortlist.h"
#include "verdict/line/words.h"
#include "verdict/options.h"
#include "verdict/resolve.h"

/* A search for the best match among the rules of one kind. */
struct search {
	struct identity *identity;
	enum rule_kind kind;
	const struct lineage *lineage;
	enum match best;
	const struct rule *rule;

	struct name *name;
	struct options_view view;
};

static const struct entry *options_owner(const struct identity *identity, const struct name *name)
{
	if (name->entry && (name->entry->options || name->entry->value_options))
		return name->entry;
	for (const struct name *other = identity->names; other; other = other->next)
		if (other->takes_tool && other->arguments.items == name->arguments.items &&
		    other->entry && (other->entry->options || other->entry->value_options))
			return other->entry;
	return NULL;
}

/* In Bash(...), a wildcard in the program's name runs on into the arguments. */
static enum match match_whole(const struct rule *rule, const char *name, const struct subject *rest)
{
	static const size_t start = 0;
	struct subject whole = { .extent = rest->extent, .starts = &start, .start_count = 1 };
	struct pattern pattern = rule_whole_pattern(rule);

	buf_add_str(&whole.text, name);
	buf_add(&whole.text, rest->text.data, rest->text.len);

	enum match match = pattern_match(&pattern, &whole);

	buf_free(&whole.text);
	return match;
}

static const struct subject *subject_of(const struct search *search)
{
	return search->kind == KIND_DENY ? &search->view.for_deny : &search->view.for_allow;
}

static enum match match_rule(const struct search *search, const struct rule *rule)
{
	const struct subject *subject = subject_of(search);
	const char *name = search->name->text;

	if (strchr(rule->program, WILDCARD)) {
		struct pattern program = { rule->program, strlen(rule->program), false };

		if (rule->is_everything || (rule->program[0] == '/') != (name[0] == '/'))
			return MATCH_NO;
		if (rule->is_claude)
			return match_whole(rule, name, subject);
		if (!pattern_match_text(&program, name))
			return MATCH_NO;
	}

	enum match match = pattern_match(&rule->arguments, subject);

	return match == MATCH_NO && search->view.is_lost ? MATCH_MAYBE : match;
}

static bool in_force(const struct search *search, const struct rule *rule)
{
	return rule->kind != KIND_RUNS || lineage_has_grant(search->lineage, rule);
}

static void try_rule(struct search *search, const struct rule *rule)
{
	enum match match = in_force(search, rule) ? match_rule(search, rule) : MATCH_NO;

	if (match > search->best &&
	    (rule->kind == KIND_DENY || identity_vouch(search->identity, search->name))) {
		search->best = match;
		search->rule = rule;
	}
}

static void search_shortlist(struct search *search, struct index_list list)
{
	const struct ruleset *rules = search->identity->rules;
	auto_free uint32_t *picked =
		shortlist_pick(index_items(rules->index, list, 1), subject_of(search));

	for (size_t i = 0; picked[i] && search->best != MATCH_YES; i++)
		try_rule(search, table_rule(rules, picked[i]));
}

static void search_entry(struct search *search, const struct entry *entry)
{
	if (!entry)
		return;
	if (entry->shortlists[search->kind].count > 0) {
		search_shortlist(search, entry->shortlists[search->kind]);
		return;
	}
	FOR_EACH_IN_ENTRY(rule, search->identity->rules, entry->rules[search->kind]) {
		if (search->best == MATCH_YES)
			break;
		try_rule(search, rule);
	}
}

static void search_name(struct search *search, struct name *name)
{
	const struct ruleset *rules = search->identity->rules;
	size_t len = strlen(name->text);
	auto_buf struct buf key = { 0 };

	search->name = name;
	options_read(options_owner(search->identity, name), &name->arguments, &search->view);
	search_entry(search, name->entry);
	for (size_t i = 0; i <= len && i < rules->longest_glob_key && search->best != MATCH_YES;
	     i++) {
		buf_resize(&key, 0);
		buf_add(&key, name->text, i);
		buf_add_char(&key, WILDCARD);
		search_entry(search, table_find(rules, key.data));
	}
	options_view_free(&search->view);
	search->name = NULL;
}

/* Rules that start with a wildcard hold for a program that has no name on the PATH, too. */
static void search_nameless(struct search *search)
{
	static const char key[] = { WILDCARD, '\0' };
	const struct program *program = search->identity->program;
	const struct entry *entry = table_find(search->identity->rules, key);
	struct name name = { .text = search->identity->called };

	if (!entry || search->best == MATCH_YES)
		return;
	FOR_EACH_IN_ENTRY(rule, search->identity->rules, entry->rules[search->kind]) {
		if (rule->is_everything && in_force(search, rule)) {
			search->best = MATCH_YES;
			search->rule = rule;
			return;
		}
	}
	if (search->kind != KIND_DENY)
		return;
	search->name = &name;
	options_read(NULL, &program->arguments, &search->view);
	search_entry(search, entry);
	options_view_free(&search->view);
	search->name = NULL;
}

static void search_rules(struct search *search, enum rule_kind kind)
{
	search->kind = kind;
	for (struct name *name = search->identity->names; name && search->best != MATCH_YES;
	     name = name->next)
		if (kind == KIND_DENY ? name->takes_deny : name->takes_allow)
			search_name(search, name);
	search_nameless(search);
}

static void search_grounds(struct search *search)
{
	search_rules(search, KIND_ALLOW);
	if (search->lineage)
		search_rules(search, KIND_RUNS);
}

static bool grant_applies(const struct rule *grant, const struct options_view *view)
{
	if (!grant->subcommands)
		return true;
	/* Only the line check meets unknown words, and it must not be stricter than the gate. */
	if (!view->subcommand)
		return view->for_allow.extent != EXTENT_WHOLE;

	auto_free char *pair =
		xasprintf("%s/%s", view->subcommand, view->second ? view->second : "");

	return words_contain(grant->subcommands, view->subcommand) ||
	       (view->second ? words_contain(grant->subcommands, pair)
	                     : !!strstr(grant->subcommands, pair));
}

static const struct lineage *inherit(struct identity *identity, const struct lineage *from)
{
	struct lineage_draft draft = lineage_begin(identity->rules, from);

	for (struct name *name = identity->names; name; name = name->next) {
		struct options_view view;

		if (!name->takes_tool || !name->entry || !name->entry->runs ||
		    !identity_vouch(identity, name))
			continue;
		options_read(name->entry, &name->arguments, &view);
		for (const struct rule *grant = table_rule(identity->rules, name->entry->runs);
		     grant; grant = table_rule(identity->rules, grant->next_of_tool))
			if (grant_applies(grant, &view))
				lineage_add_grant(&draft, grant);
		options_view_free(&view);
	}
	return lineage_finish(identity->rules, &draft);
}

static const struct entry *nearest_entry(const struct identity *identity)
{
	const struct entry *nearest = NULL;

	for (const struct name *name = identity->names; name; name = name->next)
		if (name->entry && name->entry->rules[KIND_ALLOW] && name->takes_allow && !nearest)
			nearest = name->entry;
	return nearest;
}

/* Returns whether the denies let the program pass. The caller frees the identity either way. */
static bool passes_denies(struct ruleset *rules, const struct program *program,
                          struct identity *identity, struct judgement *judgement)
{
	struct search search = { .identity = identity };

	*judgement = (struct judgement){ .outcome = OUTCOME_FAILED };
	index_of(rules);
	if (identity_find(rules, program, identity, &judgement->failure) < 0)
		return false;
	search_rules(&search, KIND_DENY);
	judgement->nearest = nearest_entry(identity);
	judgement->multicall = identity->multicall;
	if (search.best != MATCH_YES)
		return true;
	judgement->outcome = OUTCOME_DENIED;
	judgement->rule = search.rule;
	return false;
}

static void judge_grounds(struct identity *identity, const struct lineage *lineage,
                          struct judgement *judgement)
{
	static const enum outcome outcomes[] = {
		[MATCH_NO] = OUTCOME_UNLISTED,
		[MATCH_MAYBE] = OUTCOME_MAYBE,
		[MATCH_YES] = OUTCOME_ALLOWED,
	};
	struct search search = { .identity = identity, .lineage = lineage };

	search_grounds(&search);
	if (search.best == MATCH_NO) {
		if (identity_widen(identity, SCOPE_ALL, &judgement->failure) < 0)
			return;
		search_grounds(&search);
	}
	judgement->outcome = outcomes[search.best];
	judgement->rule = search.rule;
	judgement->nearest = nearest_entry(identity);
	judgement->lineage = inherit(identity, lineage);
}

struct question {
	struct ruleset *rules;
	const struct lineage *lineage;
	bool denies_only;
};

/* Returns what identity_path_called() does. */
static const char *judge_as_called(const struct question *question, const struct program *program,
                                   struct judgement *judgement)
{
	struct identity identity;
	bool passes = passes_denies(question->rules, program, &identity, judgement);
	const char *path = identity_path_called(&identity);

	if (passes && question->denies_only)
		judgement->outcome = OUTCOME_ALLOWED;
	else if (passes)
		judge_grounds(&identity, question->lineage, judgement);
	identity_free(&identity);
	return path;
}

/* Whether argv[0] and the path are two of the programs that this file is installed as. */
static bool names_two_programs(struct ruleset *rules, const struct program *program,
                               const char *path)
{
	return !streq(path_name(path), path_name(program->path)) &&
	       resolve_name_is(rules, path_name(program->called), file_id_of(program->file)) &&
	       resolve_name_is(rules, path_name(path), file_id_of(program->file));
}

/* A program that could act by either of two names must pass under both. */
static void judge_each_name(const struct question *question, const struct program *program,
                            struct judgement *judgement)
{
	const char *path = judge_as_called(question, program, judgement);
	struct program by_path = *program;
	struct judgement second;

	if (!path || !judgement_admits(question->rules, judgement))
		return;
	by_path.called = path;
	judge_as_called(question, &by_path, &second);
	if (second.outcome != OUTCOME_ALLOWED || second.multicall ||
	    names_two_programs(question->rules, program, path)) {
		*judgement = second;
		judgement->path_called = path;
	}
}

void judge_denies(struct ruleset *rules, const struct program *program,
                  struct judgement *ret_judgement)
{
	judge_each_name(&(struct question){ .rules = rules, .denies_only = true }, program,
	                ret_judgement);
}

void judge_program(struct ruleset *rules, const struct program *program,
                   const struct lineage *lineage, struct judgement *ret_judgement)
{
	judge_each_name(&(struct question){ .rules = rules, .lineage = lineage }, program,
	                ret_judgement);
}

bool judgement_admits(const struct ruleset *rules, const struct judgement *judgement)
{
	return judgement->outcome == OUTCOME_ALLOWED || judgement->outcome == OUTCOME_MAYBE ||
	       (judgement->outcome == OUTCOME_UNLISTED && rules->options.mode == MODE_LEARN);
}
