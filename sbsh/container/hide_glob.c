#include "container/hide_glob.h"

#include <fnmatch.h>

#include "base/text.h"

#define WILDCARDS "*?[\\"

void hide_add(struct strv *globs, const char *path, const char *glob)
{
	struct buf text = { 0 };

	for (; *path; path++) {
		if (strchr(WILDCARDS, *path))
			buf_add_char(&text, '\\');
		buf_add_char(&text, *path);
	}
	buf_add_str(&text, glob);
	strv_push(globs, buf_take(&text));
}

void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative)
{
	for (size_t i = 0; i < relative->len; i++) {
		auto_free char *glob = xasprintf("/%s", relative->items[i]);

		hide_add(globs, path, glob);
	}
}

/* Copies the first component of *path and steps past it. */
static char *take_component(const char **path)
{
	const char *start = *path + strspn(*path, "/");
	size_t len = strcspn(start, "/");

	*path = start + len + strspn(start + len, "/");
	return xstrndup(start, len);
}

/* What is left of glob below path: "" if it covers path, NULL if it leads elsewhere. */
static const char *glob_below(const char *glob, const char *path)
{
	while (*glob && *path) {
		auto_free char *pattern = take_component(&glob);
		auto_free char *name = take_component(&path);

		if (fnmatch(pattern, name, 0) != 0)
			return NULL;
	}
	return glob;
}

void hide_list_below(const struct strv *globs, const char *path, struct strv *relative)
{
	for (size_t i = 0; i < globs->len; i++) {
		const char *rest = glob_below(globs->items[i], path);

		if (rest && *rest)
			strv_add(relative, rest);
	}
}

bool hide_covers(const struct strv *globs, const char *path)
{
	for (size_t i = 0; i < globs->len; i++) {
		const char *rest = glob_below(globs->items[i], path);

		if (rest && !*rest)
			return true;
	}
	return false;
}
