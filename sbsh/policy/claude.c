#include "policy/claude.h"

#include <ctype.h>
#include <fnmatch.h>
#include <jansson.h>

#include "base/text.h"
#include "policy/claude_paths.h"
#include "policy/file/encoding.h"
#include "policy/file/value.h"
#include "policy/netkeys.h"

#define SEPARATORS ", \t\r\n"

/* Tools that are often named without parentheses, where they would pass for programs. */
static const char *const bare_tools[] = {
	"Bash", "Read",     "Edit",      "Write",     "MultiEdit", "NotebookEdit", "Glob",
	"Grep", "WebFetch", "WebSearch", "TodoWrite", "Task",      "Agent",        "Skill",
};

/* The lists under "permissions", which have the names of our keys. */
static const char *const lists[] = { "allow", "deny", "ask" };

/* Lists under "sandbox" whose items are denied, each as the rule that says the same. */
static const struct {
	const char *group;
	const char *member;
	const char *rule_start;
} sandbox_lists[] = {
	{ "network", "deniedDomains", "WebFetch(domain:" },
	{ "filesystem", "denyRead", "Read(" },
	{ "filesystem", "denyWrite", "Edit(" },
};

bool claude_is_rule(const char *text)
{
	if (value_call_name(text) || text_after(text, "mcp__"))
		return true;
	for (size_t i = 0; i < ARRAY_LEN(bare_tools) && isupper((unsigned char)*text); i++) {
		const char *rest = text_after(text, bare_tools[i]);

		if (rest && (!*rest || strchr(BLANKS ":", *rest)))
			return true;
	}
	return false;
}

static int pass_over(struct policy *policy, const struct setting *rule, const char *tool,
                     struct error *err)
{
	struct guess guess = { .word = tool };

	guess_offer(&guess, "Bash");
	if (guess.best && guess.distance <= 1)
		return fault_at(err, rule->position,
		                "cannot read '%.80s'; did you mean Bash(COMMAND)?", rule->text);
	if (!text_after(tool, "mcp__") && strpbrk(rule->text + strlen(tool), BLANKS) &&
	    !value_call_name(rule->text))
		return fault_at(err, rule->position,
		                "'%.80s' is not one rule; put commas between rules", rule->text);
	strv_push(&policy->notes,
	          position_printf(rule->position, "%s is passed over: it has no counterpart here",
	                          rule->text));
	return 0;
}

/* Claude Code takes any text for a domain; text that is no host name matches nothing. */
static int add_fetch(struct policy *policy, struct section *section, struct setting rule,
                     const char *domain)
{
	auto_net_rules struct net_rules trial = { 0 };
	struct error why;

	rule.key = &keys_of_fetches[RULE_ALLOW];
	if (net_rules_add_host(&trial, domain, &why) == 0 &&
	    net_rules_add(&trial, RULE_ALLOW, domain, &why) == 0)
		section_append(policy, section, rule);
	else
		strv_push(&policy->notes, position_printf(rule.position, "%s is passed over: %s",
		                                          rule.text, why.text));
	return 0;
}

/* The host[:port] in WebFetch(domain:HOST), WebFetch(URL) and the like. The caller frees it. */
static char *denied_host(const char *text)
{
	const char *start = text + strlen("WebFetch");

	start += strspn(start, "(:" BLANKS);
	start += strncasecmp(start, "domain:", strlen("domain:")) == 0 ? strlen("domain:") : 0;
	start += strspn(start, BLANKS);
	start = strstr(start, "://") ? strstr(start, "://") + strlen("://") : start;

	auto_free char *host = xstrndup(start, strcspn(start, "/?#)" BLANKS));
	size_t len = strlen(host);

	if (len > 2 && streq(host + len - 2, ":*"))
		host[len - 2] = '\0';
	return xasprintf("%s%s", *host == '.' ? "*" : "", host);
}

static void limit_fetch(struct policy *policy, struct section *section, struct setting rule)
{
	auto_free char *host = denied_host(rule.text);
	auto_free char *text = xasprintf("WebFetch(domain:%s)", host);
	auto_net_rules struct net_rules trial = { 0 };
	struct error why;

	rule.key = &keys_of_fetches[key_effect(rule.key)];
	if (!*host || (streq(host, "*") && !strstr(rule.text, "domain:"))) {
		rule.text = "WebFetch";
		strv_push(&policy->notes,
		          position_printf(rule.position,
		                          "WebFetch %s every host but those of the shipped presets",
		                          key_effect(rule.key) == RULE_ASK
		                                  ? "is asked about, which holds requests to"
		                                  : "is denied, which closes"));
	} else if (net_rules_add(&trial, RULE_DENY, host, &why) == 0) {
		rule.text = arena_strdup(&policy->arena, text);
	} else {
		strv_push(&policy->notes, position_printf(rule.position, "%s names no host: %s",
		                                          rule.text, why.text));
		return;
	}
	section_append(policy, section, rule);
}

int claude_add_rule(struct policy *policy, struct section *section, struct setting rule,
                    struct error *err)
{
	auto_free char *tool = xstrndup(rule.text, strcspn(rule.text, "(:" BLANKS));
	auto_free char *domain = netkeys_fetch_domain(rule.text);
	bool denies_bash = !rule.key->grant && fnmatch(rule.text, "Bash", 0) == 0;

	if (!rule.key->grant && claude_is_file_rule(rule.text))
		return claude_deny_files(policy, section, rule, err);
	if (!rule.key->grant && fnmatch(tool, "WebFetch", 0) == 0) {
		struct setting fetch = rule;

		fetch.text = streq(tool, "WebFetch") ? rule.text : "WebFetch";
		limit_fetch(policy, section, fetch);
		if (!denies_bash)
			return 0;
	}
	if (domain)
		return add_fetch(policy, section, rule, domain);
	if (streq(rule.text, "Bash") || denies_bash)
		rule.text = "Bash(*)";
	else if (!text_after(rule.text, "Bash("))
		return pass_over(policy, &rule, tool, err);
	else if (rule.text[strlen(rule.text) - 1] != ')')
		return fault_at(err, rule.position, "'%.80s' lacks its closing parenthesis; add it",
		                rule.text);
	section_append(policy, section, rule);
	return 0;
}

static size_t rule_len(const char *text)
{
	size_t len = 0;

	for (long depth = 0; text[len] && (depth > 0 || !strchr(SEPARATORS, text[len])); len++) {
		if (text[len] == '\\' && text[len + 1])
			len++;
		else
			depth += (text[len] == '(') - (text[len] == ')');
	}
	return len;
}

int claude_add_list(struct policy *policy, struct section *section, struct setting list,
                    struct error *err)
{
	for (const char *at = list.text + strspn(list.text, SEPARATORS); *at;
	     at += strspn(at, SEPARATORS)) {
		struct bytes text = { at, rule_len(at) };
		struct setting rule = list;

		at += text.len;
		rule.text = value_copy(&policy->arena, text);
		if (!rule.key->grant)
			TRY_AT(err, rule.position, encoding_check(rule.text, err));
		if (!claude_is_rule(rule.text) && !isupper((unsigned char)*rule.text) &&
		    !streq(rule.text, "*"))
			return fault_at(err, rule.position,
			                "'%.80s' is not a tool of Claude Code; write "
			                "Bash(%.80s:*) for a program",
			                rule.text, rule.text);
		TRY(claude_add_rule(policy, section, rule, err));
	}
	return 0;
}

/* Jansson keeps no positions, so strings are looked for in the text, each after the last. */
struct cursor {
	const char *at; /* NULL once a string was spelled in some other way. */
	struct position position;
};

static void cursor_seek(struct cursor *cursor, const char *quoted)
{
	const char *found = cursor->at && quoted ? strstr(cursor->at, quoted) : NULL;

	if (!found) {
		*cursor = (struct cursor){ .position.file = cursor->position.file };
		return;
	}
	for (; cursor->at < found; cursor->at++)
		cursor->position.line += *cursor->at == '\n';
	cursor->at += strlen(quoted);
}

/* With a rule_start, such as "Read(", each item is what stands within that rule. */
static int add_member(struct policy *policy, struct section *section, const json_t *array,
                      const struct key *key, const char *rule_start, struct cursor cursor,
                      struct error *err)
{
	const json_t *value;
	size_t i;

	if (!json_is_array(array))
		return fault_at(err, cursor.position,
		                "this must be a list; write [\"Bash(...)\", ...]");
	json_array_foreach(array, i, value) {
		auto_free char *quoted = json_dumps(value, JSON_ENCODE_ANY);
		struct setting rule = { .key = key, .name = key->name };

		cursor_seek(&cursor, quoted);
		if (!json_is_string(value))
			return fault_at(err, cursor.position,
			                "a rule must be a string; put it in quotes");

		const char *text = json_string_value(value);
		auto_free char *whole = xasprintf("%s%s%s", rule_start, text + strspn(text, BLANKS),
		                                  *rule_start ? ")" : "");

		rule.text = arena_strdup(&policy->arena, whole);
		rule.position = cursor.position;
		TRY(claude_add_rule(policy, section, rule, err));
	}
	return 0;
}

/* A list that is misspelt or misplaced would be a deny lost. */
static int check_members(json_t *object, bool is_top, struct position position, struct error *err)
{
	const char *name;
	const json_t *value;

	json_object_foreach(object, name, value) {
		struct guess guess = { .word = name };

		guess_offer(&guess, "permissions");
		for (size_t i = 0; i < ARRAY_LEN(lists); i++)
			guess_offer(&guess, lists[i]);
		if (!guess.best || guess.distance > 1)
			continue;
		if (!streq(name, guess.best) || is_top != streq(name, "permissions"))
			return fault_at(err, position,
			                "\"%s\" is not read there; write {\"permissions\": "
			                "{\"allow\": [...], \"deny\": [...]}}",
			                name);
	}
	return 0;
}

static int add_permissions(struct policy *policy, struct section *section, json_t *root,
                           struct cursor start, struct error *err)
{
	json_t *permissions = json_object_get(root, "permissions");
	struct position file = { start.position.file, 0 };

	if (!json_is_object(root) || (permissions && !json_is_object(permissions)))
		return fault_at(err, file, "not a settings.json; write {\"permissions\": {...}}");
	TRY(check_members(root, true, file, err));
	TRY(check_members(permissions, false, file, err));
	if (!permissions && !json_object_get(root, "sandbox"))
		strv_push(&policy->notes, position_printf(file, "no \"permissions\", so no rules"));
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		const json_t *array = json_object_get(permissions, lists[i]);
		auto_free char *quoted = xasprintf("\"%s\"", lists[i]);
		struct cursor cursor = start;

		cursor_seek(&cursor, quoted);
		if (array && !json_is_null(array))
			TRY(add_member(policy, section, array, key_named(lists[i]), "", cursor,
			               err));
	}
	return 0;
}

static bool allows_reading_project(const json_t *group)
{
	const json_t *value;
	size_t i;

	json_array_foreach(json_object_get(group, "allowRead"), i, value)
		if (json_is_string(value) &&
		    (streq(json_string_value(value), ".") || streq(json_string_value(value), "./")))
			return true;
	return false;
}

static int add_sandbox(struct policy *policy, struct section *section, const json_t *sandbox,
                       struct cursor start, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(sandbox_lists); i++) {
		const json_t *group = json_object_get(sandbox, sandbox_lists[i].group);
		const json_t *array = json_object_get(group, sandbox_lists[i].member);
		auto_free char *quoted = xasprintf("\"%s\"", sandbox_lists[i].member);
		const char *rule_start = sandbox_lists[i].rule_start;
		struct cursor cursor = start;

		if (streq(rule_start, "Read(") && allows_reading_project(group))
			rule_start = READ_OUTSIDE;
		cursor_seek(&cursor, quoted);
		if (array && !json_is_null(array))
			TRY(add_member(policy, section, array, key_named("deny"), rule_start,
			               cursor, err));
	}
	return 0;
}

int claude_add_settings(struct policy *policy, struct section *section,
                        const struct setting *setting, struct error *err)
{
	const char *path = setting->text;
	auto_buf struct buf bytes = { 0 };
	auto_buf struct buf text = { 0 };
	json_error_t fault;
	int result = policy_read_file(policy, path, &bytes, err);

	if (result == -EPERM)
		error_advise(err, "or name a copy of the settings under /etc/sbsh");
	TRY_AT(err, setting->position, result);
	TRY(encoding_normalise(path, buf_str(&bytes), bytes.len, &text, err));

	json_auto_t *root = json_loads(buf_str(&text), JSON_REJECT_DUPLICATES, &fault);

	if (!root)
		return error_msg(err, "%s:%d: %s; correct the JSON", path, fault.line, fault.text);

	struct cursor start = { text.data, { path, 1 } };

	TRY(add_permissions(policy, section, root, start, err));
	return add_sandbox(policy, section, json_object_get(root, "sandbox"), start, err);
}
