#include "verdict/resolve.h"

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "verdict/index/index.h"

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

	auto_close int fd = path_open_listed(rules, dir);

	return fd == -ETXTBSY;
}

const struct text_list *resolve_path_dirs(struct ruleset *rules)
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
	for (const struct text_list *dir = resolve_path_dirs(rules); dir; dir = dir->next) {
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

static int add_file(struct ruleset *rules, struct entry *entry, const char *path,
                    struct file_list file, struct error *err)
{
	struct stat st;
	int result = stat_program(path, &st);

	/* Only a deny can be slipped past by a file that we fail to recognise. */
	if (result < 0 && !is_absence(result) && entry->rules[KIND_DENY])
		return error_set(err, -result, "cannot look at %s, which the policy denies", path);
	if (result < 0)
		return 0;
	file.next = entry->files;
	file.id = file_id_of(&st);
	entry->files = arena_alloc(&rules->arena, sizeof(file));
	*entry->files = file;
	return 0;
}

static int add_path(struct ruleset *rules, struct entry *entry, const char *path, struct error *err)
{
	return add_file(rules, entry, path, (struct file_list){ .unwalked = path }, err);
}

/* What the walk reaches counts, since the path may have led elsewhere a moment ago. */
bool resolve_vouch(struct ruleset *rules, struct file_list *file)
{
	if (file->unwalked) {
		auto_close int fd = path_open_listed(rules, take_ptr(&file->unwalked));
		struct stat st;

		file->is_vouched =
			fd >= 0 && fstat(fd, &st) == 0 && file_id_equal(file_id_of(&st), file->id);
	}
	return file->is_vouched;
}

static int add_name(struct ruleset *rules, struct entry *entry, struct error *err)
{
	int result = 0;

	for (const struct text_list *dir = resolve_path_dirs(rules); dir && result == 0;
	     dir = dir->next) {
		auto_free char *path = xasprintf("%s/%s", dir->text, entry->key);

		if (entry->files && !entry_is_guard(entry))
			break;
		result = add_file(rules, entry, path,
		                  (struct file_list){ .is_vouched = !entry->files }, err);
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
