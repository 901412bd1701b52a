#include "policy/rules.h"

#include "base/contract.h"
#include "base/text.h"
#include "policy/netkeys.h"
#include "verdict/deny.h"

/* How many rules the sets in `runs` may come to, since each use of one copies it. */
#define HELPERS_MAX 1000000

/* A slot is an enum rule_effect, or this. */
#define SLOT_RUNS (RULE_ASK + 1)

struct set_mark {
	unsigned round[SLOT_RUNS + 1]; /* The round of the set's last expansion, for each slot. */
	bool open;
};

/* Where the rules of one setting go. */
struct target {
	const struct section *tool; /* Or NULL. */
	const struct setting *origin;
	size_t slot;
	unsigned round;
};

static int compare_sets(const void *a, const void *b)
{
	const struct section *first = *(const struct section *const *)a;
	const struct section *second = *(const struct section *const *)b;

	return strcasecmp(first->name, second->name) ?:
	       strcmp(first->position.file, second->position.file) ?:
	       (int)first->position.line - (int)second->position.line;
}

void rules_index_sets(struct policy *policy)
{
	size_t count = 0;

	for (const struct section *section = policy->sections; section; section = section->next)
		count += section->kind == SECTION_SET;
	policy->sets = arena_alloc(&policy->arena, count * sizeof(void *));
	for (const struct section *section = policy->sections; section; section = section->next)
		if (section->kind == SECTION_SET)
			policy->sets[policy->set_count++] = section;
	qsort(policy->sets, count, sizeof(void *), compare_sets);
}

static bool set_is_named(const struct policy *policy, size_t index, const char *name)
{
	return index < policy->set_count && strcasecmp(policy->sets[index]->name, name) == 0;
}

/* Finds the first section of the set that an item such as "@read" names. */
static int find_set(const struct policy *policy, const char *item, size_t *ret_index,
                    struct error *err)
{
	struct guess guess = { .word = item + 1 };
	size_t low = 0;

	for (size_t high = policy->set_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (strcasecmp(policy->sets[middle]->name, item + 1) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (set_is_named(policy, low, item + 1)) {
		*ret_index = low;
		return 0;
	}
	if (strpbrk(item, " \t"))
		return error_msg(err, "'%.80s' is not one tool set; put a comma after its name",
		                 item);
	for (size_t i = 0; i < policy->set_count; i++)
		guess_offer(&guess, policy->sets[i]->name);
	if (guess.best)
		return error_msg(err, "unknown tool set '%.80s'; did you mean '@%s'?", item,
		                 guess.best);
	return error_msg(err, "unknown tool set '%.80s'; define it in [set %.80s]", item, item + 1);
}

static bool is_limit(const struct target *target)
{
	return target->slot == RULE_DENY || target->slot == RULE_ASK;
}

static int add_one(struct rules_builder *builder, const struct target *target,
                   const struct setting *item, const char *set, struct error *err)
{
	struct rule_source source = { item->position.file, item->position.line, set };

	if (is_limit(target) && builder->network)
		TRY(netkeys_limit(item, (enum rule_effect)target->slot, builder->network, err));
	if (item->key->type == KEY_NETWORK ||
	    (target->slot == RULE_ASK && netkeys_is_request(item->text)))
		return 0;
	if (!target->tool)
		return ruleset_add(builder->rules, (enum rule_effect)target->slot, item->text,
		                   &source, err);
	if (++builder->helpers > HELPERS_MAX)
		return error_msg(err,
		                 "the tools' lists pass the limit of %d items; use smaller sets",
		                 HELPERS_MAX);
	return ruleset_add_tool(builder->rules, target->tool->name, target->origin->name,
	                        item->text, &source, err);
}

/* `wc -l;sort` may be two rules. */
static int deny_parts(struct rules_builder *builder, const struct target *target,
                      const struct setting *item, struct error *err)
{
	auto_strv struct strv parts = { 0 };

	if (is_limit(target) && strchr(item->text, ';'))
		deny_split(item->text, strlen(item->text), &parts);
	for (size_t i = 0; i < parts.len; i++) {
		struct setting part = *item;

		part.text = parts.items[i];
		part.next = NULL;
		TRY(add_one(builder, target, &part, NULL, err));
	}
	return 0;
}

static int add_set(struct rules_builder *builder, const struct target *target,
                   const struct setting *use, unsigned depth, struct error *err)
{
	const struct policy *policy = builder->policy;
	size_t index;

	TRY_AT(err, use->position, find_set(policy, use->text, &index, err));

	struct set_mark *mark = &builder->marks[index];

	if (mark->open)
		return fault_at(err, use->position, "%s includes itself; take it out here",
		                use->text);
	if (depth >= NESTING_MAX)
		return fault_at(err, use->position, "sets nest past the limit of %d", NESTING_MAX);
	if (mark->round[target->slot] == target->round)
		return 0;
	mark->round[target->slot] = target->round;
	mark->open = true;
	for (; set_is_named(policy, index, use->text + 1); index++) {
		for (const struct setting *item = policy->sets[index]->settings; item;
		     item = item->next) {
			if (*item->text == '@')
				TRY(add_set(builder, target, item, depth + 1, err));
			else if (!(builder->only_checks && !target->tool &&
			           policy->sets[index]->built_in))
				TRY_AT(err, item->position,
				       add_one(builder, target, item, use->text, err));
		}
	}
	mark->open = false;
	return 0;
}

int rules_add(struct rules_builder *builder, const struct section *section,
              const struct setting *setting, struct error *err)
{
	struct target target = { .origin = setting, .round = 1 };
	bool takes_sets = true;

	if (setting->key->type == KEY_TOOL) {
		target = (struct target){ section, setting, SLOT_RUNS, ++builder->rounds };
		takes_sets = streq(setting->name, "runs");
	} else if (setting->key->type == KEY_RULES ||
	           (setting->key->type == KEY_NETWORK && !setting->key->grant)) {
		target.slot = key_effect(setting->key);
	} else {
		return 0;
	}
	if (takes_sets && *setting->text == '@')
		return add_set(builder, &target, setting, 0, err);
	TRY_AT(err, setting->position, add_one(builder, &target, setting, NULL, err));
	TRY_AT(err, setting->position, deny_parts(builder, &target, setting, err));
	return 0;
}

struct rules_builder rules_builder_of(const struct policy *policy, struct ruleset *rules)
{
	return (struct rules_builder){
		.policy = policy,
		.rules = rules,
		.marks = xcalloc(policy->set_count + 1, sizeof(struct set_mark)),
	};
}

void rules_builder_free(struct rules_builder *builder)
{
	free(builder->marks);
}

static int add_sections(struct rules_builder *builder, const struct section *first,
                        struct error *err)
{
	for (const struct section *section = first; section; section = section->next) {
		const struct setting *setting = section->built_in ? NULL : section->settings;

		for (; setting; setting = setting->next)
			TRY(rules_add(builder, section, setting, err));
	}
	return 0;
}

int rules_check(const struct policy *policy, const struct section *first, struct error *err)
{
	const struct ruleset_options options = { .path = IMAGE_PATH, .workspace = "/" };
	auto_rules_builder struct rules_builder builder =
		rules_builder_of(policy, ruleset_new(&options));

	builder.only_checks = true;

	int result = add_sections(&builder, first, err);

	ruleset_free(builder.rules);
	return result;
}
