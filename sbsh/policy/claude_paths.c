#include "policy/claude_paths.h"

#include "base/text.h"
#include "policy/file/value.h"

#define ALTERNATIVES_MAX 64

/* start needs no escapes. An empty glob is all that is there. */
static void add_pattern(struct strv *patterns, const char *start, const char *glob)
{
	struct buf pattern = { 0 };

	buf_add_str(&pattern, start);
	if (!*start && strchr("~%$", *glob ?: '.'))
		buf_add_char(&pattern, '\\');
	for (const char *at = glob; *at; at++) {
		if (*at == '\\' && at[1])
			buf_add_char(&pattern, *at++);
		else if (*at == ' ')
			buf_add_char(&pattern, '\\');
		buf_add_char(&pattern, *at);
	}
	if (!*glob)
		buf_add_str(&pattern, "**");
	strv_push(patterns, buf_take(&pattern));
}

static void add_within(struct strv *patterns, const char *dir, size_t len, const char *glob)
{
	auto_buf struct buf start = { 0 };

	buf_add_char(&start, '/');
	for (size_t i = 0; i < len; i++) {
		if (strchr("*?[\\ ", dir[i]))
			buf_add_char(&start, '\\');
		buf_add_char(&start, dir[i]);
	}
	buf_add_char(&start, '/');
	add_pattern(patterns, buf_str(&start), glob);
}

/*
 * Claude Code reads /PATH from the project, or from the settings' own directory, and its sandbox
 * reads it from the root, as many people mean it.
 */
static void add_rooted(struct strv *patterns, const char *glob, const char *file)
{
	auto_free char *first = xstrndup(glob, strcspn(glob, "/"));
	auto_free char *settings =
		streq(strrchr(file, '.') ?: "", ".json") ? xrealpath(file) : NULL;

	add_pattern(patterns, "", glob);
	if (!*glob || *glob == '*')
		return;
	/* These are a project's own: no command could run without the system's. */
	if (!text_lists("bin sbin lib lib64", first))
		add_pattern(patterns, "//", glob);
	if (!settings)
		return;

	size_t len = (size_t)(path_name(settings) - 1 - settings);

	add_within(patterns, settings, len, glob);
	settings[len] = '\0';
	if (streq(path_name(settings), ".claude"))
		add_within(patterns, settings, len - strlen("/.claude"), glob);
}

/* As in .gitignore, a name applies at any depth. So does NAME/ followed by ** in a deny. */
static bool is_one_name(const char *path)
{
	const char *rest = path + strcspn(path, "/");

	return *path && !streq(path, ".") && !text_after(path, "**") &&
	       (!*rest || streq(rest, "/") || streq(rest, "/**"));
}

/* What follows the last .. of a path, or NULL. */
static const char *after_parents(const char *path)
{
	const char *rest = NULL;

	for (const char *at = path; *at; at += strspn(at, "/")) {
		size_t len = strcspn(at, "/");

		at += len;
		if (len == 2 && text_after(at - len, ".."))
			rest = at + strspn(at, "/");
	}
	return rest;
}

static void add_readings(const char *path, const char *file, struct strv *patterns)
{
	static const char *const homes[] = { "~", "$HOME", "${HOME}" };
	const char *rest = after_parents(path);

	/* Where .. leads depends on the workspace, so the rest applies wherever it is. */
	if (rest)
		return add_pattern(patterns, "//**/", rest);
	for (size_t i = 0; i < ARRAY_LEN(homes); i++)
		if ((rest = text_after(path, homes[i])) && (!*rest || *rest == '/'))
			return add_pattern(patterns, "~/", rest + strspn(rest, "/"));
	if (text_after(path, "//"))
		add_pattern(patterns, "//", path + strspn(path, "/"));
	else if (*path == '/')
		add_rooted(patterns, path + 1, file);
	else if ((rest = text_after(path, "./")))
		add_pattern(patterns, "", rest + strspn(rest, "/"));
	else
		add_pattern(patterns, is_one_name(path) ? "**/" : "", streq(path, ".") ? "" : path);
}

/* Adds the paths that the first {a,b} in a path expands to. */
static void expand_braces(const char *path, struct strv *paths)
{
	const char *close = strchr(path, '}');
	const char *open = close ? memrchr(path, '{', (size_t)(close - path)) : NULL;

	if (!open || !memchr(open, ',', (size_t)(close - open)))
		return;
	for (const char *at = open; at < close;) {
		size_t len = strcspn(++at, ",}");

		strv_push(paths, xasprintf("%.*s%.*s%s", (int)(open - path), path, (int)len, at,
		                           close + 1));
		at += len;
	}
}

/*
 * Adds a pattern for each reading of the path within a rule such as Read(PATH). file is the
 * settings file that has the rule, or whatever else names its place.
 */
static int claude_path_patterns(const char *path, const char *file, struct strv *patterns,
                                struct error *err)
{
	auto_strv struct strv paths = { 0 };
	size_t len = strlen(path += strspn(path, BLANKS));

	while (len > 0 && strchr(BLANKS, path[len - 1]))
		len--;
	/* People copy the :* of a Bash rule. */
	if (len >= 2 && text_after(path + len - 2, ":*"))
		strv_push(&paths, xasprintf("%.*s*", (int)len - 2, path));
	else
		strv_push(&paths, xstrndup(path, len));
	for (size_t i = 0; i < paths.len; i++) {
		if (paths.len > ALTERNATIVES_MAX)
			return error_msg(
				err,
				"the braces of '%.80s' stand for more than %d paths; write "
				"several rules",
				path, ALTERNATIVES_MAX);
		add_readings(paths.items[i], file, patterns);
		expand_braces(paths.items[i], &paths);
	}
	return 0;
}

static bool names_tool(const char *rule, const char *tools)
{
	auto_free char *tool = xstrndup(rule, strcspn(rule, "("));

	return text_lists(tools, tool);
}

static bool is_edit_rule(const char *text)
{
	return streq(text, "Edit") || streq(text, "Write") ||
	       (strchr(text, '(') && names_tool(text, "Edit Write MultiEdit NotebookEdit"));
}

bool claude_is_file_rule(const char *text)
{
	return streq(text, "Read") || is_edit_rule(text) ||
	       (strchr(text, '(') &&
	        names_tool(text, "Read ReadOutside Grep Glob LS NotebookRead"));
}

/* The rule stays a deny, in a form that reads back as this pattern when the policy is printed. */
static int add_deny(struct policy *policy, struct section *section, struct setting hide,
                    bool is_edit, struct error *err)
{
	static const struct key edit = { "deny", KEY_HIDE,
		                         .offset = offsetof(struct profile, edit_denies) };
	static const struct key outside = { "deny", KEY_HIDE,
		                            .offset = offsetof(struct profile, outside_denies) };

	TRY_AT(err, hide.position, key_parse(&policy->arena, &hide, err));

	auto_free char *rule = xasprintf("%s%s%s)", is_edit ? "Edit(" : READ_OUTSIDE,
	                                 strchr("~/", *hide.text) ? "" : "./", hide.text);

	hide.key = is_edit ? &edit : &outside;
	hide.name = hide.key->name;
	hide.text = arena_strdup(&policy->arena, rule);
	section_append(policy, section, hide);
	return 0;
}

char *claude_edit_pattern(const char *rule)
{
	const char *start = text_after(rule, "Edit(./") ?: rule + strlen("Edit(");

	return xstrndup(start, strlen(start) - 1);
}

int claude_deny_files(struct policy *policy, struct section *section, struct setting rule,
                      struct error *err)
{
	bool is_edit = is_edit_rule(rule.text);
	const char *open = strchr(rule.text, '(');
	auto_strv struct strv patterns = { 0 };

	if (open && rule.text[strlen(rule.text) - 1] != ')')
		return fault_at(err, rule.position, "'%.80s' lacks its closing parenthesis; add it",
		                rule.text);

	auto_free char *path = open ? xstrndup(open + 1, strlen(open) - 2) : xstrdup("");

	if (!*path)
		strv_push(&policy->notes,
		          position_printf(rule.position, "%s is denied, which %s", rule.text,
		                          is_edit ? "leaves every file out of patches"
		                                  : "hides every file"));
	if (*path == '!')
		strv_push(&policy->notes,
		          position_printf(rule.position,
		                          "%s makes no exception: a deny always wins", rule.text));
	TRY_AT(err, rule.position, claude_path_patterns(path, rule.position.file, &patterns, err));
	for (size_t i = 0; i < patterns.len; i++) {
		struct setting hide = { .key = key_named("hide"),
			                .name = "hide",
			                .text = arena_strdup(&policy->arena, patterns.items[i]),
			                .position = rule.position };

		bool is_outside = text_after(rule.text, READ_OUTSIDE) &&
		                  (text_after(hide.text, "~/") || text_after(hide.text, "//"));

		TRY(is_edit || is_outside ? add_deny(policy, section, hide, is_edit, err)
		                          : section_add(policy, section, hide, err));
	}
	return 0;
}

static char *canonical(const char *path)
{
	return xrealpath(path) ?: xstrdup(path);
}

/* The directory that a pattern names as a whole, or NULL. */
static char *whole_dir(const char *pattern, const char *home)
{
	size_t len = strcspn(pattern, "*?[\\");
	auto_free char *dir =
		xasprintf("%s%.*s", *pattern == '~' ? home : "", (int)len - 1, pattern + 1);

	return !pattern[len] || streq(pattern + len - 1, "/**") ? xrealpath(dir) : NULL;
}

static bool reaches_only_workspace(const struct profile *profile, const char *dir,
                                   const char *workspace)
{
	for (size_t i = 0; i < profile->mounts.len; i++) {
		auto_free char *mount = canonical(profile->mounts.items[i]);

		if ((path_below(mount, dir) || path_below(dir, mount)) &&
		    !path_below(mount, workspace))
			return false;
	}
	return path_below(workspace, dir) && !streq(workspace, dir);
}

static void drop_toolchains(struct profile *profile, const char *dir, const char *workspace)
{
	struct strv left = { 0 };

	for (size_t i = 0; i < profile->toolchains.len; i++) {
		const char *glob = profile->toolchains.items[i];
		auto_free char *start = xstrndup(glob, strcspn(glob, "*?["));
		char *real;

		/* Resolve the longest prefix of the path that exists. */
		while (!(real = xrealpath(start)) && path_name(start) > start + 1)
			start[path_name(start) - start - 1] = '\0';
		if (!real || !path_below(real, dir) || path_below(real, workspace))
			strv_add(&left, glob);
		free(real);
	}
	strv_free(&profile->toolchains);
	profile->toolchains = left;
}

void claude_apply_outside_denies(struct profile *profile)
{
	for (size_t i = 0; i < profile->outside_denies.len; i++) {
		const char *start = profile->outside_denies.items[i] + strlen(READ_OUTSIDE);
		auto_free char *pattern = xstrndup(start, strlen(start) - 1);
		auto_free char *dir = whole_dir(pattern, profile->home);
		auto_free char *workspace = canonical(profile->workspace);

		if (dir && reaches_only_workspace(profile, dir, workspace))
			drop_toolchains(profile, dir, workspace);
		else
			strv_add(&profile->hide, pattern);
	}
}
