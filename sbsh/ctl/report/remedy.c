#include "ctl/report/remedy.h"

#include "base/contract.h"
#include "base/text.h"
#include "ctl/policy/learn_network.h"
#include "ctl/policy/subject.h"
#include "ctl/policy/suggest_rule.h"
#include "ctl/report/tally.h"
#include "verdict/line/line.h"

#define ACCOUNTS_MAX 64
#define ANSWERS_MAX 4096
#define DENIED " is denied by the rule: "

struct remedies {
	struct subject own;
	/* With `network = *`, since a profile keeps only the denies that overlap a rule. */
	struct subject open;
	struct account_profiles {
		char *user;
		struct profile *own; /* Either is NULL if it cannot be resolved. */
		struct profile *open;
	} accounts[ACCOUNTS_MAX];
	size_t accounts_met;
	struct answer_slot {
		uint64_t key;
		char *text;
	} answers[ANSWERS_MAX]; /* An agent repeats itself, and a verdict takes time. */
};

static int load(struct remedies *self, const char *config, struct error *err)
{
	TRY(subject_load_policy(&self->own, config, err));
	TRY(subject_load_policy(&self->open, config, err));
	return policy_override(self->open.policy, "report", "network", "*", err);
}

int remedies_new(const char *config, struct remedies **ret_remedies, struct error *err)
{
	struct remedies *self = xcalloc(1, sizeof(*self));
	int result = load(self, config, err);

	if (result < 0 && config) {
		remedies_free(self);
		return result;
	}
	if (result < 0) {
		say("no rules are suggested: %s", err->text);
		subject_free(&self->open);
	}
	*ret_remedies = self;
	return 0;
}

static void forget_account(struct account_profiles *profiles)
{
	free(take_ptr(&profiles->user));
	profile_free(take_ptr(&profiles->own));
	profile_free(take_ptr(&profiles->open));
}

void remedies_free(struct remedies *self)
{
	for (size_t i = 0; i < ACCOUNTS_MAX; i++)
		forget_account(&self->accounts[i]);
	for (size_t i = 0; i < ANSWERS_MAX; i++)
		free(self->answers[i].text);
	subject_free(&self->own);
	subject_free(&self->open);
	free(self);
}

static const struct account_profiles *profiles_of(struct remedies *self, const char *user)
{
	struct account_profiles *profiles = self->accounts;
	struct account account;
	struct error ignored;

	for (; profiles < self->accounts + ACCOUNTS_MAX; profiles++)
		if (profiles->user && streq(profiles->user, user))
			return profiles;
	profiles = &self->accounts[self->accounts_met++ % ACCOUNTS_MAX];
	forget_account(profiles);
	profiles->user = xstrdup(user);
	if (!self->open.policy)
		return profiles;
	if (account_by_name(user, &account, &ignored) < 0)
		account_stand_in(user, &account);
	(void)policy_resolve(self->own.policy, &account, &profiles->own, &ignored);
	(void)policy_resolve(self->open.policy, &account, &profiles->open, &ignored);
	account_free(&account);
	return profiles;
}

/* A line_approver has no context. */
static struct {
	const struct ruleset *rules;
	char *rule;
} line_search;

static bool note_unlisted(const struct approval_request *request, struct buf *advice)
{
	(void)advice;
	if (!line_search.rule && request->ground == GROUND_UNLISTED && request->path)
		line_search.rule = suggest_rule(line_search.rules, request->path, &request->argv);
	return false;
}

static char *rule_for_line(struct ruleset *rules, const json_t *record)
{
	auto_buf struct buf line = { 0 };
	struct line_verdict verdict;

	if (field_number(record, "status") != STATUS_REFUSED)
		return NULL;
	field_decode(record, "command", json_object_get(record, "command"), &line);
	line_search.rules = rules;
	line_decide_after(rules, &(struct line_context){ 0 }, note_unlisted, buf_str(&line),
	                  &verdict);
	line_verdict_free(&verdict);
	return take_ptr(&line_search.rule);
}

static char *rule_for_exec(const struct ruleset *rules, const json_t *record)
{
	auto_strv struct strv argv = { 0 };

	field_decode_list(record, "argv", &argv);
	return suggest_rule(rules, field_text(record, "path"), &argv);
}

static char *work_out(struct remedies *self, const struct entry *entry)
{
	json_auto_t *record = entry_parse(entry);
	const struct account_profiles *profiles = profiles_of(self, entry->user);
	bool is_exec = streq(entry->event, "exec");
	bool is_network = text_lists("http connect", entry->event);
	const char *reason = field_text(record, is_exec ? "rule" : "reason");
	const char *denial = strstr(reason, DENIED);
	const char *why = NULL;
	auto_free char *rule = NULL;

	if (denial)
		return xasprintf("no rule: deny = %.*s", TALLY_TEXT_BYTES, denial + strlen(DENIED));
	if (profiles->own && profiles->open && !strstr(reason, APPROVAL_NEEDED)) {
		if (is_network)
			rule = learn_network_rule(&profiles->own->network.rules,
			                          &profiles->open->network.rules, record, &why);
		else if (is_exec)
			rule = rule_for_exec(profiles->own->rules, record);
		else if (streq(entry->event, "refuse"))
			rule = rule_for_line(profiles->own->rules, record);
	}
	if (rule)
		return xasprintf("%s = %s", is_network ? "network" : "allow", rule);
	if (why) {
		auto_buf struct buf host = { 0 };

		entry_called_host(entry, &host);
		return xasprintf("no rule: %.*s: %s", TALLY_TEXT_BYTES, buf_str(&host), why);
	}
	return xasprintf("no rule: %.*s", TALLY_TEXT_BYTES, *reason ? reason : entry->event);
}

/* Stands for all that the answer depends on. */
static uint64_t refusal_key(const struct entry *entry)
{
	static const char *const keys[] = { "command", "path",   "method", "url",
		                            "host",    "reason", "rule" };
	json_auto_t *argv = entry_field(entry, "argv");
	json_auto_t *port = entry_field(entry, "port");
	auto_buf struct buf text = { 0 };

	buf_printf(&text, "%s %s %lld", entry->user, entry->event, json_integer_value(port));
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		buf_add_char(&text, '\0');
		entry_field_text(entry, keys[i], &text);
	}
	for (size_t i = 0; i < json_array_size(argv); i++) {
		buf_add_char(&text, '\0');
		buf_add_str(&text, json_string_value(json_array_get(argv, i)) ?: "");
	}
	return entry_mix(1, text.data, text.len);
}

const char *remedy_for(struct remedies *self, const struct entry *entry)
{
	uint64_t key = refusal_key(entry);
	struct answer_slot *slot = &self->answers[key % ANSWERS_MAX];

	if (!slot->text || slot->key != key) {
		free(slot->text);
		*slot = (struct answer_slot){ key, work_out(self, entry) };
	}
	return slot->text;
}
