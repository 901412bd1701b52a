#include "policy/network.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/secret/locked.h"
#include "base/text.h"
#include "policy/file/fault.h"
#include "policy/file/source.h"
#include "policy/gitkeys.h"
#include "policy/ssh_keys.h"
#include "verdict/network/netrule_text.h"
#include "verdict/network/urlpath.h"

/* A shorter value would be found, and masked, in text that has nothing to do with it. */
#define SECRET_BYTES_MIN 8
#define SECRET_BYTES_MAX 8192
#define RULES_SHOWN_MAX 40
#define SPACES " \t\r\n"

void secret_free(struct secret *secret)
{
	free(secret->name);
	free(secret->file);
	free(secret->from_env);
	free(secret->env);
	free(secret->header);
	free(secret->git_user);
	net_rules_free(&secret->hosts);
}

void network_profile_free(struct network_profile *network)
{
	for (size_t i = 0; i < network->secret_count; i++)
		secret_free(&network->secrets[i]);
	for (size_t i = 0; i < network->ssh_key_count; i++)
		secret_free(&network->ssh_keys[i]);
	strv_free(&network->known_hosts_files);
	net_rules_free(&network->rules);
	strv_free(&network->waiting_methods);
	buf_free(&network->idle_denies.texts);
	buf_free(&network->idle_asks.texts);
	free(network->upstream_proxy);
	strv_free(&network->ca_files);
	strv_free(&network->secret_files);
}

static void add_all(struct net_rules *rules, enum rule_effect effect, const struct idle_rules *idle)
{
	const char *text = idle->texts.data;
	struct error ignored; /* Each has been read before, and the caller has seen to the room. */

	for (size_t i = 0; i < idle->count; i++, text += strlen(text) + 1)
		(void)net_rules_add(rules, effect, text, &ignored);
}

void network_add_granted(struct network_profile *network, const struct strv *hosts)
{
	struct net_rules *rules = &network->rules;
	size_t needed = hosts->len + network->idle_denies.count + network->idle_asks.count;
	struct error ignored;

	if (hosts->len == 0 || rules->len + needed > NET_RULES_MAX + NET_DENIES_MAX)
		return;
	for (size_t i = 0; i < hosts->len; i++)
		(void)net_rules_add_conditional(rules, NET_IF_GRANTED, hosts->items[i], &ignored);
	add_all(rules, RULE_DENY, &network->idle_denies);
	add_all(rules, RULE_ASK, &network->idle_asks);
}

char *network_host_denial(const struct network_profile *network, const char *host, uint16_t port)
{
	auto_net_rules struct net_rules idle = { 0 };

	add_all(&idle, RULE_DENY, &network->idle_denies);

	const struct net_rule *denial = net_rules_denial(&network->rules, host, port)
	                                        ?: net_rules_tunnel_denial(&network->rules, host, port)
	                                        ?: net_rules_denial(&idle, host, port);

	return denial ? xstrdup(denial->text) : NULL;
}

static const struct net_rule *find_limit(const struct net_rules *rules,
                                         const struct approval_request *request)
{
	const char *authority = request->url ? strstr(request->url, "://") : NULL;
	const char *target = authority ? strchr(authority + strlen("://"), '/') : NULL;
	uint16_t port = (uint16_t)request->port;

	if (!request->method)
		return net_rules_denial(rules, request->host, port);
	return net_rules_request_denial(rules, request->host, port, request->method, target)
	               ?: net_rules_request_ask(rules, request->host, port, request->method,
	                                        target);
}

void network_apply_idle_rules(const struct network_profile *network,
                              struct approval_request *request)
{
	auto_net_rules struct net_rules idle = { 0 };

	add_all(&idle, RULE_DENY, &network->idle_denies);
	add_all(&idle, RULE_ASK, &network->idle_asks);

	const struct net_rule *limit = find_limit(&idle, request);

	if (!limit || request->ground == GROUND_DENIED)
		return;
	request->ground = limit->effect == RULE_DENY ? GROUND_DENIED : GROUND_ASK;
	free(request->rule);
	request->rule = xstrdup(limit->text);
}

int upstream_proxy_parse(const char *url, struct buf *address, struct buf *login, struct error *err)
{
	const char *rest = strncasecmp(url, "http://", 7) == 0 ? url + 7 : url;
	const char *at = strrchr(rest, '@');
	const char *host = at ? at + 1 : rest;
	size_t len = strcspn(host, "/");
	struct authority parsed;

	if (strstr(rest, "://") || (host[len] && host[len + 1]) ||
	    !authority_parse(host, len, &parsed))
		return error_msg(err, "upstream_proxy must be http://HOST:PORT or "
		                      "http://USER:PASSWORD@HOST:PORT, or none");
	buf_printf(address, "%.*s%s", (int)len, host, parsed.port ? "" : ":80");
	if (at)
		url_add_decoded(login, rest, (size_t)(at - rest));
	return 0;
}

static enum policy_trust trust_of(const struct network_profile *network)
{
	return network->root_only ? POLICY_ROOT_ONLY : POLICY_ANY_OWNER;
}

int network_read_roots(const struct network_profile *network, struct buf *out, struct error *err)
{
	size_t budget = POLICY_BYTES_MAX;

	for (size_t i = 0; i < network->ca_files.len; i++) {
		const char *path = network->ca_files.items[i];
		auto_buf struct buf text = { 0 };
		int result = source_read(path, trust_of(network), &budget, &text, err);

		if (result < 0) {
			error_advise(err, "see `ca_file` in the policy");
			return result;
		}
		if (!strstr(buf_str(&text), "-----BEGIN CERTIFICATE-----") ||
		    strstr(buf_str(&text), "PRIVATE KEY-----"))
			return error_msg(
				err, "ca_file %s must hold certificates in PEM form, and no key",
				path);
		buf_printf(out, "%s\n", text.data);
	}
	return 0;
}

static int open_secret_file(const struct network_profile *network, const char *path,
                            struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "cannot read the secret file %s", path);
	if (!S_ISREG(st.st_mode))
		return error_msg(err, "the secret file %s must be a regular file", path);
	if (st.st_mode & (S_IRWXG | S_IRWXO))
		return error_msg(err, "others can read or change the secret file %s; chmod 600 it",
		                 path);
	if (st.st_nlink > 1)
		return error_msg(err,
		                 "the secret file %s has another name, which could show in a "
		                 "container; remove that hard link",
		                 path);
	TRY(source_check_trust(path, &st, trust_of(network), err));
	return take_fd(&fd);
}

/* value has room for one byte more than a secret may have, and a NUL. */
static int fetch(const struct network_profile *network, const struct secret *secret, char *value,
                 struct error *err)
{
	if (secret->file) {
		auto_close int fd = open_secret_file(network, secret->file, err);
		ssize_t got = fd < 0 ? 0 : read(fd, value, SECRET_BYTES_MAX + 1);

		TRY(fd);
		return got < 0 ? error_set(err, errno, "cannot read %s", secret->file) : (int)got;
	}

	const char *text = network->root_only ? NULL : getenv(secret->from_env);

	if (text && *text)
		return (int)(stpncpy(value, text, SECRET_BYTES_MAX + 1) - value);
	if (network->root_only)
		error_format(err, 0, "sbshd has no use for from_env; give [secret %s] a file",
		             secret->name);
	else
		error_format(err, 0, "[secret %s] comes from %s, which is not set; export it",
		             secret->name, secret->from_env);
	return -ENOENT;
}

static int tidy_value(const struct secret *secret, char *value, size_t size, struct error *err)
{
	size_t start = text_after(value, "\xef\xbb\xbf") ? 3 : 0;
	size_t len = size;

	start += strspn(value + start, SPACES);
	while (len > start && strchr(SPACES, value[len - 1]))
		len--;
	len -= start;
	if (len < SECRET_BYTES_MIN || size > SECRET_BYTES_MAX)
		return error_msg(err, "the value of [secret %s] must have from %d to %d bytes",
		                 secret->name, SECRET_BYTES_MIN, SECRET_BYTES_MAX);
	memmove(value, value + start, len);
	value[len] = '\0';
	for (size_t i = 0; i < len; i++)
		if (!value[i] ||
		    (!secret->is_ssh_key && !secret->exposed && (unsigned char)value[i] < ' '))
			return error_msg(err, "the value of [secret %s] must be one line of text",
			                 secret->name);
	return 0;
}

int secret_read(const struct network_profile *network, const struct secret *secret,
                char **ret_value, struct error *err)
{
	char *value = locked_alloc(SECRET_BYTES_MAX + 2);

	if (!value)
		return error_set(err, errno, "cannot lock a secret in memory (ulimit -l)");

	int result = fetch(network, secret, value, err);

	if (result >= 0)
		result = tidy_value(secret, value, (size_t)result, err);
	if (result < 0)
		locked_free(take_ptr(&value));
	*ret_value = value;
	return result == -ENOENT && secret->optional ? 0 : result;
}

/* Under `network = *`, each denied program is a denied host too. */
static bool looks_like_program(const struct net_rules *rules, const struct net_rule *rule)
{
	return net_rules_allow_any(rules) && !strpbrk(rule->text, ".:* ");
}

static void add_hosts(struct buf *out, const char *lead, const struct net_rules *rules)
{
	size_t count = 0;

	for (size_t i = 0; i < rules->len && count < RULES_SHOWN_MAX; i++)
		if (rules->items[i].effect == RULE_DENY &&
		    !looks_like_program(rules, &rules->items[i]))
			buf_printf(out, "%s%s", count++ ? ", " : lead, rules->items[i].text);
	if (count)
		buf_add_str(out, ".\n");
}

void network_describe(const struct network_profile *network, struct buf *out)
{
	if (net_rules_allow_any(&network->rules)) {
		buf_add_str(out, "Only these, over HTTP or HTTPS unless it is a tunnel: ");
		net_rules_list(&network->rules, NULL, RULES_SHOWN_MAX, out);
		buf_add_str(out, ".\n");
		add_hosts(out, "Never: ", &network->rules);
		buf_add_str(out,
		            "Use their names, with no proxy settings. Each request is recorded.\n"
		            "Any other name does not resolve, and any other port refuses "
		            "connections.\n");
		gitkeys_describe(network, out);
	} else {
		buf_add_str(out, "No network. ");
	}
	buf_add_str(out,
	            "A server that a line starts on localhost is reachable within that line.\n");
	ssh_keys_describe(network, out);
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];
		auto_free char *lead = xasprintf(
			"$%s%s stands in for a credential. It works in the %s header sent to ",
			secret->env, secret->optional ? ", if set," : "",
			secret->header ?: "Authorization or X-Api-Key");

		if (secret->exposed)
			buf_printf(out, "$%s holds a credential.\n", secret->env);
		else
			add_hosts(out, lead, &secret->hosts);
	}
}

/* A warning if requests to a secret's host would not fare as the author meant, or NULL. */
static const char *host_doubt(const struct net_rules *rules, const struct net_rule *host)
{
	bool tunnelled = false;

	if (host->host[0] == '*')
		return "which is many hosts; whoever runs one of them can be sent the secret";
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];
		const struct net_rule *decisive = net_rule_for_connection(
			rules, host->host, host->port ?: rule->port ?: PORT_HTTPS);

		if (decisive && !decisive->tunnel)
			return NULL;
		tunnelled |= decisive != NULL;
	}
	return tunnelled ? "which is only a tunnel, where no placeholder is replaced"
	                 : "which `network` does not allow";
}

static void review_secret(const struct network_profile *network, const struct secret *secret,
                          struct strv *warnings)
{
	struct error err;
	auto_close int fd = secret->file ? open_secret_file(network, secret->file, &err) : -1;

	if (secret->file && fd < 0 && fd != -EACCES)
		strv_push(warnings, xasprintf("[secret %s]: %s", secret->name, err.text));
	if (secret->exposed)
		strv_push(warnings,
		          xasprintf("[secret %s]: pass = env gives the agent the real value, "
		                    "which it can print or send to any approved host",
		                    secret->name));
	if (secret->exposed || gitkeys_is_preset_token(secret))
		return;
	for (size_t i = 0; i < secret->hosts.len; i++) {
		const char *doubt = host_doubt(&network->rules, &secret->hosts.items[i]);

		if (doubt)
			strv_push(warnings, xasprintf("[secret %s] is for %s, %s", secret->name,
			                              secret->hosts.items[i].text, doubt));
	}
}

static const char *rule_doubt(const struct net_rules *rules, const struct net_rule *rule)
{
	if (net_rules_denial(rules, rule->host, rule->port))
		return "a deny takes it back";
	if (rule->tunnel && net_rules_tunnel_denial(rules, rule->host, rule->port))
		return "a deny closes it, since a tunnel hides method and path; name another port "
		       "in the deny";
	if (net_is_method(rule->text, strlen(rule->text), RULE_ALLOW))
		return "this is read as a host; a method goes before its host";
	if (rule->host[0] == '*' && strchr(rule->host, '.') == strrchr(rule->host, '.'))
		return "anyone can have such a name, so the agent can send the workspace anywhere";
	if (rule->tunnel)
		return "what goes through is counted, but neither checked nor recorded";
	if (strchr(rule->host, ':'))
		return "the container has no IPv6, so this only lets an approved name resolve to "
		       "it";
	if (rule->path && !strchr(rule->path, '*') && rule->path[strlen(rule->path) - 1] == '/')
		return "this is that one path; add * for those below it";
	return NULL;
}

void network_review(const struct network_profile *network, struct strv *warnings)
{
	auto_buf struct buf roots = { 0 };
	struct error err;

	for (size_t i = 0; i < network->rules.len; i++) {
		const struct net_rule *rule = &network->rules.items[i];
		const char *doubt =
			rule->effect == RULE_ALLOW ? rule_doubt(&network->rules, rule) : NULL;

		if (doubt)
			strv_push(warnings, xasprintf("network = %s: %s", rule->text, doubt));
	}
	for (size_t i = 0; i < network->secret_count; i++)
		review_secret(network, &network->secrets[i], warnings);
	ssh_keys_review(network, warnings);
	gitkeys_review(network, warnings);
	if (network_read_roots(network, &roots, &err) < 0)
		strv_add(warnings, err.text);
}
