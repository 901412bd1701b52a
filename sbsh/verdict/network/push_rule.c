#include "verdict/network/push_rule.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "verdict/network/github.h"

#define BLANKS " \t"
#define ALL_REFS "refs/*"
#define REF_BYTES_MAX 1000

bool ref_is_valid(const char *ref)
{
	static const char *const forbidden[] = { "..", "//", "/.", ".lock/", "@{" };
	size_t len = strlen(ref);

	if (!text_after(ref, "refs/") || len > REF_BYTES_MAX || strchr("/.", ref[len - 1]) ||
	    streq(ref + len - strlen(".lock"), ".lock"))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(forbidden); i++)
		if (strstr(ref, forbidden[i]))
			return false;
	for (; *ref; ref++)
		if ((unsigned char)*ref <= ' ' || strchr("\x7f~^:?*[\\", *ref))
			return false;
	return true;
}

/* Such as git.example.com/shop, though not v1.2 or 1.x. */
static bool starts_with_host(const char *word)
{
	size_t len = strcspn(word, "/");
	const char *dot = memrchr(word, '.', len);

	return dot && isalpha((unsigned char)dot[1]) && isalpha((unsigned char)dot[2]);
}

/* The parse_*() functions return what is wrong, or NULL. */
static const char *parse_ref(struct push_rule *rule, const char *word)
{
	static const char *const switches[] = { "yes", "no",  "true", "false", "on",
		                                "off", "all", "any",  "none" };

	for (size_t i = 0; i < ARRAY_LEN(switches); i++)
		if (strcasecmp(word, switches[i]) == 0)
			return "name the branches, as in agent/* or *; without the key, nothing "
			       "can be pushed";
	if (strchr("!+-", *word))
		return "a rule is a branch to allow, with no sign in front";
	if (starts_with_host(word))
		return "it ends in a host, not a branch; add one, as in 'example.com/shop "
		       "agent/*', or write refs/heads/NAME";
	rule->ref = xasprintf("%s%s", text_after(word, "refs/") ? "" : "refs/heads/", word);

	auto_free char *example = xstrdup(rule->ref);

	for (char *star = example; (star = strchr(star, '*'));)
		*star = 'x';
	return ref_is_valid(example) ? NULL
	                             : "no branch can have such a name; write one like agent/*";
}

static const char *parse_repository(struct push_rule *rule, const char *path)
{
	size_t len = strlen(path);

	while (len > 0 && path[len - 1] == '/')
		len--;
	if (len >= strlen(".git") && text_after(path + len - strlen(".git"), ".git"))
		len -= strlen(".git");
	if (strpbrk(path, "?#[\\;") || (len == 0 && *path))
		return "its repository is not a plain path";
	rule->repository = len ? xstrndup(path, len) : NULL;
	return NULL;
}

static const char *parse_location(struct push_rule *rule, const char *word)
{
	const char *host = text_after(word, "https://") ?: word;
	size_t len = strcspn(host, "/");

	if (!authority_parse(host, len, &rule->at) ||
	    !(strpbrk(rule->at.host, ".:") || rule->at.port || streq(rule->at.host, LOCALHOST)))
		return "its first word has no host; write 'example.com/shop agent/*', with commas "
		       "between rules";
	return parse_repository(rule, host + len + (host[len] == '/'));
}

static const char *parse_rule(struct push_rule *rule)
{
	auto_free char *first = xstrndup(rule->text, strcspn(rule->text, BLANKS));
	const char *second = rule->text + strlen(first);

	second += strspn(second, BLANKS);
	if (strpbrk(second, BLANKS))
		return "it has too many words; write a rule for each branch, with commas between "
		       "them";
	return *second ? parse_location(rule, first) ?: parse_ref(rule, second)
	               : parse_ref(rule, first);
}

static void rule_free(struct push_rule *rule)
{
	free(rule->text);
	free(rule->repository);
	free(rule->ref);
}

int push_rules_add(struct push_rules *rules, const char *text, struct error *err)
{
	for (size_t i = 0; i < rules->len; i++)
		if (streq(rules->items[i].text, text))
			return 0;
	if (rules->len >= PUSH_RULES_MAX)
		return error_msg(err, "there are more than %d git_push rules; use *",
		                 PUSH_RULES_MAX);

	struct push_rule rule = { .text = xstrdup(text) };
	const char *fault = parse_rule(&rule);

	if (fault) {
		rule_free(&rule);
		return error_msg(err, "bad git_push rule '%.200s': %s", text, fault);
	}
	rules->items = xreallocarray(rules->items, rules->len + 1, sizeof(rule));
	rules->items[rules->len++] = rule;
	return 0;
}

void push_rules_free(struct push_rules *rules)
{
	for (size_t i = 0; i < rules->len; i++)
		rule_free(&rules->items[i]);
	free(rules->items);
	*rules = (struct push_rules){ 0 };
}

static bool concerns(const struct push_rule *rule, struct push_target target)
{
	const char *host = host_unaliased(target.to->host);
	int flags = streq(host, GITHUB_HOST) ? FNM_CASEFOLD : 0;

	return (!rule->at.host[0] || streq(host_unaliased(rule->at.host), host)) &&
	       (!rule->at.port || rule->at.port == target.to->port) &&
	       (!rule->repository ||
	        (target.repository && fnmatch(rule->repository, target.repository, flags) == 0));
}

bool push_rules_allow_some(const struct push_rules *rules, struct push_target target)
{
	for (size_t i = 0; i < rules->len; i++)
		if (concerns(&rules->items[i], target))
			return true;
	return false;
}

bool push_rules_allow_ref(const struct push_rules *rules, struct push_target target,
                          const char *ref)
{
	for (size_t i = 0; i < rules->len; i++)
		if (concerns(&rules->items[i], target) && fnmatch(rules->items[i].ref, ref, 0) == 0)
			return ref_is_valid(ref);
	return false;
}

bool push_rules_allow_all(const struct push_rules *rules, struct push_target target)
{
	for (size_t i = 0; i < rules->len; i++)
		if (concerns(&rules->items[i], target) && streq(rules->items[i].ref, ALL_REFS))
			return true;
	return false;
}

bool push_rules_cover_host(const struct push_rules *rules, const char *host)
{
	for (size_t i = 0; i < rules->len; i++)
		if (!rules->items[i].at.host[0] || streq(rules->items[i].at.host, host))
			return true;
	return false;
}

void push_rules_list(const struct push_rules *rules, size_t max, struct buf *out)
{
	for (size_t i = 0; i < rules->len && i < max; i++)
		buf_printf(out, "%s%s", i ? ", " : "", rules->items[i].text);
	if (rules->len > max)
		buf_printf(out, " and %zu more", rules->len - max);
}
