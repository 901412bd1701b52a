#include "proxy/vault.h"

#include <errno.h>
#include <strings.h>

#include "base/encoding/base64.h"
#include "base/error.h"
#include "base/secret/locked.h"
#include "base/text.h"

#define BASIC "Basic "
#define GH_SCHEME "token "
#define LOGIN_BYTES_MIN 8

struct vault_secret {
	char *name;
	char *value;
	char *placeholder;
	char *header;
	char *git_user;
	struct net_rules hosts;
};

int vault_add(struct vault *vault, struct secret_grant *grant)
{
	int result = mask_add(&vault->from_log, grant->value, grant->placeholder);

	if (result < 0 || grant->exposed) {
		net_rules_free(&grant->hosts);
		return result;
	}
	vault->secrets = xreallocarray(vault->secrets, vault->len + 1, sizeof(*vault->secrets));

	struct vault_secret *secret = &vault->secrets[vault->len++];

	*secret = (struct vault_secret){
		.name = xstrdup(grant->name),
		.placeholder = xstrdup(grant->placeholder),
		.header = xstrdup(grant->header),
		.git_user = xstrdup(grant->git_user),
		.hosts = grant->hosts,
	};
	vault->from_agent.discreet = true;
	secret->value = locked_copy(grant->value, strlen(grant->value));
	return secret->value ? mask_add(&vault->from_agent, grant->value, grant->placeholder)
	                     : -errno;
}

int vault_withhold_login(struct vault *vault, const char *login)
{
	auto_wipe struct buf sent = { 0 };

	if (!*login)
		return 0;
	basic_credentials_add(&sent, login, strlen(login));

	/* A short login would match unrelated text, so only its encoded header is masked. */
	const char *value = strlen(login) < LOGIN_BYTES_MIN ? sent.data : login;
	auto_free char *blank = memset(xstrdup(value), 'x', strlen(value));

	vault->from_agent.discreet = true;
	TRY(mask_add(&vault->from_agent, value, blank));
	return mask_add(&vault->from_log, value, blank);
}

void vault_free(struct vault *vault)
{
	for (size_t i = 0; i < vault->len; i++) {
		struct vault_secret *secret = &vault->secrets[i];

		free(secret->name);
		locked_free(secret->value);
		free(secret->placeholder);
		free(secret->header);
		free(secret->git_user);
		net_rules_free(&secret->hosts);
	}
	free(vault->secrets);
	mask_free(&vault->from_agent);
	mask_free(&vault->from_log);
	*vault = (struct vault){ 0 };
}

bool vault_serves(const struct vault *vault, const struct authority *host)
{
	for (size_t i = 0; i < vault->len; i++)
		if (net_rules_name(&vault->secrets[i].hosts, host->host, host->port))
			return true;
	return false;
}

/* The value is as long as its placeholder. */
static bool replace(const struct vault_secret *secret, char *text, size_t len)
{
	size_t size = strlen(secret->placeholder);
	const char *end = text + len;
	bool found = false;

	for (; (text = memmem(text, (size_t)(end - text), secret->placeholder, size));
	     text += size) {
		memcpy(text, secret->value, size);
		found = true;
	}
	return found;
}

void basic_credentials_add(struct buf *out, const char *login, size_t len)
{
	buf_add_wiping(out, BASIC, strlen(BASIC));
	/* With this room, base64_encode() leaves no copy in freed memory. */
	buf_reserve_wiping(out, len * 2 + 5)[0] = '\0';
	base64_encode(out, login, len);
}

static bool basic_credentials_read(const char *value, struct buf *login)
{
	return strncasecmp(value, BASIC, strlen(BASIC)) == 0 &&
	       base64_decode(login, value + strlen(BASIC));
}

static bool fill_in(const struct vault *vault, const struct authority *host, const char *header,
                    struct buf *text, struct strv *used)
{
	bool filled = false;

	for (size_t i = 0; i < vault->len; i++) {
		const struct vault_secret *secret = &vault->secrets[i];
		const char *const headers[] = { "Authorization", "X-Api-Key", secret->header,
			                        NULL };

		if (!http_name_in(header, headers) ||
		    !net_rules_name(&secret->hosts, host->host, host->port) ||
		    !replace(secret, text->data, text->len))
			continue;
		filled = true;
		if (!strv_contains(used, secret->name))
			strv_add(used, secret->name);
	}
	return filled;
}

void vault_fill_in(const struct vault *vault, const struct authority *host,
                   const struct http_field *field, struct buf *out, struct strv *used)
{
	auto_wipe struct buf login = { 0 };
	auto_wipe struct buf value = { 0 };

	if (basic_credentials_read(field->value, &login) &&
	    fill_in(vault, host, field->name, &login, used)) {
		basic_credentials_add(out, login.data, login.len);
		return;
	}
	buf_add_str(&value, field->value);
	(void)fill_in(vault, host, field->name, &value, used);
	buf_add_wiping(out, value.data, value.len);
}

static const struct vault_secret *use_last_secret(const struct vault *vault,
                                                  const struct authority *host, struct strv *used)
{
	const struct vault_secret *secret = vault->secrets + vault->len - 1;

	while (!net_rules_name(&secret->hosts, host->host, host->port))
		secret--;
	if (!strv_contains(used, secret->name))
		strv_add(used, secret->name);
	return secret;
}

void vault_add_git_login(const struct vault *vault, const struct authority *host, struct buf *out,
                         struct strv *used)
{
	const struct vault_secret *secret = use_last_secret(vault, host, used);
	auto_wipe struct buf login = { 0 };

	buf_printf(&login, "%s:", secret->git_user);
	buf_add_wiping(&login, secret->value, strlen(secret->value));
	basic_credentials_add(out, login.data, login.len);
}

void vault_correct_gh_login(const struct vault *vault, const struct authority *host,
                            struct buf *login, struct strv *used)
{
	const char *token = text_after(buf_str(login), GH_SCHEME);

	for (size_t i = 0; token && i < vault->len; i++) {
		if (!streq(token, vault->secrets[i].placeholder))
			continue;

		const char *value = use_last_secret(vault, host, used)->value;

		buf_resize(login, strlen(GH_SCHEME));
		buf_add_wiping(login, value, strlen(value));
		return;
	}
}
