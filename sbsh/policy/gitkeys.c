#include "policy/gitkeys.h"

#include <strings.h>

#include "base/text.h"
#include "policy/ssh_keys.h"
#include "verdict/network/github.h"
#include "verdict/network/netmap.h"

#define RULES_SHOWN_MAX 40

int gitkeys_parse_github(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_net_rules struct net_rules rules = { 0 };

	TRY(net_rules_add_github(&rules, setting->text, err));
	setting->text = arena_strdup(arena, rules.items[0].repository);
	return 0;
}

int gitkeys_parse_push(struct arena *arena, struct setting *setting, struct error *err)
{
	auto_net_rules struct net_rules rules = { 0 };

	(void)arena;
	return push_rules_add(&rules.pushes, setting->text, err);
}

void gitkeys_imply_preset(struct policy *policy, struct section *section, struct position position)
{
	for (const struct setting *at = section->settings; at; at = at->next)
		if (at->key->type == KEY_PRESET && strcasecmp(at->text, GITHUB_PRESET) == 0)
			return;
	if (section->kind != SECTION_PRESET)
		section_append(policy, section,
		               (struct setting){ .key = key_named("preset"),
		                                 .name = "preset",
		                                 .text = GITHUB_PRESET,
		                                 .position = position });
}

bool gitkeys_is_preset_token(const struct secret *secret)
{
	return secret->optional && text_after(secret->name, GITHUB_PRESET);
}

bool gitkeys_lack_repository(const struct network_profile *network)
{
	for (size_t i = 0; i < network->secret_count; i++)
		if (gitkeys_is_preset_token(&network->secrets[i]))
			return !net_map_address(&network->rules, GITHUB_HOST) &&
			       !net_map_address(&network->rules, GITHUB_API_HOST);
	return false;
}

void gitkeys_describe(const struct network_profile *network, struct buf *out)
{
	const struct push_rules *pushes = &network->rules.pushes;

	if (network->secret_count > 0)
		buf_add_str(out, "Git over HTTPS and gh need no login for the hosts of a "
		                 "credential below.\n");
	if (net_rules_have_github(&network->rules))
		buf_add_str(
			out,
			"GitHub's GraphQL is shut, and with it `gh issue` and `gh pr`. Use REST:\n"
			"gh api repos/OWNER/NAME/issues, gh api repos/OWNER/NAME/pulls/1/files\n");
	buf_add_str(out, pushes->len ? "Git can push over HTTPS only to: "
	                             : "Git cannot push over HTTPS");
	push_rules_list(pushes, RULES_SHOWN_MAX, out);
	buf_add_str(out, ".\n");
}

/* Whether the network lets the push's own request out. */
static bool can_be_sent(const struct net_rules *rules, const struct push_rule *push)
{
	if (!push->at.host[0])
		return net_rules_allow_any(rules);

	if (!push->repository || strchr(push->repository, '*'))
		return net_map_address(rules, push->at.host);

	auto_free char *bare = xasprintf("/%s/git-receive-pack", push->repository);
	auto_free char *usual = xasprintf("/%s.git/git-receive-pack", push->repository);

	for (size_t i = 0; i < rules->len; i++) {
		uint16_t port = push->at.port ?: rules->items[i].port ?: PORT_HTTPS;

		if (net_rule_for_request(rules, push->at.host, port, "POST", bare) ||
		    net_rule_for_request(rules, push->at.host, port, "POST", usual))
			return true;
	}
	return false;
}

static const struct net_rule *tunnel_past(const struct net_rules *rules,
                                          const struct push_rule *push)
{
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];
		bool is_for_git = rule->port == PORT_SSH || rule->port == PORT_HTTPS;

		if (rule->tunnel && rule->effect == RULE_ALLOW &&
		    (push->at.host[0] ? streq(rule->host, push->at.host) : is_for_git))
			return rule;
	}
	return NULL;
}

static void review_push(const struct net_rules *rules, const struct push_rule *push,
                        struct strv *warnings)
{
	const struct net_rule *tunnel = tunnel_past(rules, push);

	if (!can_be_sent(rules, push))
		strv_push(warnings,
		          xasprintf("git_push = %s: neither `network` nor `github` leads there",
		                    push->text));
	if (tunnel)
		strv_push(warnings,
		          xasprintf("git_push = %s: it does not hold for what goes through %s",
		                    push->text, tunnel->text));
}

/* The token goes wherever a rule leads on its hosts. */
static void review_reach(const struct net_rules *rules, const char *host, const char *method,
                         const char *unnamed_target, struct strv *warnings)
{
	const struct net_rule *rule =
		net_rule_for_request(rules, host, PORT_HTTPS, method, unnamed_target);

	if (rule && net_rules_have_github(rules))
		strv_push(warnings, xasprintf("network = %s: the token then reads repositories "
		                              "that `github` does not name",
		                              rule->text));
}

void gitkeys_review(const struct network_profile *network, struct strv *warnings)
{
	review_reach(&network->rules, GITHUB_HOST, "POST", "/-/-/git-upload-pack", warnings);
	review_reach(&network->rules, GITHUB_API_HOST, "GET", GITHUB_API_PREFIX "/-/-", warnings);
	for (size_t i = 0; i < network->rules.pushes.len; i++)
		review_push(&network->rules, &network->rules.pushes.items[i], warnings);
}
