#include "container/image/git_identity.h"

#include <fnmatch.h>

#include "base/text.h"
#include "container/image/settings_file.h"
#include "git/config.h"

#define INCLUDE_DEPTH_MAX 3
#define INCLUDES_MAX 32

static const struct {
	const char *section;
	const char *key;
} named_keys[] = {
	{ "user", "name" },          { "user", "email" },     { "author", "name" },
	{ "author", "email" },       { "committer", "name" }, { "committer", "email" },
	{ "init", "defaultbranch" },
};

/* A relative path starts at the directory of the file that names it. */
static char *expand(const struct git_identity *identity, const char *path, const char *named_in)
{
	if (text_after(path, "~/"))
		return xasprintf("%s%s", identity->profile->home, path + 1);
	if (path[0] == '/')
		return xstrdup(path);
	return xasprintf("%.*s%s", (int)(path_name(named_in) - named_in), named_in,
	                 text_after(path, "./") ?: path);
}

/* Of includeIf's conditions, only that on the repository's directory can hold. */
static bool condition_holds(const struct git_identity *identity, const char *condition,
                            const char *named_in)
{
	const char *any_case = text_after(condition, "gitdir/i:");
	const char *pattern = any_case ?: text_after(condition, "gitdir:");

	if (!pattern || !pattern[0])
		return false;

	bool is_anchored =
		pattern[0] == '/' || text_after(pattern, "~/") || text_after(pattern, "./");
	auto_free char *start = is_anchored
	                                ? expand(identity, pattern, named_in)
	                                : xasprintf("*/%s", text_after(pattern, "**/") ?: pattern);
	auto_free char *glob = xasprintf("%s%s", start, start[strlen(start) - 1] == '/' ? "*" : "");
	auto_free char *git_dir = xasprintf("%s/.git", identity->profile->workspace);

	return fnmatch(glob, git_dir, any_case ? FNM_CASEFOLD : 0) == 0;
}

static void take_entry(struct git_identity *identity, const struct git_config *config,
                       const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(named_keys) && config->subsection.len == 0; i++) {
		if (!git_config_is(config, named_keys[i].section, named_keys[i].key))
			continue;
		buf_printf(&identity->settings, "[%s]\n", named_keys[i].section);
		git_config_add_entry(&identity->settings, named_keys[i].key,
		                     buf_str(&config->value));
		buf_add_char(&identity->settings, '\n');
	}
	if (git_config_is(config, "core", "excludesfile")) {
		free(identity->ignore_path);
		identity->ignore_path = expand(identity, buf_str(&config->value), path);
	}
}

static void read_file(struct git_identity *identity, const char *path, unsigned depth)
{
	auto_free char *text = settings_file_read(path, identity->hidden);
	auto_git_config struct git_config config = { .rest = { text ?: "", strlen(text ?: "") } };

	for (unsigned count = 0; git_config_next(&config);) {
		bool includes = git_config_is(&config, "include", "path") ||
		                (git_config_is(&config, "includeif", "path") &&
		                 condition_holds(identity, buf_str(&config.subsection), path));
		auto_free char *next =
			includes ? expand(identity, buf_str(&config.value), path) : NULL;

		if (next && depth < INCLUDE_DEPTH_MAX && count++ < INCLUDES_MAX)
			read_file(identity, next, depth + 1);
		take_entry(identity, &config, path);
	}
}

void git_identity_read(struct git_identity *identity, const char *path)
{
	read_file(identity, path, 0);
}

void git_identity_default_ignore(struct git_identity *identity, const char *path)
{
	if (!identity->ignore_path)
		identity->ignore_path = xstrdup(path);
}

void git_identity_finish(struct git_identity *identity)
{
	if (identity->ignore_path)
		identity->ignore_rules =
			settings_file_read(identity->ignore_path, identity->hidden);
	if (identity->further_rule) {
		auto_free char *own = identity->ignore_rules;

		identity->ignore_rules =
			xasprintf("%s\n%s\n", own ? own : "", identity->further_rule);
	}
	if (identity->ignore_rules)
		buf_add_str(&identity->settings,
		            "[core]\n\texcludesFile = " INSIDE_GIT_IGNORE "\n");
}

void git_identity_free(struct git_identity *identity)
{
	free(identity->ignore_path);
	buf_free(&identity->settings);
	free(identity->ignore_rules);
}
