/* The first three lines are an allow, a deny and a grant; the rest is a command line. */
#include "base/text.h"
#include "fuzz.h"
#include "verdict/line/line.h"

static struct ruleset *read_rules(char **text, size_t variant)
{
	struct ruleset_options options = { .mode = variant % 3,
		                           .plain = variant % 7 == 0,
		                           .path = "/usr/bin",
		                           .workspace = "/usr" };
	struct ruleset *rules = ruleset_new(&options);
	struct rule_source source = { "fuzz", 1, NULL };
	struct error err;

	ruleset_add(rules, RULE_ALLOW, strsep(text, "\n") ?: "", &source, &err);
	ruleset_add(rules, RULE_DENY, strsep(text, "\n") ?: "", &source, &err);
	ruleset_add_tool(rules, "sh", "runs", strsep(text, "\n") ?: "", &source, &err);
	ruleset_add_tool(rules, "git", "value_options", "-C", &source, &err);
	ruleset_add_tool(rules, "git", "multicall", "subcommands", &source, &err);
	return rules;
}

static int status_of(struct ruleset *rules, const char *line)
{
	struct line_verdict verdict;

	line_decide(rules, line, &verdict);

	int status = verdict.status;

	if (verdict.message && (!text_is_utf8(verdict.message, strlen(verdict.message)) ||
	                        strchr(verdict.message, '\033')))
		abort();
	line_verdict_free(&verdict);
	return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = xstrndup(size ? (const char *)data : "", size);
	char *line = text;
	struct ruleset *rules = read_rules(&line, size);
	auto_strv struct strv warnings = { 0 };
	auto_buf struct buf description = { 0 };
	auto_buf struct buf packed = { 0 };

	ruleset_review(rules, &warnings);
	ruleset_describe(rules, &description);
	ruleset_pack(rules, &packed);

	struct reader in = reader_of(packed.data, packed.len);
	struct ruleset *copy = ruleset_unpack(&in);

	if (!copy || status_of(rules, line ?: "") != status_of(copy, line ?: ""))
		abort();
	ruleset_free(copy);
	ruleset_free(rules);
	return 0;
}
