#include "verdict/resolve.h"

#include <dirent.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"

/* With more names than this, reading the PATH's directories costs less than trying each name. */
#define NAMES_WORTH_LISTING 256

static int stat_program(const char *path, struct stat *ret_st)
{
	if (stat(path, ret_st) < 0)
		return -errno;
	return S_ISREG(ret_st->st_mode) && (ret_st->st_mode & 0111) ? 0 : -ENOENT;
}

/* A link put there would make an allowed name mean any program. */
static bool takes_links(struct ruleset *rules, const char *dir)
{
	if (rules->options.writes == WRITES_NONE || streq(rules->options.path, IMAGE_PATH))
		return false;

	auto_close int fd = place_open_listed(rules, dir);

	return fd == -ETXTBSY;
}

/* Leaves out what is absent, and what is another name for an earlier directory, as /bin is. */
static const struct text_list *path_dirs(struct ruleset *rules)
{
	if (rules->knows_path_dirs)
		return rules->path_dirs;

	auto_free char *path = xstrdup(rules->options.path);
	auto_buf struct buf seen = { 0 };
	struct text_list **end = &rules->path_dirs;
	char *rest = path;

	for (const char *dir; (dir = strsep(&rest, ":"));) {
		struct stat st;

		if (takes_links(rules, dir))
			continue;
		if (stat(dir, &st) == 0) {
			struct file_id id = file_id_of(&st);

			if (memmem(buf_str(&seen), seen.len, &id, sizeof(id)))
				continue;
			buf_add(&seen, &id, sizeof(id));
		} else if (is_absence(-errno)) {
			continue;
		}
		table_add_text(rules, end, dir);
		end = &(*end)->next;
	}
	rules->knows_path_dirs = true;
	return rules->path_dirs;
}

int resolve_name(struct ruleset *rules, const char *name, struct stat *ret_st, char **ret_path)
{
	for (const struct text_list *dir = path_dirs(rules); dir; dir = dir->next) {
		auto_free char *path = xasprintf("%s/%s", dir->text, name);

		if (stat_program(path, ret_st) < 0)
			continue;
		if (ret_path)
			*ret_path = take_ptr(&path);
		return 0;
	}
	return -ENOENT;
}

bool resolve_name_is(struct ruleset *rules, const char *name, struct file_id id)
{
	struct stat st;

	return !strchr(name, '/') && resolve_name(rules, name, &st, NULL) == 0 &&
	       file_id_equal(file_id_of(&st), id);
}

static bool is_guard(const struct entry *entry)
{
	return entry->rules[KIND_DENY] || entry->multicall || entry->in_denied_glob;
}

static void add_id(struct ruleset *rules, struct entry *entry, const struct stat *st,
                   bool for_deny_only)
{
	struct file_list *file = arena_alloc(&rules->arena, sizeof(*file));

	*file = (struct file_list){ entry->files, file_id_of(st), for_deny_only };
	entry->files = file;
}

static int add_file(struct ruleset *rules, struct entry *entry, const char *path,
                    bool for_deny_only, struct error *err)
{
	struct stat st;
	int result = stat_program(path, &st);

	/* Only a deny can be slipped past by a file that we fail to recognise. */
	if (result < 0 && !is_absence(result) && entry->rules[KIND_DENY])
		return error_set(err, -result, "cannot look at %s, which the policy denies", path);
	if (result == 0)
		add_id(rules, entry, &st, for_deny_only);
	return 0;
}

static int add_path(struct ruleset *rules, struct entry *entry, const char *path, struct error *err)
{
	struct stat st;
	int result = stat_program(path, &st);

	if (is_absence(result))
		return 0;

	auto_close int fd = place_open_listed(rules, path);

	/* What the walk reached counts, since the path may lead elsewhere a moment later. */
	if (fd < 0 || fstat(fd, &st) < 0)
		return add_file(rules, entry, path, true, err);
	add_id(rules, entry, &st, false);
	return 0;
}

static int add_name(struct ruleset *rules, struct entry *entry, struct error *err)
{
	int result = 0;

	for (const struct text_list *dir = path_dirs(rules); dir && result == 0; dir = dir->next) {
		auto_free char *path = xasprintf("%s/%s", dir->text, entry->key);

		if (entry->files && !is_guard(entry))
			break;
		result = add_file(rules, entry, path, entry->files, err);
	}
	return result;
}

int resolve_entry(struct ruleset *rules, struct entry *entry, struct error *err)
{
	if (entry->is_resolved)
		return 0;
	entry->files = NULL;

	int result = entry->key[0] == '/' ? add_path(rules, entry, entry->key, err)
	                                  : add_name(rules, entry, err);

	for (struct text_list *file = entry->other_files; file && result == 0; file = file->next)
		result = add_path(rules, entry, file->text, err);
	entry->is_resolved = result == 0;
	return result;
}

static int list_dir(const char *path, struct strv *names, struct error *err)
{
	DIR *dir = opendir(path);

	if (!dir)
		return is_absence(-errno) ? 0 : error_set(err, errno, "cannot list %s", path);
	errno = 0;
	for (const struct dirent *item; (item = readdir(dir)); errno = 0)
		strv_add(names, item->d_name);

	int failure = errno;

	closedir(dir);
	return failure ? error_set(err, failure, "cannot list %s", path) : 0;
}

static int list_path(struct ruleset *rules, struct strv *names, struct error *err)
{
	int result = 0;

	for (const struct text_list *dir = path_dirs(rules); dir && result == 0; dir = dir->next)
		result = list_dir(dir->text, names, err);
	return result;
}

/* Gives each file that a denied wildcard may name an entry, so that its other names are known. */
static int expand_denied_glob(struct ruleset *rules, const char *key, struct strv *on_path,
                              struct error *err)
{
	auto_free char *dir = xstrndup(key, (size_t)(path_name(key) - key));
	auto_free char *start = xstrndup(path_name(key), strlen(path_name(key)) - 1);
	auto_strv struct strv in_dir = { 0 };
	struct strv *names = *dir ? &in_dir : on_path;
	int result = 0;

	if (*dir)
		result = list_dir(dir, names, err);
	else if (names->len == 0)
		result = list_path(rules, names, err);
	for (size_t i = 0; i < names->len; i++) {
		if (!text_after(names->items[i], start))
			continue;

		auto_free char *name = xasprintf("%s%s", dir, names->items[i]);

		table_get(rules, name)->in_denied_glob = true;
	}
	return result;
}

static int expand_denied_globs(struct ruleset *rules, struct error *err)
{
	auto_strv struct strv on_path = { 0 };
	int result = 0;

	for (struct entry *entry = rules->entries; entry && result == 0; entry = entry->next)
		if (entry->rules[KIND_DENY] && entry->key[0] != WILDCARD &&
		    strchr(entry->key, WILDCARD))
			result = expand_denied_glob(rules, entry->key, &on_path, err);
	return result;
}

static bool in_circle(const struct entry *entry, enum circle circle)
{
	if (strchr(entry->key, WILDCARD))
		return false;
	if (circle == CIRCLE_GUARDS)
		return is_guard(entry);
	return circle == CIRCLE_ALL || entry->runs || entry->options || entry->value_options;
}

/* Returns whether an entry that is not marked as seen can be taken as absent. */
static bool mark_names_on_path(struct ruleset *rules, enum circle circle)
{
	auto_strv struct strv names = { 0 };
	struct error ignored;
	size_t count = 0;

	for (const struct entry *entry = rules->entries; entry; entry = entry->next)
		count += in_circle(entry, circle);
	if (count <= NAMES_WORTH_LISTING || list_path(rules, &names, &ignored) < 0)
		return false;
	for (size_t i = 0; i < names.len; i++) {
		struct entry *entry = table_find(rules, names.items[i]);

		if (entry)
			entry->seen_on_path = true;
	}
	return true;
}

int resolve_circle(struct ruleset *rules, enum circle circle, struct error *err)
{
	if (rules->knows_circle[circle])
		return 0;

	int result = circle == CIRCLE_GUARDS ? expand_denied_globs(rules, err) : 0;
	bool marked = mark_names_on_path(rules, circle);

	for (struct entry *entry = rules->entries; entry && result == 0; entry = entry->next) {
		if (in_circle(entry, circle) &&
		    (!marked || entry->seen_on_path || entry->key[0] == '/' || entry->other_files))
			result = resolve_entry(rules, entry, err);
	}
	if (result < 0)
		return result;
	for (struct entry *entry = rules->entries; entry; entry = entry->next) {
		if (!entry->files || !in_circle(entry, circle))
			continue;

		struct entry_list *item = arena_alloc(&rules->arena, sizeof(*item));

		*item = (struct entry_list){ rules->circles[circle], entry };
		rules->circles[circle] = item;
	}
	rules->knows_circle[circle] = true;
	return 0;
}
