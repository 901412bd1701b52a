#include "container/image/package_digests.h"

#include <fnmatch.h>
#include <md5.h>

#include "base/text.h"

#define DIGEST_LEN (MD5_DIGEST_STRING_LENGTH - 1)

static bool starts_with_digest(const char *text)
{
	return strspn(text, "0123456789abcdef") == DIGEST_LEN;
}

/* A line is " PATH DIGEST", perhaps with flags after it. A path may have spaces. */
static void add_conffile(struct package_digests *digests, const char *line)
{
	for (const char *space = line; (space = strchr(space + 1, ' '));)
		if (starts_with_digest(space + 1))
			strv_push(&digests->entries,
			          xstrndup(line + 1, (size_t)(space - line) + DIGEST_LEN));
}

void package_digests_add_dpkg(struct package_digests *digests, const char *status)
{
	auto_free char *copy = xstrdup(status);
	char *rest = copy;
	bool is_in_list = false;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (line[0] != ' ')
			is_in_list = streq(line, "Conffiles:");
		else if (is_in_list)
			add_conffile(digests, line);
	}
}

void package_digests_add_ucf(struct package_digests *digests, const char *hashfile,
                             const char *glob)
{
	auto_free char *copy = xstrdup(hashfile);
	char *rest = copy;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		const char *path =
			starts_with_digest(line) ? text_after(line + DIGEST_LEN, "  ") : NULL;

		if (path && fnmatch(glob, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			strv_push(&digests->entries, xasprintf("%s %.*s", path, DIGEST_LEN, line));
	}
}

void package_digests_sort(struct package_digests *digests)
{
	strv_sort_unique(&digests->entries);
}

static int compare_start(const void *start, const void *entry)
{
	return strncmp(start, *(char *const *)entry, strlen(start));
}

static bool has_entry_starting(const struct package_digests *digests, const char *start)
{
	return digests->entries.len > 0 &&
	       bsearch(start, digests->entries.items, digests->entries.len, sizeof(char *),
	               compare_start);
}

bool package_digests_name(const struct package_digests *digests, const char *path)
{
	auto_free char *start = xasprintf("%s ", path);

	return has_entry_starting(digests, start);
}

bool package_digests_match(const struct package_digests *digests, const char *path,
                           struct bytes content)
{
	char digest[MD5_DIGEST_STRING_LENGTH];
	auto_free char *entry = xasprintf(
		"%s %s", path, MD5Data((const uint8_t *)content.data, content.len, digest));

	return has_entry_starting(digests, entry);
}

void package_digests_free(struct package_digests *digests)
{
	strv_free(&digests->entries);
}
