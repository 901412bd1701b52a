#include "container/hide/glob.h"

#include <fnmatch.h>
#include <limits.h>

#include "base/text.h"

#define SPECIALS "*?[\\"

size_t glob_literal_len(const char *glob)
{
	return strcspn(glob, SPECIALS);
}

bool glob_starts_at_any_depth(const char *glob)
{
	return glob[0] == '*' && glob[1] == '*';
}

static void add_rest(struct glob_rests *rests, const char *rest)
{
	for (size_t i = 0; i < rests->len; i++)
		if (rests->items[i] == rest)
			return;
	rests->items = xreallocarray(rests->items, rests->len + 1, sizeof(*rests->items));
	rests->items[rests->len++] = rest;
}

static bool matches(const char *glob, size_t len, const char *name)
{
	char pattern[2 * PATH_MAX];

	/* A walk asks this of every name, and most differ in their first or last character. */
	if (len >= sizeof(pattern) || (*glob != *name && !strchr(SPECIALS, *glob)))
		return false;
	if (len > 0 && *name && glob[len - 1] != name[strlen(name) - 1] &&
	    !strchr("*?]", glob[len - 1]))
		return false;
	memcpy(pattern, glob, len);
	pattern[len] = '\0';
	return fnmatch(pattern, name, 0) == 0;
}

static bool step(const char *rest, const char *name, struct glob_rests *below)
{
	for (; text_after(rest, "**/"); rest += strlen("**/"))
		if (below)
			add_rest(below, rest);

	size_t len = strcspn(rest, "/");
	const char *next = rest + len + strspn(rest + len, "/");

	/* A ** within a component may take the end of this name, and go on below it. */
	for (size_t i = 0; below && i < len; i += 1 + (rest[i] == '\\'))
		if (glob_starts_at_any_depth(rest + i) && matches(rest, i + 1, name))
			add_rest(below, rest + i);
	if (!matches(rest, len, name))
		return false;
	if (below && *next)
		add_rest(below, next);
	return !*next;
}

bool glob_rests_step(const struct glob_rests *rests, const char *name, struct glob_rests *below)
{
	bool is_match = false;

	for (size_t i = 0; i < rests->len; i++)
		is_match |= step(rests->items[i], name, below);
	return is_match;
}

/* For one glob at a time, since add_rest() compares a rest with all the others. */
static bool follow(const char *glob, const char *path, struct glob_rests *rests)
{
	bool covers = !glob[strspn(glob, "/")];

	if (!covers)
		add_rest(rests, glob + strspn(glob, "/"));
	for (size_t len; rests->len > 0 && *(path += strspn(path, "/")); path += len) {
		auto_free char *name = xstrndup(path, len = strcspn(path, "/"));
		struct glob_rests below = { 0 };

		covers |= glob_rests_step(rests, name, &below);
		glob_rests_free(rests);
		*rests = below;
	}
	return covers;
}

bool glob_rests_at(const struct strv *globs, const char *path, struct glob_rests *rests)
{
	bool covers = false;

	for (size_t i = 0; i < globs->len; i++) {
		auto_glob_rests struct glob_rests own = { 0 };

		covers |= follow(globs->items[i], path, &own);
		for (size_t j = 0; rests && j < own.len; j++)
			add_rest(rests, own.items[j]);
	}
	return covers;
}

void glob_rests_free(struct glob_rests *rests)
{
	free(rests->items);
	*rests = (struct glob_rests){ 0 };
}

void hide_add(struct strv *globs, const char *path, const char *glob)
{
	struct buf text = { 0 };

	for (; *path; path++) {
		if (strchr(SPECIALS, *path))
			buf_add_char(&text, '\\');
		buf_add_char(&text, *path);
	}
	buf_add_str(&text, glob);
	strv_push(globs, buf_take(&text));
}

static bool has_wildcard(const char *glob)
{
	while (*(glob += glob_literal_len(glob)) == '\\' && glob[1])
		glob += 2;
	return *glob != '\0';
}

void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative)
{
	for (size_t i = 0; i < relative->len; i++) {
		const char *pattern = relative->items[i];
		bool at_any_depth = !strchr(pattern, '/') && has_wildcard(pattern);
		auto_free char *glob = xasprintf("%s/%s", at_any_depth ? "/**" : "", pattern);

		hide_add(globs, path, glob);
	}
}

void hide_list_below(const struct strv *globs, const char *path, struct strv *relative)
{
	auto_glob_rests struct glob_rests rests = { 0 };

	glob_rests_at(globs, path, &rests);
	for (size_t i = 0; i < rests.len; i++)
		strv_add(relative, rests.items[i]);
}

bool hide_covers(const struct strv *globs, const char *path)
{
	return glob_rests_at(globs, path, NULL);
}
