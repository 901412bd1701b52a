#include "diff/changes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "container/layer/overwritten_files.h"
#include "diff/ignore.h"
#include "git/tracked.h"

/* Holes and hard links take no room, so the layer's size is no bound on the time to read them. */
#define HOLLOW_BYTES_MAX (256UL * 1024 * 1024)

struct walk {
	const struct trees *trees;
	struct changes *changes;
	struct ignores ignores;
	struct git_tracked tracked[SIDE_COUNT];
	uint64_t hollow_bytes; /* Of the agent's files so far. */
};

/* A path as the two sides have it. A mode is 0 where there is nothing. */
struct entry {
	const char *path;
	struct stat sides[SIDE_COUNT];
	bool ignored;
};

static void omit(struct walk *walk, enum omission why, const char *path)
{
	strv_add(&walk->changes->omitted[why], path);
}

static char *join(const char *dir, const char *name)
{
	return xasprintf("%s%s%s", dir, *dir ? "/" : "", name);
}

static bool exists(int dir_fd, const char *path)
{
	struct stat st;

	return fstatat(dir_fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static DIR *open_dir(int top_fd, const char *path)
{
	auto_close int fd =
		openat(top_fd, *path ? path : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (dir)
		take_fd(&fd);
	return dir;
}

static const char *next_name(DIR *dir)
{
	for (const struct dirent *item; (item = readdir(dir));)
		if (!streq(item->d_name, ".") && !streq(item->d_name, ".."))
			return item->d_name;
	return NULL;
}

static bool list(int top_fd, const char *path, struct strv *names)
{
	DIR *dir = open_dir(top_fd, path);

	if (!dir)
		return errno == ENOENT;
	for (const char *name; (name = next_name(dir));)
		strv_add(names, name);
	closedir(dir);
	return true;
}

/*
 * A directory that was removed and made again shows none of the host's. The overlay's mark for that
 * is root's to read, but one untouched name tells as much.
 */
static bool was_replaced(const struct trees *trees, const char *path)
{
	DIR *dir = open_dir(trees->fds[OLD], path);
	auto_free char *untouched = NULL;

	if (!dir)
		return false;
	for (const char *name; !untouched && (name = next_name(dir));) {
		untouched = join(path, name);
		if (exists(trees->upper_fd, untouched))
			free(take_ptr(&untouched));
	}
	closedir(dir);
	return untouched && !exists(trees->fds[NEW], untouched) && errno == ENOENT;
}

/* Git refuses every name that some file system takes for .git, and with it the whole patch. */
static bool means_git(const char *name)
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

static bool is_tracked(struct walk *walk, const char *path)
{
	return git_tracks(&walk->tracked[OLD], path) || git_tracks(&walk->tracked[NEW], path);
}

static unsigned git_mode(mode_t mode)
{
	if (S_ISREG(mode))
		return mode & S_IXUSR ? MODE_PROGRAM : MODE_FILE;
	return S_ISLNK(mode) ? MODE_LINK : 0;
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
	uint64_t own = hollow_bytes(&entry->sides[NEW], entry->sides[NEW].st_nlink);

	if (hollow_bytes(&entry->sides[OLD], 1) > HOLLOW_BYTES_MAX ||
	    own > HOLLOW_BYTES_MAX - walk->hollow_bytes)
		return true;
	walk->hollow_bytes += own;
	return false;
}

static bool host_changed(const struct trees *trees, const struct entry *entry)
{
	if (git_mode(entry->sides[OLD].st_mode))
		return clock_is_later(entry->sides[OLD].st_ctim, trees->began);
	return overwritten_files_has(trees->overwritten_files_fd, trees->workspace, entry->path);
}

/* A symlink on the way to a denied path decides what that path holds. */
static bool is_link_to_denied(const struct trees *trees, const struct entry *entry, enum side side)
{
	for (size_t i = 0; S_ISLNK(entry->sides[side].st_mode) && i < trees->denied.len; i++) {
		char *glob = trees->denied.items[i];
		const char *first_name = text_after(glob, "**/") ?: glob;
		auto_glob_rests struct glob_rests rests = { 0 };

		glob_rests_at(&(struct strv){ &glob, 1, 1 }, entry->path, &rests);
		for (size_t j = 0; j < rests.len; j++)
			if (rests.items[j] > first_name)
				return true;
	}
	return false;
}

static void add_change(struct walk *walk, const struct entry *entry)
{
	struct changes *changes = walk->changes;
	mode_t new_mode = entry->sides[NEW].st_mode;
	struct change change = { .modes = { git_mode(entry->sides[OLD].st_mode),
		                            git_mode(new_mode) } };

	if (S_ISLNK(new_mode) && strcasecmp(path_name(entry->path), ".gitmodules") == 0)
		change.modes[NEW] = 0;
	if (new_mode && !S_ISDIR(new_mode) && !change.modes[NEW])
		omit(walk, OMITTED_SPECIAL, entry->path);
	if (!change.modes[OLD] && !change.modes[NEW])
		return;
	if (hide_covers(&walk->trees->denied, entry->path) ||
	    is_link_to_denied(walk->trees, entry, NEW)) {
		omit(walk, OMITTED_DENIED, entry->path);
		return;
	}
	if (is_too_hollow(walk, entry)) {
		omit(walk, OMITTED_HOLLOW, entry->path);
		return;
	}
	change.host_changed = host_changed(walk->trees, entry);
	change.path = xstrdup(entry->path);
	if ((changes->len & (changes->len - 1)) == 0)
		changes->items =
			xreallocarray(changes->items, 2 * changes->len + 1, sizeof(change));
	changes->items[changes->len++] = change;
}

static bool is_dir(const struct entry *entry, enum side side)
{
	return S_ISDIR(entry->sides[side].st_mode);
}

static bool examine(const struct walk *walk, const struct entry *parent, struct entry *entry)
{
	for (enum side side = OLD; side < SIDE_COUNT; side++)
		if (is_dir(parent, side) &&
		    fstatat(walk->trees->fds[side], entry->path, &entry->sides[side],
		            AT_SYMLINK_NOFOLLOW) < 0 &&
		    errno != ENOENT)
			return false;
	return true;
}

static void descend(struct walk *walk, const struct entry *entry);

static void remove_change(struct changes *changes, size_t position)
{
	struct change *change = &changes->items[position];

	free(change->path);
	memmove(change, change + 1, (--changes->len - position) * sizeof(*change));
}

static bool holds_hidden(const struct trees *trees, const char *dir)
{
	for (size_t i = 0; i < trees->hidden_parents.len; i++)
		if (path_below(trees->hidden_parents.items[i], dir))
			return true;
	return false;
}

/* No file can take the place of a directory in which a denied or hidden one stays. */
static void compare(struct walk *walk, const struct entry *entry)
{
	struct changes *changes = walk->changes;
	size_t position = changes->len;
	size_t denied_before = changes->omitted[OMITTED_DENIED].len;

	add_change(walk, entry);

	bool is_change = changes->len > position;

	if (is_dir(entry, OLD) || is_dir(entry, NEW))
		descend(walk, entry);
	if (!is_change || !is_dir(entry, OLD))
		return;

	bool holds_denied = changes->omitted[OMITTED_DENIED].len > denied_before;

	if (holds_denied || holds_hidden(walk->trees, entry->path)) {
		remove_change(changes, position);
		omit(walk, holds_denied ? OMITTED_DENIED : OMITTED_HIDDEN, entry->path);
	}
}

static void visit(struct walk *walk, const struct entry *parent, const char *name)
{
	auto_free char *path = join(parent->path, name);
	struct entry entry = { .path = path };

	if (!examine(walk, parent, &entry)) {
		omit(walk, OMITTED_UNREADABLE, path);
		return;
	}

	enum side present = entry.sides[NEW].st_mode ? NEW : OLD;

	entry.ignored =
		parent->ignored || ignores_match(&walk->ignores, path, is_dir(&entry, present));
	if (!entry.sides[present].st_mode)
		return;
	if (means_git(name) || (walk->trees->repository && streq(path, walk->trees->repository))) {
		omit(walk, OMITTED_GIT, path);
	} else if (hide_covers(&walk->trees->hidden, path)) {
		omit(walk, OMITTED_HIDDEN, path);
	} else if (entry.ignored && !is_tracked(walk, path)) {
		omit(walk, OMITTED_IGNORED, path);
	} else if (is_link_to_denied(walk->trees, &entry, OLD)) {
		omit(walk, OMITTED_DENIED, path);
	} else {
		compare(walk, &entry);
	}
}

static void descend(struct walk *walk, const struct entry *entry)
{
	const struct trees *trees = walk->trees;
	auto_free char *rules = join(entry->path, ".gitignore");
	auto_strv struct strv names = { 0 };
	size_t outer_rules = walk->ignores.len;
	bool listed = !is_dir(entry, NEW) || list(trees->upper_fd, entry->path, &names);

	if (listed && is_dir(entry, OLD) &&
	    (!is_dir(entry, NEW) || was_replaced(trees, entry->path)))
		listed = list(trees->fds[OLD], entry->path, &names);
	if (!listed)
		omit(walk, OMITTED_UNREADABLE, *entry->path ? entry->path : ".");
	strv_sort_unique(&names);
	ignores_read(&walk->ignores, trees->fds[is_dir(entry, NEW) ? NEW : OLD], rules,
	             entry->path);
	for (size_t i = 0; i < names.len; i++)
		visit(walk, entry, names.items[i]);
	ignores_truncate(&walk->ignores, outer_rules);
}

void changes_find(const struct trees *trees, struct changes *ret_changes)
{
	struct walk walk = { .trees = trees,
		             .changes = ret_changes,
		             .tracked = { { .dir_fd = trees->fds[OLD] },
		                          { .dir_fd = trees->fds[NEW] } } };
	struct entry top = { .path = "",
		             .sides = { { .st_mode = S_IFDIR }, { .st_mode = S_IFDIR } } };

	*ret_changes = (struct changes){ 0 };
	ignores_read(&walk.ignores, trees->fds[OLD], ".git/info/exclude", "");
	descend(&walk, &top);
	ignores_truncate(&walk.ignores, 0);
	git_tracked_free(&walk.tracked[OLD]);
	git_tracked_free(&walk.tracked[NEW]);
}

void changes_free(struct changes *changes)
{
	for (size_t i = 0; i < changes->len; i++)
		free(changes->items[i].path);
	free(changes->items);
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		strv_free(&changes->omitted[i]);
}
