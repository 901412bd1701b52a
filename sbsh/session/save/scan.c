/* A scan's state, and what its walk looks up. */
#include "session/save/scan.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <time.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/save/denied.h"
#include "session/save/locate.h"

#define FNV_PRIME 0x100000001b3ULL

uint64_t scan_hash(uint64_t hash, const void *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * FNV_PRIME;
	return hash;
}

uint64_t scan_stamp(const struct stat *st)
{
	const uint64_t fields[] = { st->st_ino, st->st_mode, (uint64_t)st->st_size,
		                    (uint64_t)st->st_ctim.tv_sec, (uint64_t)st->st_ctim.tv_nsec };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return clock_is_later(now, st->st_ctim) ? scan_hash(1, fields, sizeof(fields)) : 0;
}

uint64_t scan_base_stamp(const struct scan *scan, const struct mirror_change *change)
{
	const uint64_t fields[] = { change ? change->base_mode : 0,
		                    change ? change->base_offset : 0 };

	return scan_hash(scan->spec->mirror_id, fields, sizeof(fields));
}

int scan_open(const struct save_spec *spec, const struct work *before, struct scan *scan,
              struct error *err)
{
	*scan = SCAN_NONE;
	scan->spec = spec;
	scan->before = before;
	scan->prefix = locate_prefix(spec->workspace);
	strv_add_all(&scan->denied, &spec->denied);
	denied_add_link_targets(&scan->denied, spec->workspace);
	scan->view_fd = locate_open(spec->mirror, spec->workspace, O_PATH | O_DIRECTORY);
	if (scan->view_fd < 0)
		return error_set(err, -scan->view_fd, "cannot open the session's workspace");
	return 0;
}

static uint64_t hash_list(uint64_t hash, const struct strv *list)
{
	for (size_t i = 0; i < list->len; i++)
		hash = scan_hash(hash, list->items[i], strlen(list->items[i]) + 1);
	return scan_hash(hash, &list->len, sizeof(list->len));
}

static void free_results(struct scan *scan)
{
	for (size_t i = 0; i < scan->count; i++)
		free(scan->files[i].path);
	free(take_ptr(&scan->files));
	scan->count = 0;
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		strv_free(&scan->omitted[i]);
}

void scan_clear(struct scan *scan)
{
	free_results(scan);
	scan->fingerprint =
		scan_hash(scan->spec->mirror_id, scan->prefix, strlen(scan->prefix) + 1);
	scan->fingerprint = hash_list(scan->fingerprint, &scan->spec->hidden);
	scan->fingerprint = hash_list(scan->fingerprint, &scan->spec->hidden_parents);
	scan->fingerprint = hash_list(scan->fingerprint, &scan->denied);
}

void scan_free(struct scan *scan)
{
	free_results(scan);
	free(scan->prefix);
	strv_free(&scan->denied);
	git_sandbox_close(&scan->sandbox);
	fd_close(&scan->view_fd);
}

int scan_need_git(struct scan *scan, struct error *err)
{
	return scan->sandbox.root_fd >= 0 ? 0 : git_sandbox_open(NULL, 0, &scan->sandbox, err);
}

int scan_open_path(const struct scan *scan, const char *path, int flags)
{
	if (path[0] == '/')
		return locate_open(scan->spec->mirror, path, flags);
	return dir_open(scan->view_fd, path[0] ? path : ".", flags | O_NOFOLLOW,
	                RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
}

void scan_add_file(struct scan *scan, const char *path, const struct scan_file *file)
{
	if ((scan->count & (scan->count - 1)) == 0)
		scan->files = xreallocarray(scan->files, 2 * scan->count + 1, sizeof(*file));
	scan->files[scan->count] = *file;
	scan->files[scan->count++].path = xstrdup(path);
}

/* The position of the first change that is not before path. */
static size_t first_from(const struct mirror_changes *changes, const char *path)
{
	size_t low = 0;

	for (size_t high = changes->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(changes->items[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mirror_change *scan_find_change(const struct scan *scan, const char *absolute)
{
	size_t at = first_from(&scan->spec->changes, absolute);

	if (at == scan->spec->changes.len || !streq(scan->spec->changes.items[at].path, absolute))
		return NULL;
	return &scan->spec->changes.items[at];
}

bool scan_list_below(const struct scan *scan, const char *absolute, struct strv *names)
{
	auto_free char *prefix = xasprintf("%s/", absolute);

	for (size_t at = first_from(&scan->spec->changes, prefix); at < scan->spec->changes.len;
	     at++) {
		const char *rest = text_after(scan->spec->changes.items[at].path, prefix);

		if (!rest)
			break;
		if (!names)
			return true;
		strv_push(names, xstrndup(rest, strcspn(rest, "/")));
	}
	return names && names->len > 0;
}

bool scan_was_ignored(const struct scan *scan, const char *path)
{
	const struct strv *ignored = &scan->before->omitted[OMITTED_IGNORED];

	return strv_find_sorted(ignored, path);
}

bool scan_is_git_dir(const struct scan *scan, const char *absolute)
{
	const struct mirror_repository *repository;

	for (size_t i = 0; (repository = mirror_repository(scan->spec->mirror, i)); i++)
		if (streq(repository->git_dir, absolute) || streq(repository->common_dir, absolute))
			return true;
	return false;
}

bool scan_is_work_tree(const struct scan *scan, const char *absolute)
{
	const struct mirror_repository *repository;

	for (size_t i = 0; (repository = mirror_repository(scan->spec->mirror, i)); i++)
		if (streq(repository->work_tree, absolute))
			return true;
	return false;
}

static bool any_holds(const struct strv *dirs, const char *path)
{
	for (size_t i = 0; i < dirs->len; i++)
		if (path_below(path, dirs->items[i]))
			return true;
	return false;
}

void scan_list_outer_git_dirs(const struct scan *scan, struct strv *dirs)
{
	const struct mirror_repository *repository;
	auto_strv struct strv all = { 0 };

	for (size_t i = 0; (repository = mirror_repository(scan->spec->mirror, i)); i++) {
		if (!path_below(repository->work_tree, scan->spec->workspace) &&
		    !path_below(scan->spec->workspace, repository->work_tree))
			continue;
		strv_add(&all, repository->common_dir);
		strv_add(&all, repository->git_dir);
	}
	strv_sort_unique(&all);
	for (size_t i = 0; i < all.len; i++)
		if (!path_below(all.items[i], scan->spec->workspace) &&
		    !any_holds(dirs, all.items[i]))
			strv_add(dirs, all.items[i]);
}
