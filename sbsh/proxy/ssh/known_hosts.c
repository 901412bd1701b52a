#include "proxy/ssh/known_hosts.h"

#include <fnmatch.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/ssh_wire.h"
#include "base/text.h"
#include "policy/ssh_keys.h"

#define BLANKS " \t\r"
#define HASH_MARK "|1|"
#define MARK_REVOKED "@revoked"
#define SHA1_BASE64_LEN 28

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

static char *base64_of(const void *data, size_t len)
{
	char *text = xmalloc(4 * (len / 3 + 1) + 1);

	EVP_EncodeBlock((unsigned char *)text, data, (int)len);
	return text;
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
	unsigned char salt[SHA1_BASE64_LEN];
	unsigned char digest[SHA_DIGEST_LENGTH];

	if (strcspn(hashed, "|") != SHA1_BASE64_LEN || !hashed[SHA1_BASE64_LEN] ||
	    EVP_DecodeBlock(salt, (const unsigned char *)hashed, SHA1_BASE64_LEN) <
	            SHA_DIGEST_LENGTH ||
	    !HMAC(EVP_sha1(), salt, SHA_DIGEST_LENGTH, (const unsigned char *)name, strlen(name),
	          digest, NULL))
		return false;

	auto_free char *text = base64_of(digest, sizeof(digest));

	return streq(text, hashed + SHA1_BASE64_LEN + 1);
}

/* Only * and ? are wildcards, and a pattern that starts with ! overrules the others. */
static bool matches_patterns(const char *patterns, const char *name)
{
	auto_buf struct buf escaped = { 0 };
	bool found = false;

	for (; *patterns; patterns++) {
		if (strchr("[\\", *patterns))
			buf_add_char(&escaped, '\\');
		buf_add_char(&escaped, *patterns);
	}
	for (char *rest = escaped.data, *pattern; (pattern = strsep(&rest, ","));) {
		if (fnmatch(pattern + (*pattern == '!'), name, FNM_CASEFOLD) != 0)
			continue;
		if (*pattern == '!')
			return false;
		found = true;
	}
	return found;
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

		if (list &&
		    (hashed ? matches_hash(hashed, name) : matches_patterns(entry.hosts, name)))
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
	auto_free char *key_text = base64_of(key.data, key.len);
	unsigned char digest[SHA256_DIGEST_LENGTH];
	struct entry entry;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		if (parse_entry(line, &entry) &&
		    (entry.marker ? is_principal(entry.hosts, key) : streq(entry.key, key_text)))
			return xstrdup(entry.hosts);
	SHA256((const unsigned char *)key.data, key.len, digest);

	auto_free char *fingerprint = base64_of(digest, sizeof(digest));

	return xasprintf("SHA256:%.*s", (int)strcspn(fingerprint, "="), fingerprint);
}
