#include "supervisor/cache_logins.h"

#include <sys/stat.h>

#include "base/glob.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "container/image/settings_file.h"
#include "git/credentials.h"
#include "policy/caller_paths.h"
#include "policy/tool_settings.h"

#define NPM_SETTINGS "/etc/npmrc .npmrc"
#define PIP_SETTINGS "/etc/pip.conf .pip/pip.conf .config/pip/pip.conf"
#define CARGO_SETTINGS ".cargo/config .cargo/config.toml"

/* A token in a URL's path reaches more files than a login, since servers repeat it in links. */
enum url_secret {
	URL_CLEAN,
	URL_LOGIN,
	URL_TOKEN
};

static const struct {
	const char *cache; /* Relative to the home. */
	const char *settings;
	enum url_secret least; /* What the settings must hold for the glob to apply. */
	const char *glob;
} records[] = {
	{ ".npm/_cacache", NPM_SETTINGS, URL_LOGIN, "/index-v*" },
	{ ".npm/_cacache", NPM_SETTINGS, URL_TOKEN, "/content-v*" },
	{ ".cache/pnpm", NPM_SETTINGS, URL_TOKEN, "/*" },
	{ ".bun/install/cache", NPM_SETTINGS " .bunfig.toml", URL_TOKEN, "/*.npm" },
	{ ".bun/install/cache", "", URL_CLEAN, "/*.git" },
	{ ".cache/pip", PIP_SETTINGS, URL_TOKEN, "/http*" },
	{ ".cache/uv", ".config/uv/uv.toml", URL_TOKEN, "/*-v*" },
	{ ".m2/repository", ".m2/settings.xml", URL_LOGIN, "/**/*.lastUpdated" },
	{ ".m2/repository", ".m2/settings.xml", URL_LOGIN, "/**/resolver-status.properties" },
	{ ".cargo/registry", CARGO_SETTINGS, URL_TOKEN, "/index/*/config.json" },
	{ ".cargo/registry", CARGO_SETTINGS, URL_LOGIN, "/index/*/.git/FETCH_HEAD" },
};

static enum url_secret worse(enum url_secret a, enum url_secret b)
{
	return a > b ? a : b;
}

static enum url_secret secret_in_text(const char *text)
{
	auto_buf struct buf without_logins = { 0 };
	auto_buf struct buf without_tokens = { 0 };
	bool has_login = git_strip_urls((struct bytes){ text, strlen(text) }, &without_logins);

	tool_settings_strip_logins(text, &without_tokens);
	if (without_tokens.len < without_logins.len)
		return URL_TOKEN;
	return has_login ? URL_LOGIN : URL_CLEAN;
}

/* A file that cannot be read may hold anything. */
static enum url_secret secret_in_file(const char *path)
{
	auto_free char *text = settings_file_read(path, &(struct strv){ 0 });
	struct stat st;

	if (text)
		return secret_in_text(text);
	return stat(path, &st) == 0 && S_ISREG(st.st_mode) ? URL_TOKEN : URL_CLEAN;
}

static enum url_secret secret_in_variables(const struct profile *profile, const char *list)
{
	auto_free char *names = xstrdup(list);
	enum url_secret found = URL_CLEAN;
	char *rest = names;

	for (const char *name; (name = strsep(&rest, " "));)
		found = worse(found, secret_in_text(caller_variable(profile, name) ?: ""));
	return found;
}

static enum url_secret secret_in_settings(const struct profile *profile, const char *list)
{
	auto_free char *names = xstrdup(list);
	enum url_secret found = URL_CLEAN;
	char *rest = names;

	for (const char *name; (name = strsep(&rest, " ")) && name[0];) {
		auto_free char *path =
			name[0] == '/' ? xstrdup(name) : caller_locate(profile, name);
		const struct tool_settings *settings = tool_settings_find(name);

		found = worse(found, secret_in_file(path));
		if (settings)
			found = worse(found, secret_in_variables(profile, settings->variables));
	}
	return found;
}

static void withhold_in_cache(const struct profile *profile, const char *name, const char *path,
                              struct strv *globs)
{
	for (size_t i = 0; i < ARRAY_LEN(records); i++) {
		auto_free char *dir = streq(records[i].cache, name) ? xrealpath(path) : NULL;

		if (dir && secret_in_settings(profile, records[i].settings) >= records[i].least)
			hide_add(globs, dir, records[i].glob);
	}
}

/* Conda's history has each command line, and each package as CHANNEL::NAME-VERSION-BUILD. */
static enum url_secret secret_in_conda_history(const char *dir)
{
	auto_free char *path = xasprintf("%s/conda-meta/history", dir);
	auto_free char *text = settings_file_read(path, &(struct strv){ 0 });

	if (!text)
		return secret_in_file(path);
	/* A build's digest looks like a token, so end each URL before its package. */
	for (char *at = text; (at = strstr(at, "::"));)
		*at = ' ';
	return secret_in_text(text);
}

static void withhold_in_conda(const char *path, struct strv *globs)
{
	auto_free char *dir = xrealpath(path);

	if (!dir)
		return;

	enum url_secret secret = secret_in_conda_history(dir);

	hide_add(globs, dir, "/conda-meta/state"); /* The environment's saved variables. */
	if (secret >= URL_LOGIN)
		hide_add(globs, dir, "/conda-meta/history");
	if (secret >= URL_TOKEN) {
		hide_add(globs, dir, "/conda-meta/*.json");
		hide_add(globs, dir, "/pkgs");
	}
}

/* The base environment holds the others. */
static void withhold_in_conda_environments(const char *base, struct strv *globs)
{
	auto_strv struct strv pattern = { 0 };
	auto_strv struct strv found = { 0 };

	withhold_in_conda(base, globs);
	hide_add(&pattern, base, "/envs/*");
	glob_add(pattern.items[0], 0, &found);
	for (size_t i = 0; i < found.len; i++)
		withhold_in_conda(found.items[i], globs);
}

void cache_logins_withhold(const struct profile *profile, struct strv *globs)
{
	const struct strv *items = &profile->home_items;

	for (size_t i = 0; i + 1 < items->len; i += 2)
		withhold_in_cache(profile, items->items[i], items->items[i + 1], globs);
	for (size_t i = 0; i < profile->toolchain_dirs.len; i++)
		withhold_in_conda_environments(profile->toolchain_dirs.items[i], globs);
}
