#include "verdict/tracing.h"

#include <ctype.h>

#include "base/text.h"
#include "verdict/network/netrule_text.h"
#include "verdict/refusal.h"
#include "verdict/table.h"

/* With a scheme, a port or a method. A bare name such as deploy.sh may be a host or a program. */
static bool is_for_network(const struct rule *rule)
{
	const char *text = rule->text;
	size_t len = strcspn(text, " \t");
	const char *colon = memchr(text, ':', len);

	if (rule->is_claude || strchr("/.~", *text))
		return false;
	if (colon)
		return colon[1] == '/' || isdigit((unsigned char)colon[1]);
	return isupper((unsigned char)*text) && net_is_method(text, len, RULE_ALLOW);
}

void tracing_note_rule(struct ruleset *rules, const struct rule *rule)
{
	if (!rules->first_restriction && rule->kind == KIND_DENY && !is_for_network(rule))
		rules->first_restriction = rule->number;
	rules->allows_everything |= rule->kind == KIND_ALLOW && rule->is_everything;
}

static const struct rule *first_restriction(const struct ruleset *rules)
{
	return table_rule(rules, rules->first_restriction);
}

static const struct rule *first_ask(const struct ruleset *rules)
{
	return rules->asks ? first_restriction(rules->asks) : NULL;
}

bool tracing_may_ask(const struct ruleset *rules)
{
	return first_ask(rules);
}

enum tracing tracing_of(const struct ruleset *rules)
{
	if (rules->options.mode == MODE_UNTRACED)
		return TRACING_OFF;
	if (!rules->options.traces_on_need)
		return TRACING_ALWAYS;
	/* The gate is what keeps a program in a memfd from getting round exec_writable = no. */
	return rules->options.exec_writable && rules->allows_everything &&
	                       !first_restriction(rules) && !first_ask(rules)
	               ? TRACING_UNNEEDED
	               : TRACING_NEEDED;
}

char *tracing_cause(const struct ruleset *rules)
{
	const struct rule *rule = first_restriction(rules) ?: first_ask(rules);
	struct buf text = { 0 };

	if (!rule)
		return xstrdup(rules->options.exec_writable ? "list of allowed programs"
		                                            : "`exec_writable = no`");
	buf_printf(&text, "`%s = ", first_restriction(rules) ? "deny" : "ask");
	refusal_add_excerpt(&text, rule->text, strlen(rule->text));
	buf_add_char(&text, '`');
	return buf_take(&text);
}
