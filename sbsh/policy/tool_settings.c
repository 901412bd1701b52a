#include "policy/tool_settings.h"

#include <fnmatch.h>

#include "base/text.h"
#include "git/credentials.h"

#define BLANKS " \t\r"
#define NPM_KEYS "/registry /@*:registry"
#define PIP_KEYS "*/index[-_]url */extra[-_]index[-_]url */trusted[-_]host"
#define UV_KEYS \
	"/index-url /extra-index-url pip/index-url pip/extra-index-url index/url index/name " \
	"index/default index/explicit"
#define CARGO_KEYS \
	"source.*/replace-with source.*/registry registries.*/index registries.*/protocol " \
	"registry/default"

static const struct tool_settings table[] = {
	{ "/etc/gitconfig", SETTINGS_GIT, "", "", "" },
	{ ".config/git/config", SETTINGS_GIT, "", "", "" },
	{ ".gitconfig", SETTINGS_GIT, "", "", "" },
	{ ".config/git/ignore", SETTINGS_GIT_IGNORE, "", "", "" },
	{ "/etc/npmrc", SETTINGS_KEYS, NPM_KEYS, "", "" },
	{ ".npmrc", SETTINGS_KEYS, NPM_KEYS, "npm_config_registry NPM_CONFIG_REGISTRY",
	  "npm_config_fetch_retries=0" },
	{ ".yarnrc.yml", SETTINGS_KEYS, "/npmRegistryServer", "", "" },
	{ ".bunfig.toml", SETTINGS_KEYS, "install/registry", "", "" },
	{ "/etc/pip.conf", SETTINGS_KEYS, PIP_KEYS, "", "" },
	{ ".pip/pip.conf", SETTINGS_KEYS, PIP_KEYS, "", "" },
	{ ".config/pip/pip.conf", SETTINGS_KEYS, PIP_KEYS,
	  "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST",
	  "PIP_RETRIES=1" }, /* With none, pip does not tell why it failed. */
	{ ".config/uv/uv.toml", SETTINGS_KEYS, UV_KEYS,
	  "UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL", "UV_HTTP_RETRIES=0" },
	{ ".cargo/config", SETTINGS_KEYS, CARGO_KEYS, "", "" },
	{ ".cargo/config.toml", SETTINGS_KEYS, CARGO_KEYS, "", "CARGO_NET_RETRY=0" },
	{ ".config/go/env", SETTINGS_KEYS, "/GOPROXY /GOPRIVATE /GONOPROXY /GOSUMDB /GONOSUMDB",
	  "GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB", "" },
	{ ".condarc", SETTINGS_KEYS, "/channels /default_channels /channel_alias", "", "" },
	{ ".m2/settings.xml", SETTINGS_MAVEN, "", "", "" },
	{ ".config/mise/config.toml", SETTINGS_KEYS, "tools/*", "", "" },
	{ ".tool-versions", SETTINGS_PLAIN, "", "", "" },
};

const struct tool_settings *tool_settings_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(table); i++)
		if (streq(table[i].name, name))
			return &table[i];
	return NULL;
}

/* Conda has its tokens in the path, as /t/TOKEN. */
void tool_settings_strip_logins(const char *text, struct buf *out)
{
	auto_buf struct buf stripped = { 0 };

	git_strip_urls((struct bytes){ text, strlen(text) }, &stripped);
	text = buf_str(&stripped);
	for (const char *token; (token = strstr(text, "/t/"));) {
		buf_add(out, text, (size_t)(token - text));
		text = token + strlen("/t/");
		text += strcspn(text, "/,'\"\n" BLANKS);
	}
	buf_add_str(out, text);
}

struct filter {
	const char *keys;
	struct buf *out;
	struct buf section;
	struct buf header; /* The section's line, until a key of the section is kept. */
	bool is_kept;      /* The last key, whose value may go on. */
	bool is_in_array;
	size_t indent;
};

/* Cuts off the comment, and the blanks at the end. */
static void trim(char *line)
{
	size_t len = 0;

	while (line[len] &&
	       !(strchr("#;", line[len]) && (len == 0 || strchr(BLANKS, line[len - 1]))))
		len++;
	while (len > 0 && strchr(BLANKS, line[len - 1]))
		len--;
	line[len] = '\0';
}

static bool is_named(const struct filter *filter, const char *key, size_t len)
{
	auto_free char *full = xasprintf("%s/%.*s", buf_str(&filter->section), (int)len, key);
	auto_free char *globs = xstrdup(filter->keys);
	char *rest = globs;

	for (const char *glob; (glob = strsep(&rest, " "));)
		if (fnmatch(glob, full, 0) == 0)
			return true;
	return false;
}

static void take_header(struct filter *filter, const char *line)
{
	const char *name = line + strspn(line, "[");

	buf_resize(&filter->section, 0);
	buf_add(&filter->section, name, strcspn(name, "]"));
	buf_resize(&filter->header, 0);
	buf_printf(&filter->header, "%s\n", line);
	filter->is_kept = false;
}

/* An inline table is left out, since it may have keys of any name. */
static void take_key(struct filter *filter, const char *line)
{
	size_t len = strcspn(line, "=" BLANKS);
	const char *value = line + len + strspn(line + len, "=" BLANKS);

	len -= len > 0 && line[len - 1] == ':';
	filter->is_kept = is_named(filter, line, len) && !strchr(value, '{');
	filter->is_in_array = value[0] == '[' && value[strlen(value) - 1] != ']';
	if (filter->is_kept) {
		buf_add_str(filter->out, buf_str(&filter->header));
		buf_resize(&filter->header, 0);
	}
}

static bool is_url_or_host(const char *text)
{
	return text_after(text, "http://") || text_after(text, "https://") ||
	       !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-:")];
}

static void take_line(struct filter *filter, const char *line)
{
	size_t indent = strspn(line, BLANKS);
	const char *text = line + indent;
	/* pip takes further URLs and hosts on indented lines, and YAML after dashes. */
	bool goes_on = (indent > filter->indent && is_url_or_host(text)) || text_after(text, "- ");

	if (filter->is_in_array) {
		filter->is_in_array = text[strlen(text) - 1] != ']';
	} else if (text[0] == '[') {
		take_header(filter, text);
	} else if (!goes_on) {
		take_key(filter, text);
		filter->indent = indent;
		/* YAML has no sections, and nests by indenting. */
		filter->is_kept &= indent == 0 || strchr(text, '=');
	}
	if (filter->is_kept && !strchr(line, '{')) {
		tool_settings_strip_logins(line, filter->out);
		buf_add_char(filter->out, '\n');
	}
}

static void filter_keys(const char *keys, const char *text, struct buf *out)
{
	struct filter filter = { .keys = keys, .out = out };
	auto_free char *copy = xstrdup(text);
	char *rest = copy;

	for (char *line; (line = strsep(&rest, "\n"));) {
		trim(line);
		if (line[0])
			take_line(&filter, line);
	}
	buf_free(&filter.section);
	buf_free(&filter.header);
}

static char *without_xml_comments(const char *text)
{
	struct buf out = { 0 };

	for (const char *start; (start = strstr(text, "<!--"));) {
		const char *end = strstr(start + strlen("<!--"), "-->");

		buf_add(&out, text, (size_t)(start - text));
		text = end ? end + strlen("-->") : "";
	}
	buf_add_str(&out, text);
	return buf_take(&out);
}

static void add_element(const char *parent, const char *name, struct buf *out)
{
	auto_free char *tag = xasprintf("<%s>", name);
	const char *start = strstr(parent, tag);
	auto_free char *value =
		start ? xstrndup(start + strlen(tag), strcspn(start + strlen(tag), "<")) : NULL;

	if (!value)
		return;
	buf_add_str(out, tag);
	tool_settings_strip_logins(value, out);
	buf_printf(out, "</%s>", name);
}

static void filter_maven(const char *text, struct buf *out)
{
	auto_free char *xml = without_xml_comments(text);
	auto_buf struct buf mirrors = { 0 };
	char *start;
	char *end;

	for (char *at = xml; (start = strstr(at, "<mirror>")) && (end = strstr(start, "</mirror>"));
	     at = end + 1) {
		*end = '\0';
		buf_add_str(&mirrors, "<mirror>");
		add_element(start, "id", &mirrors);
		add_element(start, "mirrorOf", &mirrors);
		add_element(start, "url", &mirrors);
		buf_add_str(&mirrors, "</mirror>\n");
	}
	if (mirrors.len > 0)
		buf_printf(out, "<settings><mirrors>\n%s</mirrors></settings>\n", mirrors.data);
}

void tool_settings_filter(const struct tool_settings *settings, const char *text, struct buf *out)
{
	if (settings->format == SETTINGS_KEYS)
		filter_keys(settings->keys, text, out);
	else if (settings->format == SETTINGS_MAVEN)
		filter_maven(text, out);
	else if (settings->format == SETTINGS_PLAIN)
		tool_settings_strip_logins(text, out);
}
