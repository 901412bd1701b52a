/* A ruleset in a few lines, for a model's prompt. */
#include "base/text.h"
#include "verdict/refusal.h"

#define LINE_COLUMNS 100
#define LIST_BYTES 2500
#define FORMS_IN_FULL 6

/* Rules as short commands. */
struct summary {
	struct strv programs; /* Allowed with any arguments. */
	struct strv forms;
	struct strv denied;
	bool allows_everything;
};

static bool allows_any_arguments(const struct ruleset *rules, const char *program)
{
	const struct entry *entry = table_find(rules, program);

	FOR_EACH_IN_ENTRY(rule, rules, entry ? entry->rules[KIND_ALLOW] : 0)
		if (rule_takes_any_arguments(rule) && refusal_may_offer(rules, rule))
			return true;
	return false;
}

static void add_rule(struct strv *list, const struct ruleset *rules, const struct rule *rule)
{
	struct buf text = { 0 };

	refusal_add_rule(&text, rules, rule);
	if (rule->arguments.optional_tail && !rule_takes_any_arguments(rule))
		buf_add_str(&text, " *");
	strv_push(list, buf_take(&text));
}

static void summarise(const struct ruleset *rules, struct summary *summary)
{
	FOR_EACH_RULE(rule, rules) {
		if (rule->kind == KIND_DENY && !rule->is_implied)
			add_rule(&summary->denied, rules, rule);
		else if (!refusal_may_offer(rules, rule))
			continue;
		else if (rule->is_everything)
			summary->allows_everything = true;
		else if (rule_takes_any_arguments(rule))
			add_rule(&summary->programs, rules, rule);
		else if (!allows_any_arguments(rules, rule->program))
			add_rule(&summary->forms, rules, rule);
	}
	strv_sort_unique(&summary->programs);
	strv_sort_unique(&summary->forms);
	strv_sort_unique(&summary->denied);
}

/* A paragraph of items, broken between them. The text before them is already on the line. */
static void add_items(struct buf *out, const struct strv *items, const char *end)
{
	const char *newline = strrchr(buf_str(out), '\n');
	size_t line_start = newline ? (size_t)(newline + 1 - out->data) : 0;
	size_t limit = out->len + LIST_BYTES;
	size_t i = 0;

	for (; i < items->len && out->len < limit; i++) {
		if (i > 0 && out->len - line_start + strlen(items->items[i]) > LINE_COLUMNS - 6) {
			line_start = out->len + 2;
			buf_add_str(out, ",\n    ");
		} else if (i > 0) {
			buf_add_str(out, ", ");
		}
		buf_add_str(out, items->items[i]);
	}
	if (i < items->len)
		buf_printf(out, ", and %zu more", items->len - i);
	buf_add_str(out, end);
}

static void add_list(struct buf *out, const char *lead, const struct strv *items, const char *end)
{
	if (items->len == 0)
		return;
	buf_add_str(out, lead);
	add_items(out, items, end);
}

/* How many forms, from the first on, begin with its first len bytes. */
static size_t count_alike(char *const *forms, size_t count, size_t len)
{
	size_t alike = 1;

	while (alike < count && strncmp(forms[0], forms[alike], len) == 0)
		alike++;
	return alike;
}

/* The forms of one subcommand, whose name ends before skip, as: git tag (-l *, -n). */
static void fold_subcommand(struct strv *items, char *const *forms, size_t count, size_t skip)
{
	for (size_t i = 0; i < count; i++)
		strv_push(items, xasprintf("%.*s%s%s%s", i ? 0 : (int)skip, forms[i], i ? "" : "(",
		                           forms[i] + skip, i + 1 < count ? "" : ")"));
}

/* The many forms of one program, whose name ends before skip. */
static void add_folded(struct buf *out, char *const *forms, size_t count, size_t skip)
{
	auto_free char *lead = xasprintf("  %.*s(", (int)skip, forms[0]);
	auto_strv struct strv open = { 0 };
	auto_strv struct strv others = { 0 };

	for (size_t i = 0, alike; i < count; i += alike) {
		size_t end = skip + strcspn(forms[i] + skip, " ");

		alike = forms[i][end] ? count_alike(forms + i, count - i, end + 1) : 1;
		if (alike > 1)
			fold_subcommand(&others, forms + i, alike, end + 1);
		else if (streq(forms[i] + end, " *"))
			strv_push(&open, xstrndup(forms[i] + skip, end - skip));
		else
			strv_add(&others, forms[i]);
	}
	add_list(out, lead, &open, ") *\n");
	add_list(out, "  ", &others, "\n");
}

static void add_forms(struct buf *out, const struct strv *forms)
{
	auto_strv struct strv in_full = { 0 };
	size_t limit = out->len + LIST_BYTES;

	if (forms->len > 0)
		buf_add_str(out, "Allowed only in these forms (* is any text):\n");
	for (size_t i = 0, alike; i < forms->len; i += alike) {
		char *const *first = forms->items + i;
		size_t end = strcspn(*first, " ");

		alike = (*first)[end] ? count_alike(first, forms->len - i, end + 1) : 1;
		if (alike > FORMS_IN_FULL && out->len < limit)
			add_folded(out, first, alike, end + 1);
		else
			for (size_t j = 0; j < alike; j++)
				strv_add(&in_full, first[j]);
	}
	add_list(out, "  ", &in_full, "\n");
}

static void describe_asks(const struct ruleset *asks, struct buf *out)
{
	struct summary summary = { 0 };

	summarise(asks, &summary);
	add_list(out, "Waits for a person's approval: ", &summary.denied, "\n");
	strv_free(&summary.denied);
}

void ruleset_describe(const struct ruleset *rules, struct buf *out)
{
	struct summary summary = { 0 };

	summarise(rules, &summary);
	if (summary.allows_everything) {
		buf_add_str(out, "Allowed: any program\n");
	} else if (summary.programs.len + summary.forms.len == 0) {
		buf_add_str(out, "No program is allowed.\n");
	} else {
		add_list(out, "Allowed: ", &summary.programs, "\n");
		add_forms(out, &summary.forms);
	}
	if (rules->asks)
		describe_asks(rules->asks, out);
	add_list(out, "Denied: ", &summary.denied, "\n");
	strv_free(&summary.programs);
	strv_free(&summary.forms);
	strv_free(&summary.denied);
}
