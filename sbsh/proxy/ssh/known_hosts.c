#include "proxy/ssh/known_hosts.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/encoding/base64.h"
#include "base/encoding/ssh_wire.h"
#include "base/glob.h"
#include "base/text.h"
#include "policy/ssh_keys.h"

#define BLANKS " \t\r"
#define HASH_MARK "|1|"
#define MARK_REVOKED "@revoked"

struct entry {
	const char *marker; /* "@cert-authority", "@revoked" or NULL. */
	const char *hosts;
	const char *type;
	const char *key;
};

char *known_hosts_name(const struct net_rule *host)
{
	return host->port && host->port != PORT_SSH ? xasprintf("[%s]:%u", host->host, host->port)
	                                            : xstrdup(host->host);
}

/* Cuts the line into its words. */
static bool parse_entry(char *line, struct entry *ret_entry)
{
	char *rest;
	const char *first = strtok_r(line, BLANKS, &rest);

	if (!first || *first == '#')
		return false;
	ret_entry->marker = *first == '@' ? first : NULL;
	ret_entry->hosts = ret_entry->marker ? strtok_r(NULL, BLANKS, &rest) : first;
	ret_entry->type = strtok_r(NULL, BLANKS, &rest);
	ret_entry->key = strtok_r(NULL, BLANKS, &rest);
	return ret_entry->hosts && ret_entry->type && ret_entry->key;
}

/* hashed is SALT|DIGEST, both in base64. */
static bool matches_hash(const char *hashed, const char *name)
{
	size_t salt_len = strcspn(hashed, "|");
	auto_free char *salt_text = xstrndup(hashed, salt_len);
	auto_buf struct buf salt = { 0 };
	auto_buf struct buf text = { 0 };
	unsigned char digest[SHA_DIGEST_LENGTH];

	if (!hashed[salt_len] || !base64_decode(&salt, salt_text) || salt.len != sizeof(digest) ||
	    !HMAC(EVP_sha1(), salt.data, (int)salt.len, (const unsigned char *)name, strlen(name),
	          digest, NULL))
		return false;
	base64_encode(&text, digest, sizeof(digest));
	return streq(text.data, hashed + salt_len + 1);
}

static void add_matches(const char *text, const char *name, struct strv *revoked, struct strv *keys,
                        struct strv *authorities)
{
	auto_free char *copy = xstrdup(text);
	struct entry entry;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		if (!parse_entry(line, &entry))
			continue;

		const char *hashed = text_after(entry.hosts, HASH_MARK);
		struct strv *list = !entry.marker                         ? keys
		                    : streq(entry.marker, MARK_AUTHORITY) ? authorities
		                    : streq(entry.marker, MARK_REVOKED)   ? revoked
		                                                          : NULL;

		if (list && (hashed ? matches_hash(hashed, name)
		                    : glob_ssh_list(entry.hosts, &name, 1, FNM_CASEFOLD)))
			strv_push(list, xasprintf("%s %s", entry.type, entry.key));
	}
}

/* Returns whether it added a line. */
static bool add_lines(const char *marker, const char *name, const struct strv *keys,
                      const struct strv *except, struct buf *out)
{
	size_t start = out->len;

	for (size_t i = 0; i < keys->len; i++)
		if (!strv_contains(except, keys->items[i]))
			buf_printf(out, "%s%s %s\n", marker, name, keys->items[i]);
	return out->len > start;
}

bool known_hosts_select(const char *text, const struct net_rule *host, const char *label,
                        struct buf *out)
{
	auto_free char *name = known_hosts_name(host);
	auto_strv struct strv revoked = { 0 };
	auto_strv struct strv keys = { 0 };
	auto_strv struct strv authorities = { 0 };

	add_matches(text, name, &revoked, &keys, &authorities);
	/* As ssh does, for a port that has no lines of its own. */
	if (keys.len + authorities.len == 0 && !streq(name, host->host))
		add_matches(text, host->host, &revoked, &keys, &authorities);
	add_lines(MARK_REVOKED " ", label, &revoked, &(struct strv){ 0 }, out);

	/* ssh-add would not mind that a key is revoked. */
	bool has_key = add_lines("", label, &keys, &revoked, out);

	return add_lines(MARK_AUTHORITY " ", label, &authorities, &revoked, out) || has_key;
}

/* Only ssh-agent can say whether the certificate is valid. */
static bool is_principal(const char *name, struct bytes certificate)
{
	auto_buf struct buf principal = { 0 };

	name += *name == '[';
	ssh_add_string(&principal, name, strcspn(name, "]"));
	return memmem(certificate.data, certificate.len, principal.data, principal.len);
}

char *known_hosts_identify(const char *selected, struct bytes key)
{
	auto_free char *copy = xstrdup(selected);
	auto_buf struct buf text = { 0 };
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct entry entry;

	base64_encode(&text, key.data, key.len);
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		if (parse_entry(line, &entry) &&
		    (entry.marker ? is_principal(entry.hosts, key) : streq(entry.key, text.data)))
			return xstrdup(entry.hosts);
	SHA256((const unsigned char *)key.data, key.len, digest);
	buf_resize(&text, 0);
	base64_encode(&text, digest, sizeof(digest));
	return xasprintf("SHA256:%.*s", (int)strcspn(text.data, "="), text.data);
}
