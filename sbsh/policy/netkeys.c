#include "policy/netkeys.h"

#include <ctype.h>
#include <unistd.h>

#include "base/text.h"
#include "policy/file/value.h"
#include "policy/ssh_keys.h"
#include "verdict/network/netmap.h"
#include "verdict/network/netrule_text.h"

#define METHODS_MAX 32
#define NAME_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* Whether a deny such as `patch` or `patch *` is not meant for that method on every host. */
static bool is_about_program(const char *text)
{
	if (!strpbrk(text, ",|/" BLANKS))
		return islower((unsigned char)*text) ||
		       !net_is_method(text, strlen(text), RULE_ALLOW);
	return streq(text, "head *") || streq(text, "patch *");
}

/* Whether the items from here on are methods, and then a method with its host. */
static bool lists_methods(const struct setting *item, const struct key *key)
{
	for (size_t count = 0; item && item->key == key && count < METHODS_MAX;
	     item = item->next, count++) {
		auto_strv struct strv methods = { 0 };

		if (*net_take_methods(item->text, RULE_DENY, &methods))
			return methods.len > 0 && !is_about_program(item->text);
	}
	return false;
}

/*
 * Spells an item of a list as rules with one method each. The commas of `GET,POST api.test` make
 * items of all but the last method, so those wait in methods for the item that has the host.
 */
static void spell_out(const struct setting *item, enum rule_effect effect, struct strv *methods,
                      struct strv *ret_texts)
{
	const char *rest = net_take_methods(item->text, effect, methods);
	bool has_next = item->next && item->next->key == item->key;

	strv_sort_unique(methods);
	if (!*rest && has_next && (effect == RULE_ALLOW || lists_methods(item->next, item->key)))
		return;
	if (effect == RULE_DENY && (!*rest || streq(rest, "*")) && methods->len > 0)
		rest = is_about_program(item->text) ? ""
		                                    : "*"; /* DELETE alone denies that method. */
	if (methods->len == 0 || strpbrk(rest, BLANKS) || (!*rest && effect == RULE_ALLOW))
		strv_add(ret_texts, item->text);
	else if (*rest)
		for (size_t i = 0; i < methods->len; i++)
			strv_push(ret_texts, xasprintf("%s %s", methods->items[i], rest));
	strv_free(methods);
}

static int add_grant(const struct setting *item, struct strv *methods, struct net_rules *rules,
                     struct error *err)
{
	auto_free char *domain = netkeys_fetch_domain(item->text);
	auto_strv struct strv texts = { 0 };

	if (domain)
		strv_add(&texts, domain);
	else
		spell_out(item, RULE_ALLOW, methods, &texts);
	for (size_t i = 0; i < texts.len; i++) {
		size_t known = 0;

		while (known < rules->len && (rules->items[known].condition != NET_ALWAYS ||
		                              !streq(rules->items[known].text, texts.items[i])))
			known++;
		if (known == rules->len)
			TRY(net_rules_add(rules, RULE_ALLOW, texts.items[i], err));
	}
	return 0;
}

static void spell_limit(const struct setting *item, struct network_profile *network,
                        struct strv *ret_texts)
{
	char *domain = netkeys_fetch_domain(item->text);

	if (domain)
		strv_push(ret_texts, domain);
	else
		spell_out(item, RULE_DENY, &network->waiting_methods, ret_texts);
}

int netkeys_limit(const struct setting *item, enum rule_effect effect,
                  struct network_profile *network, struct error *err)
{
	struct idle_rules *idle = effect == RULE_ASK ? &network->idle_asks : &network->idle_denies;
	auto_strv struct strv texts = { 0 };

	spell_limit(item, network, &texts);
	for (size_t i = 0; i < texts.len; i++) {
		int is_idle = net_rules_add_limit(&network->rules, effect, texts.items[i], err);

		TRY(is_idle);
		if (is_idle) {
			buf_add(&idle->texts, texts.items[i], strlen(texts.items[i]) + 1);
			idle->count++;
		}
	}
	return 0;
}

bool netkeys_is_request(const char *text)
{
	return (isupper((unsigned char)*text) &&
	        net_is_method(text, strcspn(text, ",|/" BLANKS), RULE_ALLOW)) ||
	       (text_after(text, "tunnel ") && strchr(text, ':'));
}

/* The text without the scheme of a URL, which only a deny and an ask may have. */
static char *without_scheme(const char *text)
{
	const char *end = strstr(text, "://");
	const char *start = end;

	while (start && start > text && isalpha((unsigned char)start[-1]))
		start--;
	return end ? xasprintf("%.*s%s", (int)(start - text), text, end + 3) : xstrdup(text);
}

/*
 * An ask makes the hosts that it names reachable. A word without a dot or a port is taken for a
 * program, and a method alone opens nothing.
 */
static void open_asked_hosts(const struct setting *item, struct network_profile *network)
{
	auto_strv struct strv texts = { 0 };
	struct error ignored; /* The item is then a program, or only holds what `network` opens. */

	if (streq(item->text, "WebFetch") || streq(item->text, "WebFetch(domain:*)")) {
		(void)net_rules_add_conditional(&network->rules, NET_IF_ASKED, "*", &ignored);
		return;
	}
	spell_limit(item, network, &texts);
	for (size_t i = 0; i < texts.len; i++) {
		auto_free char *text = without_scheme(texts.items[i]);

		if (text[strcspn(text, ".:/")] && text[strcspn(text, ".:/")] != '/')
			(void)net_rules_add_conditional(&network->rules, NET_IF_ASKED, text,
			                                &ignored);
	}
}

int netkeys_parse_rule(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_net_rules struct net_rules rules = { 0 };
	auto_strv struct strv methods = { 0 };

	(void)arena;
	if (strcasecmp(setting->text, "none") == 0)
		return error_msg(err, "lists add up, so 'none' would be a host; leave the key out, "
		                      "or write inherit = no");
	return add_grant(setting, &methods, &rules, err);
}

int netkeys_parse_upstream(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_buf struct buf address = { 0 };
	auto_buf struct buf login = { 0 };

	(void)arena;
	if (strcasecmp(setting->text, "none") == 0)
		setting->text = "none";
	return upstream_proxy_parse(setting->text, &address, &login, err);
}

int netkeys_parse_detail(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_net_rules struct net_rules hosts = { 0 };
	bool is_header = streq(setting->name, "header");
	const char *text = setting->text;

	(void)arena;
	if (streq(setting->name, "hosts"))
		return net_rules_add_host(&hosts, text, err);
	if (streq(setting->name, "git_user"))
		return *text && !strpbrk(text, ":" BLANKS)
		               ? 0
		               : error_msg(err, "git_user must be just a user's name, with no "
		                                "colon or space");
	/* The text is not repeated: it may be the secret itself, in the wrong place. */
	if (!*text || isdigit((unsigned char)*text) ||
	    text[strspn(text, is_header ? NAME_CHARS "-" : NAME_CHARS)])
		return error_msg(err, "%s must be just the name of a %s", setting->name,
		                 is_header ? "header, such as X-Token"
		                           : "variable, such as API_KEY");
	if (streq(setting->name, "env") && profile_guards_variable(text))
		return error_msg(err, "%s steers bash or the loader; choose another variable",
		                 text);
	return 0;
}

char *netkeys_fetch_domain(const char *rule)
{
	const char *domain = text_after(rule, "WebFetch(domain:");

	if (!domain || rule[strlen(rule) - 1] != ')')
		return NULL;
	domain += strspn(domain, BLANKS);

	size_t len = strlen(domain) - 1;

	while (len > 0 && strchr(BLANKS, domain[len - 1]))
		len--;
	return xstrndup(domain, len);
}

static size_t count_of(const struct section *section, const char *key)
{
	size_t count = 0;

	for (const struct setting *at = section->settings; at; at = at->next)
		count += streq(at->name, key);
	return count;
}

static const struct setting *setting_of(const struct section *section, const char *key)
{
	const struct setting *at = section->settings;

	while (at && !streq(at->name, key))
		at = at->next;
	return at;
}

static bool is_passed_by(const struct section *section, const char *way)
{
	const struct setting *pass = setting_of(section, "pass");

	return pass && streq(pass->text, way);
}

/* ssh-agent knows a host by its key, so known_hosts must be able to name each host. */
static const char *ssh_key_lack(const struct section *section)
{
	for (const struct setting *at = section->settings; at; at = at->next) {
		if (streq(at->name, "env") || streq(at->name, "header"))
			return "neither env nor header, since it is an SSH key";
		if (streq(at->name, "hosts") && strchr(at->text, '*'))
			return "hosts without a *, since it is an SSH key";
	}
	return NULL;
}

static int check_secret(const struct section *section, struct error *err)
{
	const char *lack = NULL;

	if (count_of(section, "hosts") == 0 && !is_passed_by(section, "env"))
		lack = "the hosts that may be sent it: add hosts = NAME";
	if (count_of(section, "env") != 1)
		lack = "one variable for the container: write env = NAME, or for an SSH key "
		       "pass = ssh-agent";
	if (is_passed_by(section, "ssh-agent"))
		lack = ssh_key_lack(section);
	if (count_of(section, "file") + count_of(section, "from_env") != 1)
		lack = "one source: write either file = PATH or from_env = NAME";
	return lack ? fault_at(err, section->position, "[secret %s] needs %s", section->name, lack)
	            : 0;
}

static int check_reference(const struct policy *policy, enum section_kind kind,
                           const struct setting *setting, struct error *err)
{
	struct guess guess = { .word = setting->text };

	if (section_named(policy, kind, setting->text))
		return 0;
	for (const struct section *at = policy->sections; at; at = at->next)
		if (at->kind == kind)
			guess_offer(&guess, at->name);
	error_format(err, 0, "there is no [%s %.80s]", section_word(kind), setting->text);
	guess_advise(&guess, "define it, or see sbsh.conf(5) for those that are built in", err);
	fault_locate(err, setting->position);
	return -EINVAL;
}

static int check_section(const struct policy *policy, const struct section *section,
                         struct error *err)
{
	bool is_definition = section->kind == SECTION_SECRET || section->kind == SECTION_PRESET;

	if (is_definition && section_named(policy, section->kind, section->name) != section)
		return fault_at(err, section->position, "[%s %s] comes again later; keep one",
		                section_word(section->kind), section->name);
	if (section->kind == SECTION_SECRET)
		return check_secret(section, err);
	for (const struct setting *at = section->settings; at; at = at->next) {
		if (is_definition && (at->key->type == KEY_PRESET || streq(at->name, "inherit")))
			return fault_at(err, at->position,
			                "a preset cannot have '%s'; move it to where "
			                "the preset is used",
			                at->name);
		if (at->key->type == KEY_PRESET)
			TRY(check_reference(policy, SECTION_PRESET, at, err));
		if (at->key->type == KEY_SECRETS)
			TRY(check_reference(policy, SECTION_SECRET, at, err));
	}
	return 0;
}

int netkeys_check(const struct policy *policy, const struct section *first, struct error *err)
{
	for (const struct section *section = first; section; section = section->next)
		if (!section->built_in)
			TRY(check_section(policy, section, err));
	return 0;
}

static char *copy_of(const struct section *section, const char *key)
{
	const struct setting *setting = setting_of(section, key);

	return setting ? xstrdup(setting->text) : NULL;
}

static int expand(const struct setting *setting, const struct account *account, char **ret_path,
                  struct error *err)
{
	TRY_AT(err, setting->position,
	       key_expand_path(setting->text, account->name, account->home, ret_path, err));
	return 0;
}

static int fill_secret(const struct section *section, const struct account *account,
                       struct secret *secret, struct error *err)
{
	const struct setting *file = setting_of(section, "file");

	*secret = (struct secret){ .name = xstrdup(section->name),
		                   .from_env = copy_of(section, "from_env"),
		                   .env = copy_of(section, "env"),
		                   .header = copy_of(section, "header"),
		                   .git_user = copy_of(section, "git_user"),
		                   .exposed = is_passed_by(section, "env"),
		                   .is_ssh_key = is_passed_by(section, "ssh-agent"),
		                   .optional = section->built_in };
	for (const struct setting *at = section->settings; at; at = at->next)
		if (streq(at->name, "hosts"))
			TRY_AT(err, at->position,
			       net_rules_add_host(&secret->hosts, at->text, err));
	return file ? expand(file, account, &secret->file, err) : 0;
}

static int grant_ssh_key(const struct section *section, const struct account *account,
                         struct network_profile *network, struct error *err)
{
	for (size_t i = 0; i < network->ssh_key_count; i++)
		if (streq(network->ssh_keys[i].name, section->name))
			return 0;
	if (network->ssh_key_count == SECRETS_MAX)
		return fault_at(err, section->position, "an account can have at most %d SSH keys",
		                SECRETS_MAX);
	return fill_secret(section, account, &network->ssh_keys[network->ssh_key_count++], err);
}

/* If two secrets set one variable, the later secret wins, unless it is built in. */
static int grant(const struct section *section, const struct account *account,
                 struct network_profile *network, struct error *err)
{
	const struct setting *env = setting_of(section, "env");
	struct secret *secret = network->secrets;

	if (is_passed_by(section, "ssh-agent"))
		return grant_ssh_key(section, account, network, err);
	if (!env)
		return check_secret(section, err);
	while (secret < network->secrets + network->secret_count && !streq(secret->env, env->text))
		secret++;
	if (secret == network->secrets + SECRETS_MAX)
		return fault_at(err, section->position, "an account can have at most %d secrets",
		                SECRETS_MAX);
	if (secret->env && section->built_in)
		return 0;
	network->secret_count += !secret->env;
	secret_free(secret);
	return fill_secret(section, account, secret, err);
}

int netkeys_apply(const struct policy *policy, const struct account *account,
                  const struct setting *setting, struct network_profile *network, struct error *err)
{
	char *path;

	if (streq(setting->name, "ask") && *setting->text != '@')
		open_asked_hosts(setting, network);
	switch (setting->key->type) {
	case KEY_NETWORK:
		if (setting->key->grant)
			TRY_AT(err, setting->position,
			       add_grant(setting, &network->waiting_methods, &network->rules, err));
		return 0;
	case KEY_GITHUB:
		TRY_AT(err, setting->position,
		       net_rules_add_github(&network->rules, setting->text, err));
		return 0;
	case KEY_PUSH:
		TRY_AT(err, setting->position,
		       push_rules_add(&network->rules.pushes, setting->text, err));
		return 0;
	case KEY_SECRETS:
		return grant(section_named(policy, SECTION_SECRET, setting->text), account, network,
		             err);
	case KEY_UPSTREAM:
		free(network->upstream_proxy);
		network->upstream_proxy =
			streq(setting->text, "none") ? NULL : xstrdup(setting->text);
		return 0;
	case KEY_FILES:
		TRY(expand(setting, account, &path, err));
		strv_push(&network->ca_files, path);
		return 0;
	default:
		return 0;
	}
}

int netkeys_finish(const struct policy *policy, const struct account *account,
                   struct network_profile *network, struct error *err)
{
	struct endpoints endpoints;

	network->root_only = policy->trust == POLICY_ROOT_ONLY;
	ssh_keys_name_known_hosts(network, account->home);
	/* A shipped secret may have a file for sbshd and a variable for agent-sandbox. */
	FOR_EACH(at, network->secrets, network->secret_count)
		if (at->file && at->from_env)
			free(network->root_only ? take_ptr(&at->from_env) : take_ptr(&at->file));
	for (const struct section *at = policy->sections; at; at = at->next) {
		const struct setting *file =
			at->kind == SECTION_SECRET ? setting_of(at, "file") : NULL;
		char *path;

		if (!file || (at->built_in && access(file->text, F_OK) < 0 && errno == ENOENT))
			continue;
		TRY(expand(file, account, &path, err));
		strv_push(&network->secret_files, path);
	}
	TRY(net_map_endpoints(&network->rules, &endpoints, err));
	free(endpoints.items);
	return 0;
}
