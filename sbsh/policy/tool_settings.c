#include "policy/tool_settings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <jansson.h>

#include "base/text.h"
#include "git/credentials.h"

#define BLANKS " \t\r"
#define URL_ENDS ",|'\"\n" BLANKS
#define TOKEN_BYTES_MIN 16
#define TOKEN_CHANGES_MIN 6
#define NPM_KEYS "/registry /@*:registry"
#define PIP_KEYS "*/index[-_]url */extra[-_]index[-_]url */trusted[-_]host"
#define UV_KEYS \
	"/index-url /extra-index-url pip/index-url pip/extra-index-url index/url index/name " \
	"index/default index/explicit"
#define CARGO_KEYS \
	"source.*/replace-with source.*/registry registries.*/index registries.*/protocol " \
	"registry/default"
#define CLAUDE_LOOK_KEYS \
	"/theme /editorMode /verbose /autoCompactEnabled /preferredNotifChannel /showTurnDuration"
#define CLAUDE_KEYS \
	CLAUDE_LOOK_KEYS \
	" /model /effortLevel /alwaysThinkingEnabled /outputStyle /language /cleanupPeriodDays " \
	"/includeCoAuthoredBy /includeGitInstructions /respectGitignore /spinnerTipsEnabled " \
	"/autoMemoryEnabled /disableAllHooks /skipDangerousModePermissionPrompt " \
	"attribution/commit attribution/pr permissions/allow permissions/ask permissions/deny " \
	"permissions/defaultMode permissions/disableBypassPermissionsMode"
#define CODEX_KEYS \
	"/model /review_model /model_reasoning_effort /model_reasoning_summary /model_verbosity " \
	"/plan_mode_reasoning_effort /service_tier /personality /approval_policy /web_search " \
	"/developer_instructions /hide_agent_reasoning /file_opener /project_doc_max_bytes " \
	"/project_doc_fallback_filenames tui/theme tui/animations tui/notifications " \
	"tui/status_line tui/alternate_screen history/persistence"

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
	{ ".claude.json", SETTINGS_JSON, CLAUDE_LOOK_KEYS, "", "" },
	{ ".claude/settings.json", SETTINGS_JSON, CLAUDE_KEYS, "", "" },
	{ ".claude/CLAUDE.md", SETTINGS_PROSE, "", "", "" },
	{ ".claude/keybindings.json", SETTINGS_JSON, "/bindings", "", "" },
	{ ".codex/config.toml", SETTINGS_CODEX, CODEX_KEYS, "", "" },
	{ ".codex/AGENTS.md", SETTINGS_PROSE, "", "", "" },
	{ ".codex/AGENTS.override.md", SETTINGS_PROSE, "", "", "" },
};

const struct tool_settings *tool_settings_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(table); i++)
		if (streq(table[i].name, name))
			return &table[i];
	return NULL;
}

static int class_of(char letter)
{
	unsigned char byte = (unsigned char)letter;

	return (islower(byte) ? 1 : 0) | (isupper(byte) ? 2 : 0) | (isdigit(byte) ? 4 : 0);
}

/* A name changes between small letters, capitals and digits far less often than random text. */
static bool is_random(const char *text, size_t len)
{
	size_t changes = 0;
	int previous = 0;

	for (size_t i = 0; i < len; i++) {
		int class = class_of(text[i]) ?: previous;

		changes += previous && class != previous;
		previous = class;
	}
	return len >= TOKEN_BYTES_MIN && changes >= TOKEN_CHANGES_MIN;
}

/* How much of a path, from a slash on, is a token. Conda's follow /t/, whatever they look like. */
static size_t token_len(const char *path)
{
	const char *marked = text_after(path, "/t/");
	const char *name = marked ?: path + 1;
	size_t len = strcspn(name, "/?" URL_ENDS);

	return marked || is_random(name, len) ? (size_t)(name - path) + len : 0;
}

/* Takes a URL from its host on, and returns its end. An index has no other use for a query. */
static const char *strip_tokens(const char *at, struct buf *out)
{
	while (!strchr("?" URL_ENDS, *at)) {
		size_t len = *at == '/' ? token_len(at) : 0;

		if (len == 0)
			buf_add_char(out, *at);
		at += len ?: 1;
	}
	return at + strcspn(at, URL_ENDS);
}

void tool_settings_strip_logins(const char *text, struct buf *out)
{
	auto_buf struct buf stripped = { 0 };

	git_strip_urls((struct bytes){ text, strlen(text) }, &stripped);
	text = buf_str(&stripped);
	for (const char *host; (host = strstr(text, "://"));) {
		host += strlen("://");
		buf_add(out, text, (size_t)(host - text));
		text = strip_tokens(host, out);
	}
	buf_add_str(out, text);
}

static void strip_go_proxies(const char *list, struct buf *out)
{
	while (*list) {
		size_t len = strcspn(list, URL_ENDS);
		const char *scheme = memmem(list, len, "://", strlen("://")) ? "" : "https://";
		auto_free char *url = xasprintf("%s%.*s", scheme, (int)len, list);
		auto_buf struct buf stripped = { 0 };

		tool_settings_strip_logins(url, &stripped);
		buf_add_str(out, text_after(buf_str(&stripped), scheme) ?: "");
		list += len;
		if (*list)
			buf_add_char(out, *list++);
	}
}

void tool_settings_strip_variable(const char *name, const char *value, struct buf *out)
{
	if (streq(name, "GOPROXY"))
		strip_go_proxies(value, out);
	else
		tool_settings_strip_logins(value, out);
}

struct filter {
	const struct tool_settings *settings;
	struct buf *out;
	struct buf section;
	struct buf header; /* The section's line, until a key of the section is kept. */
	bool is_kept;      /* The last key, whose value may go on. */
	bool is_in_array;
	const char *open_quotes; /* Those of a string of TOML's that goes on in the next line. */
	size_t indent;
};

/* The length of the quoted string at the start of text, or 0 if none ends in this line. */
static size_t quoted_len(const char *text)
{
	size_t len = 1;

	if (text[0] != '"' && text[0] != '\'')
		return 0;
	while (text[len] && text[len] != text[0])
		len += text[0] == '"' && text[len] == '\\' && text[len + 1] ? 2 : 1;
	return text[len] ? len + 1 : 0;
}

/* Cuts off the comment, and the blanks at the end. */
static void trim(char *line)
{
	size_t len = 0;

	while (line[len] &&
	       !(strchr("#;", line[len]) && (len == 0 || strchr(BLANKS, line[len - 1]))))
		len += quoted_len(line + len) ?: 1;
	while (len > 0 && strchr(BLANKS, line[len - 1]))
		len--;
	line[len] = '\0';
}

static bool is_named(const char *keys, const char *section, const char *key, size_t len)
{
	auto_free char *full = xasprintf("%s/%.*s", section, (int)len, key);
	auto_free char *globs = xstrdup(keys);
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

/* Such a table is left out, since it may have keys of any name. ${NAME} may stand for a login. */
static bool has_inline_table(const char *text)
{
	for (const char *at = text; *at; at += quoted_len(at) ?: 1)
		if (*at == '{')
			return true;
	return strstr(text, "${");
}

static void take_key(struct filter *filter, const char *line)
{
	size_t len = strcspn(line, "=" BLANKS);
	const char *value = line + len + strspn(line + len, "=" BLANKS);

	len -= len > 0 && line[len - 1] == ':';
	filter->is_kept = is_named(filter->settings->keys, buf_str(&filter->section), line, len) &&
	                  !has_inline_table(value);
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

/* A link in an agent's instructions needs its query, and the commit or document that it names. */
static void keep_line(struct filter *filter, const char *line)
{
	const char *proxies = text_after(line + strspn(line, BLANKS), "GOPROXY");

	if (filter->settings->format == SETTINGS_CODEX) {
		git_strip_urls((struct bytes){ line, strlen(line) }, filter->out);
	} else if (proxies) {
		proxies += strspn(proxies, "=" BLANKS);
		buf_add(filter->out, line, (size_t)(proxies - line));
		strip_go_proxies(proxies, filter->out);
	} else {
		tool_settings_strip_logins(line, filter->out);
	}
	buf_add_char(filter->out, '\n');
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
	if (filter->is_kept && !has_inline_table(line))
		keep_line(filter, line);
}

/* The three quotes with which this line's value begins, or NULL. */
static const char *long_string_quotes(const char *line)
{
	const char *value = line + strcspn(line, "=#;");

	if (*value++ != '=')
		return NULL;
	value += strspn(value, BLANKS);
	if (text_after(value, "\"\"\""))
		return "\"\"\"";
	return text_after(value, "'''") ? "'''" : NULL;
}

/* What looks like a key or a comment within such a string is neither. */
static void take_long_string(struct filter *filter, char *line, char *content)
{
	char *end = content;

	while (*end && !text_after(end, filter->open_quotes))
		end += filter->open_quotes[0] == '"' && end[0] == '\\' && end[1] ? 2 : 1;
	if (*end) {
		end[strspn(end, filter->open_quotes)] = '\0';
		filter->open_quotes = NULL;
	}
	if (filter->is_kept)
		keep_line(filter, line);
}

static void begin_long_string(struct filter *filter, char *line)
{
	auto_free char *key = xstrndup(line, strcspn(line, "="));

	filter->open_quotes = long_string_quotes(line);
	take_key(filter, key + strspn(key, BLANKS));
	take_long_string(filter, line,
	                 strstr(line + strlen(key), filter->open_quotes) + strlen("'''"));
}

static void filter_keys(const struct tool_settings *settings, const char *text, struct buf *out)
{
	struct filter filter = { .settings = settings, .out = out };
	auto_free char *copy = xstrdup(text);
	char *rest = copy;

	for (char *line; (line = strsep(&rest, "\n"));) {
		if (filter.open_quotes) {
			take_long_string(&filter, line, line);
		} else if (long_string_quotes(line)) {
			begin_long_string(&filter, line);
		} else {
			trim(line);
			if (line[0])
				take_line(&filter, line);
		}
	}
	buf_free(&filter.section);
	buf_free(&filter.header);
}

/* An object is never taken whole, since it may have keys of any name. */
static json_t *named_members(const char *keys, const char *section, json_t *object)
{
	json_t *named = json_object();
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		json_auto_t *inner = section[0] || !key[0] ? NULL : named_members(keys, key, value);

		if (json_object_size(inner) > 0)
			json_object_set(named, key, inner);
		else if (!json_is_object(value) && is_named(keys, section, key, strlen(key)))
			json_object_set(named, key, value);
	}
	return named;
}

static void filter_json(const char *keys, const char *text, struct buf *out)
{
	json_auto_t *all = json_loads(text, 0, NULL);
	json_auto_t *named = named_members(keys, "", all);
	auto_free char *shown = json_dumps(named, 0);

	if (!shown)
		out_of_memory();
	buf_add_str(out, shown);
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
	if (settings->format == SETTINGS_KEYS || settings->format == SETTINGS_CODEX)
		filter_keys(settings, text, out);
	else if (settings->format == SETTINGS_JSON)
		filter_json(settings->keys, text, out);
	else if (settings->format == SETTINGS_PROSE)
		buf_add_str(out, text);
	else if (settings->format == SETTINGS_MAVEN)
		filter_maven(text, out);
	else if (settings->format == SETTINGS_PLAIN)
		tool_settings_strip_logins(text, out);
}
