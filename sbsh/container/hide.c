#include "container/hide.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

#define WILDCARDS "*?[\\"

struct layer {
	const char *source;
	int source_fd;
	struct strv *outside; /* If not NULL, gains the globs that a symlink takes out of source. */
};

/* Copies the first component of *path and steps past it. */
static char *take_component(const char **path)
{
	const char *start = *path + strspn(*path, "/");
	size_t len = strcspn(start, "/");

	*path = start + len + strspn(start + len, "/");
	return xstrndup(start, len);
}

/* Collects paths, to be sorted so that a hidden directory comes before what it holds. */
static int find(const struct layer *layer, const char *dir, const char *glob, struct strv *found);

bool hide_is_dead_end(int errnum)
{
	return errnum == ENOENT || errnum == ENOTDIR || errnum == ELOOP || errnum == EACCES ||
	       errnum == ENAMETOOLONG;
}

/* Goes on in the directory that path really is: a symlink must stay a symlink in the overlay. */
static int descend(const struct layer *layer, const char *path, const char *glob,
                   struct strv *found)
{
	auto_close int fd =
		dir_open(layer->source_fd, path, O_PATH | O_DIRECTORY, RESOLVE_NO_MAGICLINKS);
	char real[PATH_MAX] = "";

	if (fd < 0)
		return hide_is_dead_end(-fd) ? 0 : fd;

	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);

	if (readlink(link, real, sizeof(real) - 1) < 0)
		return -errno;

	const char *inside = path_below(real, layer->source);

	if (!inside) {
		auto_free char *rest = xasprintf("/%s", glob);

		if (layer->outside)
			hide_add(layer->outside, real, rest);
		return 0;
	}

	auto_free char *dir = xasprintf("%s%s", inside, *inside ? "/" : "");

	return find(layer, dir, glob, found);
}

static int visit(const struct layer *layer, const char *dir, const char *name, const char *glob,
                 struct strv *found)
{
	auto_free char *path = xasprintf("%s%s", dir, name);

	if (*glob)
		return descend(layer, path, glob, found);
	strv_add(found, path);
	return 0;
}

static int visit_matches(const struct layer *layer, const char *dir, const char *pattern,
                         const char *glob, struct strv *found)
{
	const char *path = *dir ? dir : ".";
	int fd = openat(layer->source_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = 0;

	/* In a directory that can be entered but not listed, the agent could guess a name. */
	if (fd < 0)
		return errno == EACCES && faccessat(layer->source_fd, path, X_OK, 0) < 0 ? 0
		                                                                         : -errno;

	DIR *entries = fdopendir(fd);

	if (!entries)
		out_of_memory();
	for (struct dirent *entry; result == 0 && (errno = 0, entry = readdir(entries));) {
		const char *name = entry->d_name;

		if (streq(name, ".") || streq(name, "..") || (*glob && entry->d_type == DT_REG))
			continue;
		if (fnmatch(pattern, name, 0) == 0)
			result = visit(layer, dir, name, glob, found);
	}
	if (result == 0)
		result = -errno;
	closedir(entries);
	return result;
}

static int find(const struct layer *layer, const char *dir, const char *glob, struct strv *found)
{
	auto_free char *pattern = take_component(&glob);

	if (strpbrk(pattern, WILDCARDS))
		return visit_matches(layer, dir, pattern, glob, found);
	/* Even if it is absent now: the host may create it while the command runs. */
	return visit(layer, dir, pattern, glob, found);
}

static void follow_links(struct strv *globs, const char *source, int source_fd)
{
	struct layer layer = { .source = source, .source_fd = source_fd, .outside = globs };
	auto_strv struct strv relative = { 0 };
	auto_strv struct strv found = { 0 };

	hide_list_below(globs, source, &relative);
	for (size_t i = 0; i < relative.len; i++)
		die_if_short(-find(&layer, "", relative.items[i], &found));
}

static int search(const struct strv *globs, const char *source, int source_fd, struct strv *found)
{
	const struct layer layer = { .source = source, .source_fd = source_fd };
	auto_strv struct strv relative = { 0 };
	int result = 0;

	hide_list_below(globs, source, &relative);
	for (size_t i = 0; i < relative.len && result == 0; i++)
		result = find(&layer, "", relative.items[i], found);
	strv_sort_unique(found);
	return result;
}

int hide_search(struct hide_spec *spec, struct error *err)
{
	(void)err;
	for (size_t i = 0; i < spec->withheld.len; i++)
		strv_add(&spec->globs, spec->withheld.items[i]);
	for (size_t i = 0; i < spec->tops.len; i++) {
		auto_free char *top = xrealpath(spec->tops.items[i]);
		auto_close int fd = top ? open(top, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
		auto_strv struct strv found = { 0 };

		if (i == 0)
			hide_add_relative(&spec->globs, top ?: spec->tops.items[0],
			                  &spec->patterns);
		if (i == 0 && fd >= 0)
			follow_links(&spec->globs, top, fd);
		if (fd < 0 || faccessat(fd, ".", R_OK | X_OK, AT_EACCESS) < 0 ||
		    search(&spec->globs, top, fd, &found) < 0)
			continue;
		strv_add(&spec->searched, top);
		for (size_t j = 0; j < found.len; j++)
			strv_push(&spec->found, xasprintf("%s/%s", top, found.items[j]));
	}
	strv_sort_unique(&spec->found);
	return 0;
}

int hide_find(const struct hide_spec *spec, const char *source, int source_fd, struct strv *found,
              struct error *err)
{
	if (!strv_contains(&spec->searched, source)) {
		int result = search(&spec->globs, source, source_fd, found);

		return result < 0 ? error_set(err, -result, "cannot hide files of %s", source) : 0;
	}
	for (size_t i = 0; i < spec->found.len; i++) {
		const char *below = path_below(spec->found.items[i], source);

		if (below && *below)
			strv_add(found, below);
	}
	return 0;
}

void hide_list_globs(const struct hide_spec *spec, const char *source, struct strv *globs)
{
	hide_list_below(&spec->globs, source, globs);
}

void hide_pack_rules(const struct hide_spec *spec, struct buf *out)
{
	pack_strv(out, &spec->tops);
	pack_strv(out, &spec->patterns);
	pack_strv(out, &spec->withheld);
}

void hide_unpack_rules(struct reader *in, struct hide_spec *spec)
{
	reader_strv(in, &spec->tops);
	reader_strv(in, &spec->patterns);
	reader_strv(in, &spec->withheld);
}

void hide_pack_results(const struct hide_spec *spec, struct buf *out)
{
	pack_strv(out, &spec->globs);
	pack_strv(out, &spec->searched);
	pack_strv(out, &spec->found);
}

void hide_unpack_results(struct reader *in, struct hide_spec *spec)
{
	reader_strv(in, &spec->globs);
	reader_strv(in, &spec->searched);
	reader_strv(in, &spec->found);
}

void hide_spec_free(struct hide_spec *spec)
{
	strv_free(&spec->tops);
	strv_free(&spec->patterns);
	strv_free(&spec->withheld);
	strv_free(&spec->globs);
	strv_free(&spec->searched);
	strv_free(&spec->found);
}
