#include "policy/terms.h"

#include "base/text.h"
#include "policy/model.h"

/* Of these only the last value counts. Any change narrows, unless it is from a value below. */
static const char *const single_keys[] = { "workspace",     "shell",   "mode",
	                                   "trace",         "backend", "image",
	                                   "exec_writable", "writes",  "background" };
static const char strictest_values[] = "plain enforce always no";

struct collector {
	const struct policy *policy;
	struct policy_terms *terms;
	const struct setting *singles[ARRAY_LEN(single_keys)];
};

/* The value of a variable may be a secret, and the term reaches the log and the agent. */
static char *term_of(const struct setting *setting)
{
	int len = (int)strcspn(setting->text, setting->key->type == KEY_ENV ? "=" : "");

	return xasprintf("%s = %.*s", setting->name, len, setting->text);
}

static void add_definition(const struct section *section, struct strv *list)
{
	for (const struct setting *at = section ? section->settings : NULL; at; at = at->next)
		strv_push(list, xasprintf("[%s %s] %s = %s", section_word(section->kind),
		                          section->name, at->name, at->text));
}

/* `deny = @NAME` comes to forbid what is added to that set, and `allow` to lose what is removed. */
static void add_set(const struct policy *policy, const char *rule, struct strv *list)
{
	const char *name = text_after(rule, "@");

	if (!name || strv_contains(list, rule))
		return;
	strv_add(list, rule);
	for (size_t i = 0; i < policy->set_count; i++) {
		const struct section *set = policy->sets[i];

		if (set->built_in || !streq(set->name, name))
			continue;
		add_definition(set, list);
		for (const struct setting *at = set->settings; at; at = at->next)
			add_set(policy, at->text, list);
	}
}

static void collect(const struct setting *setting, void *context)
{
	struct collector *self = context;
	const struct key *key = setting->key;
	struct strv *list = key->grant ? &self->terms->grants : &self->terms->restrictions;

	for (size_t i = 0; i < ARRAY_LEN(single_keys); i++)
		if (streq(setting->name, single_keys[i]))
			self->singles[i] = setting;
	if (key->type == KEY_PRESET || !(key->grant || text_lists("deny ask hide", setting->name)))
		return;
	strv_push(list, term_of(setting));
	if (key->type == KEY_SECRETS)
		add_definition(section_named(self->policy, SECTION_SECRET, setting->text), list);
	if (key->type == KEY_RULES)
		add_set(self->policy, setting->text, list);
}

int policy_list_terms(const struct policy *policy, const struct account *account,
                      struct policy_terms *terms, struct error *err)
{
	struct collector self = { .policy = policy, .terms = terms };

	TRY(policy_visit_settings(policy, account, collect, &self, err));
	for (size_t i = 0; i < ARRAY_LEN(single_keys); i++)
		if (self.singles[i] && !text_lists(strictest_values, self.singles[i]->text))
			strv_push(&terms->grants, term_of(self.singles[i]));
	/* A tool's keys both grant and forbid, so any change to them counts. */
	for (const struct section *at = policy->sections; at; at = at->next) {
		if (at->kind != SECTION_TOOL || at->built_in)
			continue;
		add_definition(at, &terms->grants);
		add_definition(at, &terms->restrictions);
	}
	strv_sort_unique(&terms->grants);
	strv_sort_unique(&terms->restrictions);
	return 0;
}

/* The first item of part that all lacks, or NULL. */
static const char *first_missing(const struct strv *all, const struct strv *part)
{
	size_t matched = 0;

	for (size_t i = 0; i < all->len && matched < part->len; i++)
		matched += streq(all->items[i], part->items[matched]);
	return matched < part->len ? part->items[matched] : NULL;
}

int policy_terms_check(const struct policy_terms *before, const struct policy_terms *now,
                       struct error *err)
{
	const char *lost = first_missing(&now->grants, &before->grants);
	const char *added = first_missing(&before->restrictions, &now->restrictions);

	if (lost)
		return error_msg(err, "the policy no longer has %.200s", lost);
	return added ? error_msg(err, "the policy now has %.200s", added) : 0;
}

void policy_terms_free(struct policy_terms *terms)
{
	strv_free(&terms->grants);
	strv_free(&terms->restrictions);
}
