#include "verdict/existing_paths.h"

#include <dirent.h>
#include <string.h>

#include "base/text.h"
#include "verdict/path_trust.h"

#define PATHS_WORTH_LISTING 64

int existing_paths_list(const char *dir, struct strv *names, struct error *err)
{
	DIR *stream = opendir(dir);

	if (!stream)
		return is_absence(-errno) ? 0 : error_set(err, errno, "cannot list %s", dir);
	errno = 0;
	for (const struct dirent *item; (item = readdir(stream)); errno = 0)
		strv_add(names, item->d_name);

	int failure = errno;

	closedir(stream);
	return failure ? error_set(err, failure, "cannot list %s", dir) : 0;
}

struct sifting {
	const struct index *index;
	struct index_list paths;
	struct strv *kept;
};

static const char *path_at(const struct sifting *self, size_t at)
{
	return index_text(self->index, self->paths, at);
}

/* The first path that does not sort before the text. */
static size_t first_from(const struct sifting *self, size_t low, size_t high, const char *text)
{
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(path_at(self, middle), text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* With its last slash. */
static char *common_dir(const char *one, const char *other)
{
	size_t len = 0;

	for (size_t at = 0; one[at] && one[at] == other[at]; at++)
		if (one[at] == '/')
			len = at + 1;
	return xstrndup(one, len);
}

static void sift(const struct sifting *self, size_t low, size_t high);

static void sift_name(const struct sifting *self, size_t low, size_t high, const char *dir,
                      const char *name)
{
	auto_buf struct buf path = { 0 };

	buf_add_str(&path, dir);
	buf_add_str(&path, name);
	low = first_from(self, low, high, path.data);
	if (low < high && streq(path_at(self, low), path.data))
		strv_add(self->kept, path.data);
	buf_add_char(&path, '/');
	low = first_from(self, low, high, path.data);
	path.data[path.len - 1] = '/' + 1;
	sift(self, low, first_from(self, low, high, path.data));
}

static void sift(const struct sifting *self, size_t low, size_t high)
{
	auto_free char *dir = high - low > PATHS_WORTH_LISTING
	                              ? common_dir(path_at(self, low), path_at(self, high - 1))
	                              : NULL;
	auto_strv struct strv names = { 0 };
	struct error ignored;

	/* A directory that cannot be read may still be passed through. */
	if (!dir || existing_paths_list(dir, &names, &ignored) < 0) {
		while (low < high)
			strv_add(self->kept, path_at(self, low++));
		return;
	}
	strv_add(&names, ""); /* For the directory itself. */
	for (size_t i = 0; i < names.len; i++)
		sift_name(self, low, high, dir, names.items[i]);
}

void existing_paths_find(const struct index *index, struct index_list paths, struct strv *kept)
{
	sift(&(struct sifting){ index, paths, kept }, 0, paths.count);
}
