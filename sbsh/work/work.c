/* A struct work in memory. Nothing here touches the system. */
#include "work/work.h"

#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "container/hide/glob.h"

/* Doubles the array whenever its length reaches a power of two. */
static void *grow(void *items, size_t len, size_t size)
{
	return len & (len - 1) ? items : xreallocarray(items, 2 * len + 1, size);
}

struct work_file *work_append_file(struct work *work, const char *path)
{
	work->files = grow(work->files, work->file_count, sizeof(*work->files));
	work->files[work->file_count] = (struct work_file){ .path = xstrdup(path) };
	return &work->files[work->file_count++];
}

void work_append_ref(struct work *work, const struct work_ref *ref)
{
	work->refs = grow(work->refs, work->ref_count, sizeof(*work->refs));
	work->refs[work->ref_count++] =
		(struct work_ref){ xstrdup(ref->repository), xstrdup(ref->git_dir),
		                   xstrdup(ref->name),       xstrdup(ref->base),
		                   xstrdup(ref->work),       xstrdup(ref->applied) };
}

void work_free_lists(struct work *work)
{
	for (size_t i = 0; i < work->file_count; i++)
		free(work->files[i].path);
	for (size_t i = 0; i < work->ref_count; i++) {
		struct work_ref *ref = &work->refs[i];
		char *const fields[] = { ref->repository, ref->git_dir, ref->name,
			                 ref->base,       ref->work,    ref->applied };

		for (size_t j = 0; j < ARRAY_LEN(fields); j++)
			free(fields[j]);
	}
	free(take_ptr(&work->files));
	free(take_ptr(&work->refs));
	work->file_count = work->ref_count = 0;
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		strv_free(&work->omitted[i]);
}

static int compare_files(const void *one, const void *other)
{
	return strcmp(((const struct work_file *)one)->path,
	              ((const struct work_file *)other)->path);
}

void work_sort(struct work *work)
{
	if (work->file_count > 0)
		qsort(work->files, work->file_count, sizeof(*work->files), compare_files);
}

struct work_file *work_find(const struct work *work, const char *path)
{
	const struct work_file key = { .path = (char *)path };

	if (work->file_count == 0)
		return NULL;
	return bsearch(&key, work->files, work->file_count, sizeof(key), compare_files);
}

struct work_ref *work_find_ref(const struct work *work, const char *repository, const char *name)
{
	for (size_t i = 0; i < work->ref_count; i++)
		if (streq(work->refs[i].repository, repository) && streq(work->refs[i].name, name))
			return &work->refs[i];
	return NULL;
}

bool name_means_git(const char *name)
{
	for (const char *part = name; part; part = text_after(strchrnul(part, '\\'), "\\")) {
		size_t len = strncasecmp(part, "git~1", 5) == 0 ? 5 : 0;

		if (strncasecmp(part, ".git", 4) == 0)
			len = 4;
		if (len && strchr("\\:", part[len + strspn(part + len, ". ")]))
			return true;
	}
	return false;
}

bool work_leaves_out(const struct work *work, const char *path)
{
	auto_free char *names = xstrdup(path);

	for (char *rest = names; rest;)
		if (name_means_git(strsep(&rest, "/")))
			return true;
	return hide_covers(&work->hidden, path) || hide_covers(&work->denied, path);
}

unsigned work_git_mode(const struct work_content *content)
{
	if (S_ISREG(content->mode))
		return S_IFREG | (content->mode & S_IXUSR ? 0755 : 0644);
	return content->mode & S_IFMT;
}

bool work_same(const struct work_content *one, const struct work_content *other)
{
	return work_git_mode(one) == work_git_mode(other) &&
	       (!one->mode || memcmp(one->digest, other->digest, sizeof(one->digest)) == 0);
}

bool work_is_change(const struct work_file *file)
{
	return file->kind == WORK_FILE && !work_same(&file->base, &file->work);
}

size_t work_count_changes(const struct work *work)
{
	size_t count = 0;

	for (size_t i = 0; i < work->file_count; i++)
		count += work_is_change(&work->files[i]);
	return count;
}

bool work_ref_is_pending(const struct work_ref *ref)
{
	return ref->work[0] && !streq(ref->work, ref->base) && !streq(ref->work, ref->applied);
}

bool work_is_empty(const struct work *work)
{
	for (size_t i = 0; i < work->ref_count; i++)
		if (work_ref_is_pending(&work->refs[i]))
			return false;
	return work_count_changes(work) == 0;
}
