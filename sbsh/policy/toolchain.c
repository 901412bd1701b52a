#include "policy/toolchain.h"

#include <sys/stat.h>

#include "base/glob.h"
#include "base/text.h"
#include "policy/caller_paths.h"
#include "policy/tool_settings.h"

#define MATCHES_MAX 16
#define NODE_MODULES "/node_modules"
/* An agent's instructions are the person's own files, so they are searched as a project is. */
#define HAND_WRITTEN "agents commands output-styles prompts rules skills"

/* What a toolchain whose path ends like this needs set. Its own path is the value for NULL. */
static const struct {
	const char *ending;
	const char *name;
	const char *value;
} variables[] = {
	{ "/pkg/mod", "GOMODCACHE", NULL },
	{ "/java/current", "JAVA_HOME", NULL },
	{ "/share/pnpm", "PNPM_HOME", NULL },
	/* No hard link leads from one mount to another. */
	{ "/.cache/uv", "UV_LINK_MODE", "copy" },
	/* The list of projects that the person trusts stays outside. */
	{ "/share/mise", "MISE_TRUSTED_CONFIG_PATHS", "/" },
};

bool toolchain_is_variable(const char *item)
{
	return item[0] == '$' && item[1] &&
	       !item[1 + strspn(item + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")];
}

static bool ends_with(const char *text, const char *ending)
{
	return strlen(text) > strlen(ending) && streq(text + strlen(text) - strlen(ending), ending);
}

/* What the policy's `env` says of the variable stays. */
static void set_default(struct profile *profile, const char *name, const char *value)
{
	for (size_t i = 0; i < profile->env.len; i++) {
		const char *rest = text_after(profile->env.items[i], name);

		if (rest && (*rest == '=' || *rest == '\0'))
			return;
	}
	strv_push(&profile->env, xasprintf("%s=%s", name, value));
}

static bool is_dir(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static int compare_newest_first(const void *a, const void *b)
{
	return strverscmp(*(char *const *)b, *(char *const *)a);
}

/* Where a toolchain has its programs, as a part of a PATH, or NULL. */
static char *programs_of(const char *dir)
{
	static const char *const subdirectories[] = { "shims", "bin" };
	auto_buf struct buf list = { 0 };

	if (text_lists("bin pnpm", path_name(dir)))
		buf_printf(&list, ":%s", dir);
	for (size_t i = 0; i < ARRAY_LEN(subdirectories); i++) {
		auto_free char *path = xasprintf("%s/%s", dir, subdirectories[i]);

		if (is_dir(path))
			buf_printf(&list, ":%s", path);
	}
	return list.len > 0 && !strchr(dir, ':') ? xstrdup(list.data + 1) : NULL;
}

/* For agent-sandbox this tells what the user has chosen. SIZE_MAX if it is not there. */
static size_t rank_on_own_path(const char *dirs)
{
	auto_free char *list = xasprintf(":%s:", getenv("PATH") ?: "");
	auto_free char *item = xasprintf(":%.*s:", (int)strcspn(dirs, ":"), dirs);
	const char *found = strstr(list, item);

	return found ? (size_t)(found - list) : SIZE_MAX;
}

/*
 * Mounts a program without the rest of its directory; an npm program also gets the packages around
 * it. Returns its directory, or NULL if the path is no program.
 */
static char *add_program(struct profile *profile, const char *path)
{
	auto_free char *file = realpath(path, NULL);
	struct stat st;

	if (!file || stat(file, &st) < 0 || !S_ISREG(st.st_mode) || !(st.st_mode & 0111) ||
	    strchr(path, ':'))
		return NULL;

	const char *modules = strstr(file, NODE_MODULES "/");

	if (modules)
		strv_push(&profile->programs,
		          xstrndup(file, (size_t)(modules - file) + strlen(NODE_MODULES)));
	strv_add(&profile->programs, path);
	return xstrndup(path, (size_t)(path_name(path) - path - 1));
}

static char *add_dir(struct profile *profile, const char *dir)
{
	if (!strv_contains(&profile->mounts, dir) && !text_lists(HAND_WRITTEN, path_name(dir)))
		strv_add(&profile->toolchain_dirs, dir);
	strv_add(&profile->mounts, dir);
	for (size_t i = 0; i < ARRAY_LEN(variables); i++)
		if (ends_with(dir, variables[i].ending))
			set_default(profile, variables[i].name, variables[i].value ?: dir);
	return programs_of(dir);
}

/* Those that the caller has on the PATH come first, in that order. The others keep theirs. */
static void add_to_path(struct strv *path, const char *dirs)
{
	size_t at = path->len;

	if (!dirs || strv_contains(path, dirs))
		return;
	strv_add(path, dirs);
	for (; at > 0 && rank_on_own_path(dirs) < rank_on_own_path(path->items[at - 1]); at--) {
		char *earlier = path->items[at - 1];

		path->items[at - 1] = path->items[at];
		path->items[at] = earlier;
	}
}

/* An item of `toolchains`. The glob differs from the policy's where a variable has moved it. */
struct item {
	const char *in_home; /* As the policy has it, or NULL for a place outside the home. */
	char *glob;
};

static struct item locate(const struct profile *profile, const char *text)
{
	const char *in_home = streq(profile->home, "/") ? NULL : path_below(text, profile->home);

	return (struct item){ in_home, in_home ? caller_locate(profile, in_home) : xstrdup(text) };
}

/* Tools look under HOME, which is another directory inside. A link leads them from there. */
static void link_from_home(struct profile *profile, const struct item *item, const char *match)
{
	size_t literal = strcspn(item->in_home, "*?[");
	const char *matched = match + strlen(item->glob) - strlen(item->in_home + literal);

	if (matched > match + strlen(match))
		return;
	strv_push(&profile->home_items, xasprintf("%.*s%s", (int)literal, item->in_home, matched));
	strv_add(&profile->home_items, match);
}

/* Returns what programs_of() does. What sudo has left in a home may be closed to the account. */
static char *add_match(struct profile *profile, const struct item *item, const char *path)
{
	if (item->in_home && !account_reaches(profile, path))
		return NULL;
	if (!is_dir(path))
		return add_program(profile, path);
	if (item->in_home && item->in_home[0])
		link_from_home(profile, item, path);
	return add_dir(profile, path);
}

/*
 * Mounts every match, since a virtual environment may name any. They are versions of one tool, of
 * which one goes on the PATH, unless each is a link named `current`.
 */
static void add_matches(struct profile *profile, const struct item *item, struct strv *path)
{
	auto_free char *chosen = NULL;
	auto_strv struct strv found = { 0 };

	glob_add(item->glob, GLOB_NOSORT, &found);
	if (found.len > 0)
		qsort(found.items, found.len, sizeof(char *), compare_newest_first);
	for (size_t i = 0; i < found.len && i < MATCHES_MAX; i++) {
		auto_free char *bin = add_match(profile, item, found.items[i]);

		if (ends_with(item->glob, "/current")) {
			add_to_path(path, bin);
		} else if (bin && (!chosen || rank_on_own_path(bin) < rank_on_own_path(chosen))) {
			free(chosen);
			chosen = take_ptr(&bin);
		}
	}
	add_to_path(path, chosen);
}

static void add_environment(struct profile *profile, const char *variable, struct strv *path)
{
	auto_free char *dir = caller_environment(profile, variable);
	auto_free char *python = dir ? caller_base_python(dir) : NULL;
	auto_free char *bin = dir ? add_dir(profile, dir) : NULL;

	if (python)
		free(add_dir(profile, python));
	if (dir)
		set_default(profile, variable, dir);
	add_to_path(path, bin);
}

static void pass_variables(struct profile *profile, const struct tool_settings *settings)
{
	auto_free char *names = xstrdup(settings->variables);
	auto_free char *offline = xstrdup(settings->offline);
	char *value = strchr(offline, '=');
	char *rest = names;

	for (const char *name; (name = strsep(&rest, " "));) {
		const char *text = caller_variable(profile, name);
		auto_buf struct buf shown = { 0 };

		if (!text)
			continue;
		tool_settings_strip_variable(name, text, &shown);
		set_default(profile, name, buf_str(&shown));
	}
	if (value && !net_rules_allow_any(&profile->network.rules)) {
		*value++ = '\0';
		set_default(profile, offline, value);
	}
}

static const struct tool_settings *settings_of(const struct profile *profile, const char *text)
{
	return tool_settings_find(text)
	               ?: tool_settings_find(path_below(text, profile->home) ?: "");
}

/* The file need not exist. Whoever makes the container reads it, with the account's rights. */
static void add_settings(struct profile *profile, const char *text)
{
	const struct tool_settings *settings = settings_of(profile, text);

	if (!settings)
		return;
	strv_add(&profile->home_items, settings->name);
	strv_push(&profile->home_items, settings->name[0] == '/'
	                                        ? xstrdup(text)
	                                        : caller_locate(profile, settings->name));
	pass_variables(profile, settings);
}

static void add_toolchain(struct profile *profile, const char *text, struct strv *path)
{
	if (toolchain_is_variable(text)) {
		add_environment(profile, text + 1, path);
	} else if (!settings_of(profile, text)) {
		struct item item = locate(profile, text);

		add_matches(profile, &item, path);
		free(item.glob);
	}
}

char *toolchains_apply(struct profile *profile, const char *path)
{
	auto_strv struct strv dirs = { 0 };
	struct buf full = { 0 };

	for (size_t i = 0; i < profile->toolchains.len; i++)
		add_settings(profile, profile->toolchains.items[i]);
	for (size_t i = profile->toolchains.len; i-- > 0;)
		add_toolchain(profile, profile->toolchains.items[i], &dirs);
	strv_sort_unique(&profile->programs);
	for (size_t i = 0; i < dirs.len; i++)
		buf_printf(&full, "%s:", dirs.items[i]);
	buf_add_str(&full, path);
	return buf_take(&full);
}
