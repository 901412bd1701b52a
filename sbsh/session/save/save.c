/* Reads what a scan has chosen into the saved work. */
#include "session/save/save.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "session/save/locate.h"
#include "session/save/refs.h"

/* A file that has grown by more since the scan waits for the next, which looks for holes. */
#define GROWTH_BYTES_MAX (64L * 1024 * 1024)

static int save_base(struct work *work, const struct scan *scan, const struct mirror_change *change,
                     struct work_file *file, struct error *err)
{
	uint64_t stamp = scan_base_stamp(scan, change);
	struct work_content base = file->base.mode ? file->base : file->work;
	auto_buf struct buf bytes = { 0 };

	/* Until the session adopts the base that `apply` has set, the mirror's is the older one. */
	if (stamp == file->base_stamp || file->is_applied)
		return 0;
	if (change && change->base_mode) {
		int result = mirror_read_base(scan->spec->mirror, change, &bytes);

		if (result < 0)
			return error_set(err, -result, "cannot read the base of %s", file->path);
		TRY(work_add_bytes(work, (struct bytes){ buf_str(&bytes), bytes.len },
		                   change->base_mode, &base, err));
	} else {
		base = (struct work_content){ 0 };
	}
	file->base = base;
	file->base_stamp = stamp;
	return 0;
}

/* A file that has gone or changed its type since the scan gives -ESTALE. */
static int read_file(struct work *work, const struct scan *scan, const struct scan_file *found,
                     struct work_file *file, struct error *err)
{
	bool is_link = S_ISLNK(found->st.st_mode);
	auto_close int fd =
		scan_open_path(scan, found->path, is_link ? O_PATH : O_RDONLY | O_NONBLOCK);
	const struct work_content known = file->work.mode ? file->work : file->base;
	char target[PATH_MAX];
	struct stat st;

	if (fd < 0 && is_shortage(-fd))
		return error_set(err, -fd, "cannot read %s", found->path);
	if (fd == -EACCES)
		return fd;
	if (fd < 0 || fstat(fd, &st) < 0 || (st.st_mode & S_IFMT) != (found->st.st_mode & S_IFMT) ||
	    st.st_size > 2 * found->st.st_size + GROWTH_BYTES_MAX)
		return -ESTALE;
	file->work_stamp = scan_stamp(&st);
	if (!is_link)
		return work_add_fd(work, fd, (uint64_t)st.st_size, st.st_mode, &known, &file->work,
		                   err);

	ssize_t len = readlinkat(fd, "", target, sizeof(target));

	if (len < 0)
		return -ESTALE;
	return work_add_bytes(work, (struct bytes){ target, (size_t)len }, st.st_mode, &file->work,
	                      err);
}

static bool is_object(const struct scan_file *found)
{
	return found->kind == WORK_GIT && strstr(found->path, "/objects/") &&
	       !strstr(found->path, "/refs/");
}

/* Git touches a pack that has an object it was about to write, and the overlay then copies it. */
static bool is_pack_of_host(const struct scan *scan, const struct scan_file *found)
{
	auto_free char *path = locate_absolute(scan->spec->workspace, found->path);
	struct stat st;

	return strstr(path, "/objects/pack/") && lstat(path, &st) == 0;
}

static void drop_last(struct work *work)
{
	free(work->files[--work->file_count].path);
}

/* What cannot be read now stays as it was last saved, and the next save tries again. */
static void keep_old(struct work *work, const struct scan_file *found, const struct work_file *old,
                     int why)
{
	struct work_file *file = &work->files[work->file_count - 1];

	work->fingerprint = 0;
	if (why == -EACCES && found->kind == WORK_FILE) {
		strv_add(&work->omitted[OMITTED_UNREADABLE], found->path);
		file->kind = WORK_DENIED;
	}
	if (!old)
		drop_last(work);
}

static int save_file(struct work *work, const struct scan *scan, const struct scan_file *found,
                     struct error *err)
{
	const struct work_file *old = work_find(scan->before, found->path);

	if (is_object(found) && (!found->st.st_mode || is_pack_of_host(scan, found)))
		return 0;

	struct work_file *file = work_append_file(work, found->path);
	char *path = file->path;

	*file = old ? *old : *file;
	file->path = path;
	file->kind = found->kind;
	TRY(save_base(work, scan, is_object(found) ? NULL : found->change, file, err));
	if (!found->st.st_mode) {
		file->work = (struct work_content){ 0 };
		file->work_stamp = 0;
		return 0;
	}
	if (file->work_stamp && file->work_stamp == scan_stamp(&found->st))
		return 0;

	int result = read_file(work, scan, found, file, err);

	if (result != -ESTALE && result != -EACCES)
		return result;
	keep_old(work, found, old, result);
	return 0;
}

/*
 * A git that is running may have moved a ref to objects that came after the scan. It writes objects
 * before it names them, so a second scan has them all.
 */
static int save_late_objects(struct work *work, const struct scan *first, struct error *err)
{
	auto_scan struct scan scan = SCAN_NONE;
	auto_free bool *is_late = NULL;

	TRY(scan_open(first->spec, first->before, &scan, err));
	TRY(scan_run(&scan, err));
	is_late = xcalloc(scan.count + 1, sizeof(*is_late));
	for (size_t i = 0; i < scan.count; i++)
		is_late[i] = is_object(&scan.files[i]) && !work_find(work, scan.files[i].path);
	for (size_t i = 0; i < scan.count; i++)
		if (is_late[i])
			TRY(save_file(work, &scan, &scan.files[i], err));
	work_sort(work);
	return 0;
}

/* Whether one of git's files has changed since that moment. */
static bool git_was_busy(const struct scan *scan, struct timespec since)
{
	for (size_t i = 0; i < scan->count; i++) {
		if (scan->files[i].kind != WORK_GIT || is_object(&scan->files[i]))
			continue;

		auto_close int fd = scan_open_path(scan, scan->files[i].path, O_PATH);
		struct stat st;

		if (fd >= 0 && fstat(fd, &st) == 0 && !clock_is_later(since, st.st_ctim))
			return true;
	}
	return false;
}

static void replace_list(struct strv *list, const struct strv *with)
{
	strv_free(list);
	strv_add_all(list, with);
}

static void describe(struct work *work, const struct scan *scan)
{
	const struct save_spec *spec = scan->spec;
	auto_free char *top =
		xstrndup(spec->workspace, strlen(spec->workspace) - strlen(scan->prefix));

	free(work->workspace);
	free(work->prefix);
	work->workspace = xstrdup(spec->workspace);
	work->prefix = xstrdup(scan->prefix);
	work->sha256 = locate_uses_sha256(top);
	work->fingerprint = scan->fingerprint;
	work->max_bytes = spec->max_bytes;
	replace_list(&work->hidden, &spec->hidden);
	replace_list(&work->denied, &scan->denied);
	for (size_t i = 0; i < OMISSION_COUNT; i++) {
		replace_list(&work->omitted[i], &scan->omitted[i]);
		strv_sort_unique(&work->omitted[i]);
	}
}

/* Private files stay. One that is hidden by now goes from the disk, not just from the list. */
static void carry_over(struct work *work, const struct work *before)
{
	for (const struct work_file *old = before->files; old < before->files + before->file_count;
	     old++) {
		if (old->kind == WORK_PRIVATE) {
			struct work_file *file = work_append_file(work, old->path);

			file->kind = WORK_PRIVATE;
			file->work = old->work;
		} else if (old->kind != WORK_GIT && hide_covers(&work->hidden, old->path)) {
			work->must_compact = true;
		}
	}
}

/* Moves the lists that a save makes anew. */
static void move_lists(struct work *from, struct work *to)
{
	to->files = take_ptr(&from->files);
	to->refs = take_ptr(&from->refs);
	to->file_count = from->file_count;
	to->ref_count = from->ref_count;
	to->fingerprint = from->fingerprint;
	from->file_count = from->ref_count = 0;
	replace_list(&to->omitted[OMITTED_IGNORED], &from->omitted[OMITTED_IGNORED]);
}

int save_work(int dir_fd, const struct save_spec *spec, struct error *err)
{
	auto_work struct work work = WORK_NONE;
	auto_work struct work before = WORK_NONE;
	auto_scan struct scan scan = SCAN_NONE;
	struct timespec began;

	TRY(work_edit(dir_fd, &work, err));
	move_lists(&work, &before);
	clock_gettime(CLOCK_REALTIME_COARSE, &began);
	TRY(scan_open(spec, &before, &scan, err));
	if (scan_is_unchanged(&scan))
		return 0;
	TRY(scan_run(&scan, err));
	describe(&work, &scan);
	carry_over(&work, &before);
	for (size_t i = 0; i < scan.count; i++)
		TRY(save_file(&work, &scan, &scan.files[i], err));
	work_sort(&work);
	if (git_was_busy(&scan, began))
		TRY(save_late_objects(&work, &scan, err));
	TRY(refs_find(&scan, &work, err));
	return work_commit(&work, err);
}
