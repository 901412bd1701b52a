/* Pairs files that were only moved, so that git need not read what may be a whole directory. */
#include <sys/stat.h>

#include "base/text.h"
#include "work/patch/parts.h"

static const struct work_content *content_of(const struct patch_file *item)
{
	return item->file->base.mode ? &item->file->base : &item->file->work;
}

static int compare_contents(const struct patch_file *one, const struct patch_file *other)
{
	if (one->conversion != other->conversion)
		return (int)one->conversion - (int)other->conversion;
	return memcmp(content_of(one)->digest, content_of(other)->digest, SHA256_DIGEST_LENGTH);
}

/* Among files that are the same, those with one name meet. */
static int compare_candidates(const void *first, const void *second)
{
	const struct patch_file *one = *(struct patch_file *const *)first;
	const struct patch_file *other = *(struct patch_file *const *)second;
	int order = compare_contents(one, other);

	if (order == 0)
		order = strcmp(path_name(one->path), path_name(other->path));
	return order != 0 ? order : strcmp(one->path, other->path);
}

/* The regular files that were deleted, or those that were made. The caller frees the array. */
static struct patch_file **list_candidates(struct patch *patch, bool deleted, size_t *ret_count)
{
	struct patch_file **items = xcalloc(patch->count + 1, sizeof(struct patch_file *));
	size_t count = 0;

	for (size_t i = 0; i < patch->count; i++) {
		const struct work_file *file = patch->files[i].file;

		if (!(deleted ? file->work.mode : file->base.mode) &&
		    S_ISREG(content_of(&patch->files[i])->mode))
			items[count++] = &patch->files[i];
	}
	qsort(items, count, sizeof(struct patch_file *), compare_candidates);
	*ret_count = count;
	return items;
}

void patch_find_moves(struct patch *patch)
{
	size_t old_count;
	size_t new_count;
	auto_free struct patch_file **old = list_candidates(patch, true, &old_count);
	auto_free struct patch_file **new = list_candidates(patch, false, &new_count);
	uint64_t next = (uint64_t)arc4random() << 31 | 1;

	for (size_t i = 0, j = 0; i < old_count && j < new_count;) {
		int order = compare_contents(old[i], new[j]);

		if (order == 0)
			old[i]->move = new[j]->move = next++;
		i += order <= 0;
		j += order >= 0;
	}
}
