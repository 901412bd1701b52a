#include "supervisor/keyring.h"

#include <string.h>

#include "base/secret/locked.h"
#include "base/text.h"
#include "policy/ssh_keys.h"
#include "supervisor/placeholder.h"
#include "verdict/network/github.h"
#include "wire/network.h"
#include "wire/ssh.h"

static char *stars_for(const char *value)
{
	size_t len = strlen(value);

	return memset(xcalloc(len + 1, 1), '*', len);
}

static int read_ssh_keys(struct keyring *keyring, struct error *err)
{
	const struct network_profile *network = keyring->network;

	for (size_t i = 0; i < network->ssh_key_count; i++)
		TRY(ssh_key_read(network, &network->ssh_keys[i], &keyring->ssh_keys[i], err));
	return ssh_keys_read_known_hosts(network, &keyring->known_hosts, err);
}

int keyring_open(struct keyring *keyring, const struct network_profile *network, struct error *err)
{
	keyring->network = network;
	TRY(read_ssh_keys(keyring, err));
	for (size_t i = 0; i < network->secret_count; i++) {
		const struct secret *secret = &network->secrets[i];
		char *value = NULL;
		int result = secret_read(network, secret, &value, err);

		if (result < 0)
			return result;
		if (!value)
			continue;

		char *placeholder = secret->exposed ? stars_for(value) : placeholder_for(value);

		keyring->keys[keyring->len++] = (struct key_on_ring){ secret, value, placeholder };
		result = mask_add(&keyring->mask, value, placeholder);
		if (result < 0)
			return error_set(err, -result,
			                 "cannot lock a secret in memory (ulimit -l)");
	}
	return 0;
}

void keyring_close(struct keyring *keyring)
{
	while (keyring->len > 0) {
		struct key_on_ring *key = &keyring->keys[--keyring->len];

		locked_free(key->value);
		free(key->placeholder);
	}
	for (size_t i = 0; i < ARRAY_LEN(keyring->ssh_keys); i++)
		locked_free(take_ptr(&keyring->ssh_keys[i]));
	buf_free(&keyring->known_hosts);
	mask_free(&keyring->mask);
	for (size_t i = 0; i < STREAM_COUNT; i++)
		mask_stream_free(&keyring->outputs[i]);
}

static bool is_for_github(const struct secret *secret)
{
	return net_rules_name(&secret->hosts, GITHUB_API_HOST, PORT_HTTPS);
}

static bool may_be_for_enterprise(const struct secret *secret)
{
	return !secret->optional && !is_for_github(secret);
}

/* gh asks for a login unless one of two variables is set. The last secret that fits gets the first.
 */
static void add_gh_variable(const struct keyring *keyring, const char *name, const char *other_name,
                            bool (*fits)(const struct secret *secret), struct strv *env)
{
	const char *placeholder = NULL;

	FOR_EACH(key, keyring->keys, keyring->len) {
		if (streq(key->secret->env, name) || streq(key->secret->env, other_name))
			return;
		if (!key->secret->exposed && fits(key->secret))
			placeholder = key->placeholder;
	}
	if (placeholder)
		strv_push(env, xasprintf("%s=%s", name, placeholder));
}

void keyring_add_variables(const struct keyring *keyring, struct strv *env)
{
	FOR_EACH(key, keyring->keys, keyring->len)
		strv_push(env, xasprintf("%s=%s", key->secret->env,
		                         key->secret->exposed ? key->value : key->placeholder));
	add_gh_variable(keyring, "GH_TOKEN", "GITHUB_TOKEN", is_for_github, env);
	add_gh_variable(keyring, "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN",
	                may_be_for_enterprise, env);
}

void keyring_pack(const struct keyring *keyring, struct buf *out)
{
	pack_u32(out, (uint32_t)keyring->len);
	FOR_EACH(key, keyring->keys, keyring->len)
		secret_grant_pack(&(struct secret_grant){ .name = key->secret->name,
		                                          .value = key->value,
		                                          .placeholder = key->placeholder,
		                                          .header = key->secret->header ?: "",
		                                          .git_user = key->secret->git_user
		                                                              ?: GIT_USER_DEFAULT,
		                                          .exposed = key->secret->exposed,
		                                          .hosts = key->secret->hosts },
		                  out);
	if (keyring->network->ssh_key_count == 0 && keyring->known_hosts.len == 0)
		return;
	pack_str(out, buf_str(&keyring->known_hosts));
	pack_u32(out, (uint32_t)keyring->network->ssh_key_count);
	for (size_t i = 0; i < keyring->network->ssh_key_count; i++) {
		const struct secret *key = &keyring->network->ssh_keys[i];

		ssh_key_grant_pack(
			&(struct ssh_key_grant){ key->name, keyring->ssh_keys[i], key->hosts },
			out);
	}
}

void keyring_mask(const struct keyring *keyring, char *text)
{
	if (text)
		mask_apply(&keyring->mask, text, strlen(text));
}

void keyring_mask_list(const struct keyring *keyring, struct strv *list)
{
	for (size_t i = 0; i < list->len; i++)
		keyring_mask(keyring, list->items[i]);
}

static struct message mask_output(struct keyring *keyring, struct output_report output, bool flush,
                                  struct buf *scratch)
{
	output.data = mask_stream_feed(&keyring->outputs[output.stream], &keyring->mask,
	                               output.data.data, output.data.len, flush);
	if (output.data.len == 0)
		return (struct message){ 0 };
	output_report_pack(&output, scratch);
	return (struct message){ .type = MESSAGE_OUTPUT, .body = buf_bytes(scratch) };
}

struct message keyring_mask_report(struct keyring *keyring, const struct message *report,
                                   struct buf *scratch)
{
	struct output_report output;

	if (keyring->len == 0)
		return *report;
	if (report->type == MESSAGE_OUTPUT && output_report_unpack(report, &output))
		return mask_output(keyring, output, false, scratch);
	/* A NUL stands between any two fields, and no secret has one. */
	buf_add(scratch, report->body.data, report->body.len);
	mask_apply(&keyring->mask, scratch->data, scratch->len);
	return (struct message){ .type = report->type, .body = buf_bytes(scratch) };
}

struct message keyring_rest(struct keyring *keyring, uint32_t stream, struct buf *scratch)
{
	return mask_output(keyring, (struct output_report){ stream, { "", 0 } }, true, scratch);
}
