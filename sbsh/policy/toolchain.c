#include "policy/toolchain.h"

#include <sys/stat.h>

#include "base/glob.h"
#include "base/text.h"

#define MATCHES_MAX 16
#define GO_MODULES "/pkg/mod"
#define NODE_MODULES "/node_modules"

static bool is_dir(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

static int compare_newest_first(const void *a, const void *b)
{
	return strverscmp(*(char *const *)b, *(char *const *)a);
}

/* Where a toolchain has its programs, or NULL. */
static char *programs_of(const char *dir)
{
	auto_free char *bin =
		streq(path_name(dir), "bin") ? xstrdup(dir) : xasprintf("%s/bin", dir);

	return is_dir(bin) && !strchr(bin, ':') ? take_ptr(&bin) : NULL;
}

/* For agent-sandbox this is the version that the user has chosen. */
static bool is_on_own_path(const char *dir)
{
	auto_free char *list = xasprintf(":%s:", getenv("PATH") ?: "");
	auto_free char *item = xasprintf(":%s:", dir);

	return strstr(list, item);
}

/* Go would look for its modules under the container's HOME. */
static void point_go_at(struct profile *profile, const char *dir)
{
	size_t len = strlen(dir);

	if (len > strlen(GO_MODULES) && streq(dir + len - strlen(GO_MODULES), GO_MODULES))
		strv_push(&profile->env, xasprintf("GOMODCACHE=%s", dir));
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
	if (!strv_contains(&profile->mounts, dir))
		strv_add(&profile->toolchain_dirs, dir);
	strv_add(&profile->mounts, dir);
	point_go_at(profile, dir);
	return programs_of(dir);
}

/*
 * Mounts every match, since a virtual environment may name any. Returns the directory for the PATH.
 */
static char *add_matches(struct profile *profile, const char *pattern)
{
	char *chosen = NULL;
	auto_strv struct strv found = { 0 };

	glob_add(pattern, GLOB_NOSORT, &found);
	if (found.len > 0)
		qsort(found.items, found.len, sizeof(char *), compare_newest_first);
	for (size_t i = 0; i < found.len && i < MATCHES_MAX; i++) {
		const char *path = found.items[i];
		auto_free char *bin =
			is_dir(path) ? add_dir(profile, path) : add_program(profile, path);

		if (bin && (!chosen || is_on_own_path(bin))) {
			free(chosen);
			chosen = take_ptr(&bin);
		}
	}
	return chosen;
}

char *toolchains_apply(struct profile *profile, const char *path)
{
	struct buf full = { 0 };

	for (size_t i = profile->toolchains.len; i-- > 0;) {
		auto_free char *bin = add_matches(profile, profile->toolchains.items[i]);

		if (bin)
			buf_printf(&full, "%s:", bin);
	}
	strv_sort_unique(&profile->programs);
	buf_add_str(&full, path);
	return buf_take(&full);
}
