/* Walks the directories that hold changes, and decides what becomes of each name in them. */
#include <fcntl.h>
#include <limits.h>
#include <strings.h>

#include "base/aside.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "session/save/denied.h"
#include "session/save/ignore.h"
#include "session/save/locate.h"

/* Holes and hard links take no room, so the layer's size is no bound on the time to read them. */
#define HOLLOW_BYTES_MAX (256UL * 1024 * 1024)
/* Leaves room for the directories in which a path is later used. */
#define PATH_BYTES_MAX (PATH_MAX - 512)

struct walk {
	struct scan *scan;
	/* Takes the last save's word for what is ignored, and ends with -ESTALE at anything new. */
	bool is_trial;
	bool is_unsettled;
	uint64_t hollow_bytes;
	struct error *err;
};

struct entry {
	const char *path; /* As in struct work_file. */
	const char *absolute;
	const struct mirror_change *change;
	struct stat st;
	bool has_changes_below;
	bool is_in_new_dir;
	enum work_kind kind; /* What all that is at or below it is saved as, if not WORK_FILE. */
	struct ignore_scope *scope;
};

static void mix(struct walk *walk, const void *data, size_t len)
{
	walk->scan->fingerprint = scan_hash(walk->scan->fingerprint, data, len);
}

static void mix_stamp(struct walk *walk, const struct stat *st)
{
	uint64_t stamp = st->st_mode ? scan_stamp(st) : 1;

	walk->is_unsettled |= stamp == 0;
	mix(walk, &stamp, sizeof(stamp));
}

static int omit(struct walk *walk, enum work_omission why, const char *path)
{
	strv_add(&walk->scan->omitted[why], path);
	mix(walk, path, strlen(path) + 1);
	return 0;
}

static int examine(const struct scan *scan, const char *path, struct stat *st)
{
	auto_close int fd = scan_open_path(scan, path, O_PATH);

	*st = (struct stat){ 0 };
	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return 0;
	TRY(fd);
	return fstat(fd, st) < 0 ? -errno : 0;
}

static int fail_to_read(struct walk *walk, const char *path, int result)
{
	if (is_shortage(-result))
		return error_set(walk->err, -result, "cannot read %s", path);
	return omit(walk, OMITTED_UNREADABLE, *path ? path : ".");
}

static mode_t base_mode(const struct entry *entry)
{
	return entry->change ? entry->change->base_mode : 0;
}

/* By how much a file is longer than its part of the room that it shares with so many names. */
static uint64_t hollow_bytes(const struct stat *st, nlink_t names)
{
	uint64_t size = S_ISREG(st->st_mode) ? (uint64_t)st->st_size : 0;
	uint64_t room = (uint64_t)st->st_blocks * S_BLKSIZE / (names ?: 1);

	return size > room ? size - room : 0;
}

/* The agent can make any number of files, so its own have one allowance among them. */
static bool is_too_hollow(struct walk *walk, const struct entry *entry)
{
	uint64_t own = hollow_bytes(&entry->st, entry->st.st_nlink);
	struct stat host;

	if (entry->change && entry->change->base_size > HOLLOW_BYTES_MAX &&
	    lstat(entry->absolute, &host) == 0 && hollow_bytes(&host, 1) > HOLLOW_BYTES_MAX)
		return true;
	if (own > HOLLOW_BYTES_MAX - walk->hollow_bytes)
		return true;
	walk->hollow_bytes += own;
	return false;
}

static bool holds_hidden(const struct scan *scan, const char *dir)
{
	for (size_t i = 0; i < scan->spec->hidden_parents.len; i++)
		if (path_below(scan->spec->hidden_parents.items[i], dir))
			return true;
	return false;
}

/* Why a file that is saved stays out of patches, or OMISSION_COUNT. */
static enum work_omission find_objection(const struct scan *scan, const struct entry *entry,
                                         mode_t mode, bool holds_denied)
{
	if (hide_covers(&scan->denied, entry->path) || holds_denied ||
	    (S_ISLNK(mode) && denied_lies_beyond(&scan->denied, entry->path)))
		return OMITTED_DENIED;
	if (mode && holds_hidden(scan, entry->path))
		return OMITTED_HIDDEN;
	if (S_ISLNK(mode) && strcasecmp(path_name(entry->path), ".gitmodules") == 0)
		return OMITTED_SPECIAL;
	return S_ISREG(mode) && !(mode & S_IRUSR) ? OMITTED_UNREADABLE : OMISSION_COUNT;
}

/* No file can take the place of a directory in which a denied or hidden one stays. */
static int add_file(struct walk *walk, const struct entry *entry, bool holds_denied)
{
	struct scan_file file = { .kind = entry->kind, .change = entry->change, .st = entry->st };

	if (!S_ISREG(file.st.st_mode) && !S_ISLNK(file.st.st_mode))
		file.st = (struct stat){ 0 };
	if (entry->st.st_mode && !S_ISDIR(entry->st.st_mode) && !file.st.st_mode &&
	    file.kind == WORK_FILE)
		omit(walk, OMITTED_SPECIAL, entry->path);
	if (!base_mode(entry) && !file.st.st_mode)
		return 0;
	if (is_too_hollow(walk, entry))
		return omit(walk, OMITTED_HOLLOW, entry->path);
	if (walk->is_trial && !work_find(walk->scan->before, entry->path))
		return -ESTALE;
	if (file.kind == WORK_FILE) {
		enum work_omission why = find_objection(walk->scan, entry, file.st.st_mode,
		                                        holds_denied && file.st.st_mode);

		if (why != OMISSION_COUNT) {
			file.kind = WORK_DENIED;
			omit(walk, why, entry->path);
		}
	}
	mix(walk, entry->path, strlen(entry->path) + 1);
	mix(walk, &(uint64_t){ scan_base_stamp(walk->scan, entry->change) }, sizeof(uint64_t));
	mix_stamp(walk, &file.st);
	if (!walk->is_trial)
		scan_add_file(walk->scan, entry->path, &file);
	return 0;
}

static int is_ignored(struct walk *walk, const struct entry *entry)
{
	bool is_dir = entry->st.st_mode ? S_ISDIR(entry->st.st_mode) : entry->has_changes_below;

	if (walk->is_trial)
		return scan_was_ignored(walk->scan, entry->path);
	return ignore_check(entry->scope, entry->path, is_dir, walk->err);
}

/* A lock or a half-written object would only be in git's way after a restore. */
static bool is_passing(const char *path)
{
	const char *name = path_name(path);
	const char *suffix = strrchr(name, '.');

	return (suffix && streq(suffix, ".lock")) ||
	       (text_after(name, "tmp_") && strstr(path, "/objects/"));
}

/* A large ignored tree of the host's passes for a new directory once the agent writes in it. */
static bool shows_through(const struct entry *entry)
{
	struct stat host;

	return !entry->change && entry->st.st_mode && !S_ISDIR(entry->st.st_mode) &&
	       lstat(entry->absolute, &host) == 0 && host.st_size == entry->st.st_size &&
	       memcmp(&host.st_ctim, &entry->st.st_ctim, sizeof(host.st_ctim)) == 0;
}

static int descend(struct walk *walk, const struct entry *entry);

static int take(struct walk *walk, const struct entry *entry)
{
	const struct strv *denied = &walk->scan->omitted[OMITTED_DENIED];
	size_t denied_before = denied->len;

	if (S_ISDIR(entry->st.st_mode) || entry->has_changes_below)
		TRY(descend(walk, entry));
	return add_file(walk, entry, denied->len > denied_before);
}

static int judge(struct walk *walk, struct entry *entry)
{
	const struct scan *scan = walk->scan;

	if (!entry->st.st_mode && !base_mode(entry) && !entry->has_changes_below)
		return 0;
	if (is_aside_name(path_name(entry->path)) || shows_through(entry))
		return 0;
	if (hide_covers(&scan->spec->hidden, entry->path) && entry->kind != WORK_GIT)
		return omit(walk, OMITTED_HIDDEN, entry->path);
	if (entry->kind == WORK_GIT)
		return is_passing(entry->path) ? 0 : take(walk, entry);
	if (name_means_git(path_name(entry->path)) || scan_is_git_dir(scan, entry->absolute)) {
		entry->kind = WORK_GIT;
		omit(walk, OMITTED_GIT, entry->path);
		return take(walk, entry);
	}

	int ignored = is_ignored(walk, entry);

	TRY(ignored);
	if (ignored)
		return omit(walk, OMITTED_IGNORED, entry->path);
	if (entry->kind == WORK_FILE && S_ISLNK(base_mode(entry)) &&
	    denied_lies_beyond(&scan->denied, entry->path)) {
		entry->kind = WORK_DENIED;
		omit(walk, OMITTED_DENIED, entry->path);
	}
	return take(walk, entry);
}

static int visit(struct walk *walk, const struct entry *parent, const char *name)
{
	auto_free char *absolute = xasprintf("%s/%s", parent->absolute, name);
	struct entry entry = { .path = locate_saved_path(walk->scan->spec, absolute),
		               .absolute = absolute,
		               .change = scan_find_change(walk->scan, absolute),
		               .has_changes_below = scan_list_below(walk->scan, absolute, NULL),
		               .kind = parent->kind,
		               .scope = parent->scope };
	int result = strlen(absolute) > PATH_BYTES_MAX ? -ENAMETOOLONG
	                                               : examine(walk->scan, entry.path, &entry.st);

	if (result < 0)
		return fail_to_read(walk, entry.path, result);
	entry.is_in_new_dir = parent->is_in_new_dir || (entry.change && entry.change->is_new_dir);
	return judge(walk, &entry);
}

static int list_names(struct walk *walk, const struct entry *entry, struct strv *names)
{
	scan_list_below(walk->scan, entry->absolute, names);
	if (entry->is_in_new_dir && S_ISDIR(entry->st.st_mode)) {
		auto_close int fd = scan_open_path(walk->scan, entry->path, O_PATH | O_DIRECTORY);
		int result = fd < 0 ? fd : dir_list(fd, ".", names);

		if (result < 0 && result != -ENOENT && result != -ENOTDIR && result != -ELOOP)
			TRY(fail_to_read(walk, entry->path, result));
	}
	strv_sort_unique(names);
	return 0;
}

static struct stat stat_within(const struct scan *scan, const char *dir, const char *name)
{
	auto_free char *path = xasprintf("%s%s%s", dir, *dir ? "/" : "", name);
	struct stat st;

	examine(scan, path, &st);
	return st;
}

/* A submodule or a nested repository goes by its own rules alone. */
static int enter_rules(struct walk *walk, struct entry *dir, struct ignore_scope *own)
{
	struct stat rules = stat_within(walk->scan, dir->path, ".gitignore");

	if (dir->path[0] && (stat_within(walk->scan, dir->path, ".git").st_mode ||
	                     scan_is_work_tree(walk->scan, dir->absolute)))
		dir->scope = own;
	mix_stamp(walk, &rules);
	return walk->is_trial ? 0 : ignore_enter(dir->scope, dir->path, walk->err);
}

static int descend(struct walk *walk, const struct entry *entry)
{
	auto_ignore_scope struct ignore_scope own = { .scan = walk->scan,
		                                      .dir = entry->path,
		                                      .prefix = "" };
	auto_strv struct strv names = { 0 };
	struct entry dir = *entry;

	TRY(list_names(walk, entry, &names));
	if (names.len > 0 && dir.kind != WORK_GIT)
		TRY(enter_rules(walk, &dir, &own));
	for (size_t i = 0; i < names.len; i++)
		TRY(visit(walk, &dir, names.items[i]));
	return 0;
}

/* The git directory of a linked worktree, or of a repository that the workspace is a part of. */
static int walk_outer_git_dirs(struct walk *walk)
{
	auto_strv struct strv dirs = { 0 };

	scan_list_outer_git_dirs(walk->scan, &dirs);
	for (size_t i = 0; i < dirs.len; i++)
		TRY(descend(walk, &(struct entry){ .path = dirs.items[i],
		                                   .absolute = dirs.items[i],
		                                   .kind = WORK_GIT }));
	return 0;
}

static int walk_all(struct walk *walk)
{
	struct scan *scan = walk->scan;
	auto_ignore_scope struct ignore_scope scope = { .scan = scan,
		                                        .dir = "",
		                                        .prefix = scan->prefix };
	const struct entry top = { .path = "", .absolute = scan->spec->workspace, .scope = &scope };

	scan_clear(scan);
	TRY(descend(walk, &top));
	TRY(walk_outer_git_dirs(walk));
	if (walk->is_unsettled)
		scan->fingerprint = 0;
	return 0;
}

bool scan_is_unchanged(struct scan *scan)
{
	struct error ignored;
	struct walk walk = { .scan = scan, .is_trial = true, .err = &ignored };

	return scan->before->fingerprint && walk_all(&walk) == 0 &&
	       scan->fingerprint == scan->before->fingerprint;
}

int scan_run(struct scan *scan, struct error *err)
{
	return walk_all(&(struct walk){ .scan = scan, .err = err });
}
