/* Where a ruleset gives more than it seems to, or less. */
#include "base/text.h"
#include "verdict/deny.h"
#include "verdict/line/words.h"
#include "verdict/refusal.h"

static const char *const interpreters[] = {
	"python", "pypy",   "node",  "nodejs", "deno",    "bun",   "perl", "ruby", "php",
	"lua",    "luajit", "tclsh", "java",   "Rscript", "julia", "gdb",  "pwsh",
};

PRINTF(3, 4)
static void warn(struct strv *warnings, const struct rule *rule, const char *format, ...)
{
	struct buf out = { 0 };
	va_list args;

	text_add_visible(&out, rule->source.file, strlen(rule->source.file));
	if (rule->source.line)
		buf_printf(&out, ":%u", rule->source.line);
	buf_add_str(&out, ": '");
	refusal_add_excerpt(&out, rule->text, strlen(rule->text));
	buf_add_str(&out, "' ");
	if (rule->source.set)
		buf_printf(&out, "(from %s) ", rule->source.set);
	va_start(args, format);
	buf_vprintf(&out, format, args);
	va_end(args);
	strv_push(warnings, buf_take(&out));
}

static bool names(const struct rule *rule, const char *program)
{
	const char *name =
		strchr(rule->program, WILDCARD) ? rule->program : path_name(rule->program);

	return words_is_version_of(name, program) ||
	       pattern_match_text(&(struct pattern){ name, strlen(name), false }, program);
}

/* Whether the agent can pick the code: any arguments, or a wildcard in or after the first. */
static bool leaves_code_open(const struct rule *rule)
{
	const struct pattern *arguments = &rule->arguments;
	const char *first = arguments->len > 0 ? arguments->bytes + 1 : "";

	if (arguments->len == 0 || strchr(first, WILDCARD))
		return true;
	return words_contain("-c -e -E -p -r -m - --eval eval run", first) &&
	       (streq(first, "-") ||
	        (arguments->len > strlen(first) + 2 && first[strlen(first) + 1] == WILDCARD));
}

static bool is_interpreter(const struct rule *rule)
{
	for (size_t i = 0; i < ARRAY_LEN(interpreters); i++)
		if (names(rule, interpreters[i]))
			return leaves_code_open(rule);
	return false;
}

/* Claude Code takes Bash(timeout:*) to allow every command that is written after timeout. */
static bool is_open_wrapper(const struct rule *rule)
{
	return rule->is_claude && rule_takes_any_arguments(rule) &&
	       words_contain(WORDS_WRAPPERS, rule->program);
}

/*
 * For a rule that lets the agent run code of its own: whether it needs a warning of its own. With
 * every program allowed that is no news, and a built-in set, which an admin takes or leaves whole,
 * gets one warning here for all its rules.
 */
static bool warn_singly(const struct ruleset *rules, const struct rule *rule, struct strv *warnings)
{
	if (rules->allows_everything)
		return false;
	if (!rule->source.set || !streq(rule->source.file, RULE_SOURCE_TOOLS))
		return true;

	auto_free char *text = xasprintf("%s holds an interpreter or a tool with runs = *, which "
	                                 "can do whatever the container permits",
	                                 rule->source.set);

	if (!strv_contains(warnings, text))
		strv_add(warnings, text);
	return false;
}

static void review_allow(const struct ruleset *rules, const struct rule *rule,
                         struct strv *warnings)
{
	if (streq(rule->source.file, RULE_SOURCE_PRESETS) && rule->is_everything)
		return; /* That is what the preset is chosen for. */
	if (rule->is_everything)
		warn(warnings, rule, "allows every program: only the container confines the agent");
	else if (!rule->source.set && table_denies_whole(rules, rule))
		warn(warnings, rule, "can never match: a deny covers all of it");
	else if (rule->program[0] == WILDCARD && !rules->allows_everything)
		warn(warnings, rule,
		     "starts with a wildcard, so it can allow any program on the PATH");
	else if (is_interpreter(rule) && warn_singly(rules, rule, warnings))
		warn(warnings, rule,
		     "allows an interpreter, which can do whatever the container permits");
	else if (is_open_wrapper(rule) && !rules->allows_everything)
		warn(warnings, rule,
		     "allows less than in Claude Code: what %s starts needs its own rule",
		     rule->program);
}

/* A description is of no account until some rule lets its tool run. */
static void review_open_grant(const struct ruleset *rules, const struct rule *grant,
                              struct strv *warnings)
{
	const struct rule whole_tool = { .program = grant->tool, .arguments = { "", 0, false } };

	if (table_denies_whole(rules, &whole_tool))
		return;
	FOR_EACH_RULE(rule, rules) {
		const char *first = rule->arguments.len > 0 ? rule->arguments.bytes + 1 : "";

		if (rule->kind != KIND_ALLOW || rule->never || rule->is_everything ||
		    table_denies_whole(rules, rule) ||
		    !(streq(rule->program, grant->tool) || names(rule, grant->tool)))
			continue;
		if (grant->subcommands && !rule_takes_any_arguments(rule) &&
		    !strchr(first, WILDCARD) && !words_contain(grant->subcommands, first))
			continue;
		if (warn_singly(rules, rule, warnings))
			warn(warnings, rule,
			     "lets %s start any program that is not denied: it has runs = * "
			     "(%s:%u)",
			     grant->tool, grant->source.file, grant->source.line);
		return;
	}
}

void ruleset_review(const struct ruleset *rules, struct strv *warnings)
{
	if (rules->options.mode == MODE_LEARN)
		strv_add(warnings, "mode = learn lets every program run that is not denied");
	if (rules->options.mode == MODE_UNTRACED)
		strv_add(warnings,
		         "mode = untraced checks the line alone: a program that is computed, "
		         "or started by another, is neither checked nor recorded");
	FOR_EACH_RULE(rule, rules) {
		if (rule->is_implied)
			continue;
		if (rule->never && rule->kind == KIND_DENY)
			warn(warnings, rule,
			     "has shell syntax, which can be spelled in other ways; a deny of the "
			     "program is surer");
		else if (rule->kind == KIND_DENY && deny_lists_programs(rule->text))
			warn(warnings, rule,
			     "denies each of these programs; commas separate rules");
		else if (rule->never)
			warn(warnings, rule, "can never match: %s", rule->never);
		else if (rule->kind == KIND_ALLOW)
			review_allow(rules, rule, warnings);
		else if (rule->kind == KIND_RUNS && rule->is_everything)
			review_open_grant(rules, rule, warnings);
		if (rule->drops_variables && !rule->never)
			warn(warnings, rule,
			     "holds with or without its variables: rules do not see them");
	}
}
