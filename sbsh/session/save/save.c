/* Reads what a scan has chosen into the saved work. */
#include "session/save/save.h"

#include <fcntl.h>
#include <limits.h>
#include <time.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "session/save/dirs.h"
#include "session/save/locate.h"
#include "session/save/refs.h"

/* A file that has grown by more since the scan waits for the next, which looks for holes. */
#define GROWTH_BYTES_MAX (64L * 1024 * 1024)
/* From the listing of the changes to the start of the scan. */
#define LISTING_SECONDS_MAX 60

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
		TRY(work_add_bytes(work, buf_bytes(&bytes), change->base_mode, &base, err));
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

static bool host_has(const struct scan *scan, const char *path)
{
	auto_free char *absolute = locate_absolute(scan->spec->workspace, path);
	struct stat st;

	return lstat(absolute, &st) == 0;
}

/* Git touches a pack that has an object it was about to write, and the overlay then copies it. */
static bool is_pack_of_host(const struct scan *scan, const struct scan_file *found)
{
	return strstr(found->path, "/objects/pack/") && host_has(scan, found->path);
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

/* Adds what is in a directory of objects, and neither saved nor the host's. */
static void find_late_objects(const struct work *work, struct scan *scan, const char *dir)
{
	auto_close int fd = scan_open_path(scan, dir, O_PATH | O_DIRECTORY);
	auto_strv struct strv names = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ctime < scan->began - LISTING_SECONDS_MAX)
		return;
	dir_list(fd, ".", &names);
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = xasprintf("%s/%s", dir, names.items[i]);
		struct scan_file found = { .kind = WORK_GIT };

		if (!text_after(names.items[i], "tmp_") && !work_find(work, path) &&
		    !host_has(scan, path) &&
		    fstatat(fd, names.items[i], &found.st, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(found.st.st_mode) && found.st.st_size <= found.st.st_blocks * S_BLKSIZE)
			scan_add_file(scan, path, &found);
	}
}

/* The git directories in which the agent may have made objects. */
static void list_written_git_dirs(const struct work *work, const struct scan *scan,
                                  struct strv *dirs)
{
	const struct mirror_repository *shown;

	for (size_t i = 0; (shown = mirror_repository(scan->spec->mirror, i)); i++)
		if (shown->is_held)
			strv_add(dirs, locate_saved_path(scan->spec, shown->common_dir));
	FOR_EACH(file, work->files, work->file_count)
		if (file->kind == WORK_GIT && streq(path_name(file->path), "config") &&
		    strchr(file->path, '/'))
			strv_push(dirs,
			          xstrndup(file->path, strlen(file->path) - strlen("/config")));
	strv_sort_unique(dirs);
}

/*
 * A git that is running may have moved a ref to objects that came after the changes were listed. It
 * writes objects before it names them, so a look after the refs have been read finds them all.
 */
static int save_late_objects(struct work *work, struct scan *scan, struct error *err)
{
	auto_strv struct strv dirs = { 0 };
	size_t first = scan->count;

	list_written_git_dirs(work, scan, &dirs);
	for (size_t i = 0; i < dirs.len; i++) {
		auto_free char *packs = xasprintf("%s/objects/pack", dirs.items[i]);

		for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
			auto_free char *loose = xasprintf("%s/objects/%02x", dirs.items[i], byte);

			find_late_objects(work, scan, loose);
		}
		find_late_objects(work, scan, packs);
	}
	for (size_t i = first; i < scan->count; i++)
		TRY(save_file(work, scan, &scan->files[i], err));
	work_sort(work);
	return 0;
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
static void keep_private_files(struct work *work, const struct work *before)
{
	FOR_EACH(old, before->files, before->file_count) {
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
	time_t began = time(NULL);

	TRY(work_edit(dir_fd, &work, err));
	move_lists(&work, &before);
	TRY(scan_open(spec, &before, &scan, err));
	scan.began = began;
	if (scan_is_unchanged(&scan))
		return 0;
	TRY(scan_run(&scan, err));
	describe(&work, &scan);
	keep_private_files(&work, &before);
	for (size_t i = 0; i < scan.count; i++)
		TRY(save_file(&work, &scan, &scan.files[i], err));
	work_sort(&work);
	TRY(save_late_objects(&work, &scan, err));
	dirs_measure(&scan, &work);
	TRY(refs_find(&scan, &work, err));
	return work_commit(&work, err);
}
