#include "git/credentials.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "git/config.h"

#define USER_NAME_BYTES_MAX 19 /* A longer one that is no mail address is taken for a token. */

/* All of these are patterns for fnmatch(), and ignore case. */
static const char *const secret_keys[] = {
	"*token*", "*secret*",       "*passw*", "*passphrase*", "*pass",   "*pwd",         "*key",
	"*auth",   "*authorization", "pat",     "*cookie",      "*header", "*credentials",
};
static const char *const harmless_keys[] = {
	"askpass", "*signingkey", "sslkey", "singlekey", "pinnedpubkey",
	"*bypass", "*file",       "*path",  "*cmd",      "*command",
};
/* Colours of `git diff` and the like have such names as "header". */
static const char *const harmless_sections[] = { "color", "color.*", "format",
	                                         "alias", "advice",  "trailer" };
static const char *const harmless_values[] = {
	"", "true", "false", "yes", "no", "on", "off", "[01]"
};
/* A helper with other arguments, or a script, can hold the password itself. */
static const char *const plain_helpers[] = { "store *", "cache *", "!*gh auth git-credential" };

/* In a command or a query, each is followed by a credential, unless a variable stands for that. */
static const char *const secret_markers[] = {
	"authorization:", "token:",     "token=",      "password=",   "secret=",     "key=",
	"sig=",           "signature=", "--password ", "--token ",    "sshpass -p",  "api-key:",
	"apikey:",        "auth=",      "_pat=",       "access_key ", "access-key ",
};

static bool matches(const char *text, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

#define MATCHES(text, patterns) matches(text, patterns, ARRAY_LEN(patterns))

static bool has_secret_marker(struct bytes bytes)
{
	auto_free char *text = xstrndup(bytes.data, bytes.len);

	for (size_t i = 0; i < ARRAY_LEN(secret_markers); i++) {
		for (const char *at = text; (at = strcasestr(at, secret_markers[i]));) {
			/* As in the format %(trailers:key=Fixes,key=Closes). */
			bool is_format =
				text_after(at, "key=") && at > text && strchr(":,", at[-1]);

			at += strlen(secret_markers[i]);
			at += strspn(at, " \"'");
			if (*at && *at != '$' && !is_format)
				return true;
		}
	}
	return fnmatch("*curl* -u [!$]*", text, 0) == 0 ||
	       fnmatch("*curl* --user [!$]*", text, 0) == 0;
}

/* How many bytes precede the first of stops. */
static size_t span_until(const char *start, const char *end, const char *stops)
{
	const char *at = start;

	while (at < end && !strchr(stops, *at))
		at++;
	return (size_t)(at - start);
}

/* The '@' that ends the user and password, or NULL. A password may have a slash, unescaped. */
static const char *find_user_end(const char *start, const char *end)
{
	const char *slash = start + span_until(start, end, "/");
	const char *found = memrchr(start, '@', (size_t)(slash - start));
	const char *colon = memchr(start, ':', (size_t)(slash - start));

	if (found || !colon || *start == '[')
		return found;
	for (const char *port = colon + 1; port < slash; port++)
		if (!isdigit((unsigned char)*port))
			return memchr(slash, '@', (size_t)(end - slash));
	return NULL;
}

static bool ends_with_ssh_scheme(const struct buf *text)
{
	static const char *const schemes[] = { "ssh://", "ssh+git://" };

	for (size_t i = 0; i < ARRAY_LEN(schemes); i++)
		if (text->len >= strlen(schemes[i]) &&
		    strcasecmp(text->data + text->len - strlen(schemes[i]), schemes[i]) == 0)
			return true;
	return false;
}

/* Appends the part of a URL from start to its host, and returns where the host begins. */
static const char *strip_user(const char *start, const char *end, bool is_ssh, struct buf *out)
{
	const char *user_end = find_user_end(start, end);

	if (!user_end)
		return start;
	if (is_ssh) {
		buf_add(out, start, span_until(start, user_end, ":"));
		buf_add_char(out, '@');
	}
	return user_end + 1;
}

/* A word that has "://" may hold several URLs, as that of a mirror does. */
static void strip_word(const char *at, const char *end, struct buf *out)
{
	for (const char *scheme_end; (scheme_end = memmem(at, (size_t)(end - at), "://", 3));) {
		const char *start = scheme_end + 3;
		const char *next = memmem(start, (size_t)(end - start), "://", 3);

		buf_add(out, at, (size_t)(start - at));
		at = strip_user(start, next ?: end, ends_with_ssh_scheme(out), out);
	}

	size_t len = span_until(at, end, "?");
	bool drops_query = has_secret_marker((struct bytes){ at + len, (size_t)(end - at) - len });

	const char *closing = drops_query ? end : at + len;

	/* What closes the string or the list around the URL stays. */
	while (closing > at + len && strchr("\"',]", closing[-1]))
		closing--;
	buf_add(out, at, len);
	buf_add(out, closing, (size_t)(end - closing));
}

bool git_strip_urls(struct bytes text, struct buf *out)
{
	const char *at = text.data;
	const char *end = at + text.len;
	size_t before = out->len;

	for (const char *url; (url = memmem(at, (size_t)(end - at), "://", 3));) {
		buf_add(out, at, (size_t)(url - at));
		at = url + span_until(url, end, " \t\r\n");
		strip_word(url, at, out);
	}
	buf_add(out, at, (size_t)(end - at));
	return out->len - before != text.len;
}

/* A proxy needs no scheme, and "user:password@host:path" is sometimes tried for a remote. */
static void strip_value(const char *key, const char *value, struct buf *out)
{
	const char *end = value + strlen(value);
	const char *user_end = strrchr(value, '@');

	if (user_end && !strstr(value, "://")) {
		if (strstr(key, "proxy"))
			value = user_end + 1;
		else if ((strstr(key, "url") || strstr(key, "insteadof")) && strchr(user_end, ':'))
			value = strip_user(value, end, true, out);
	}
	git_strip_urls((struct bytes){ value, (size_t)(end - value) }, out);
}

static bool is_secret_entry(const char *section, const char *key, const struct buf *value)
{
	const char *text = buf_str(value);

	if (has_secret_marker((struct bytes){ text, value->len }))
		return true;
	if (MATCHES(text, harmless_values) || MATCHES(section, harmless_sections))
		return false;
	if (streq(key, "helper"))
		return strpbrk(text, "! \t\n") && !MATCHES(text, plain_helpers);
	if (streq(key, "username"))
		return value->len > USER_NAME_BYTES_MAX && !strchr(text, '@');
	return MATCHES(key, secret_keys) && !MATCHES(key, harmless_keys);
}

static bool strip_entry(const struct git_config *config, struct buf *out)
{
	const char *key = buf_str(&config->key);
	auto_buf struct buf value = { 0 };

	strip_value(key, buf_str(&config->value), &value);
	if (is_secret_entry(buf_str(&config->section), key, &value))
		return true;
	if (value.len == config->value.len)
		return false;
	git_config_add_entry(out, key, buf_str(&value));
	return true;
}

static bool strip_section(const struct git_config *config, struct buf *out)
{
	auto_buf struct buf subsection = { 0 };

	strip_value(buf_str(&config->section), buf_str(&config->subsection), &subsection);
	if (subsection.len == config->subsection.len)
		return false;
	git_config_add_section(out, buf_str(&config->section), buf_str(&subsection));
	return true;
}

/* A comment, or a line that git cannot read, is often an entry that was once in use. */
static bool is_secret_remark(struct bytes bytes)
{
	auto_free char *text = xstrndup(bytes.data, bytes.len);
	const char *start = text + strspn(text, "#; \t");
	auto_free char *key = xstrndup(start, strcspn(start, "= \t"));
	const char *after_key = start + strlen(key) + strspn(start + strlen(key), " \t");
	auto_buf struct buf value = { 0 };

	if (git_strip_urls(bytes, &value) || has_secret_marker(bytes))
		return true;
	if (*after_key != '=')
		return false;

	const char *written = after_key + 1 + strspn(after_key + 1, " \t");

	for (char *letter = key; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	buf_resize(&value, 0);
	strip_value(key, written, &value);
	return value.len != strlen(written) || is_secret_entry("", key, &value);
}

/* Returns false if the item can stay as it is. Otherwise appends what takes its place. */
static bool strip_item(const struct git_config *config, struct buf *out)
{
	switch (config->kind) {
	case GIT_CONFIG_SPACE:
		return false;
	case GIT_CONFIG_SECTION:
		return strip_section(config, out);
	case GIT_CONFIG_ENTRY:
		return strip_entry(config, out);
	default:
		return is_secret_remark(config->text);
	}
}

bool git_strip_config(struct bytes text, struct buf *out)
{
	auto_git_config struct git_config config = { .rest = text };
	bool is_changed = false;

	while (git_config_next(&config)) {
		if (strip_item(&config, out))
			is_changed = true;
		else
			buf_add(out, config.text.data, config.text.len);
	}
	return is_changed;
}
