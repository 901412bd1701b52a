#include "init/home.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"
#include "init/home_json.h"
#include "wire/home_files.h"

#define LIST_BYTES_MAX (64UL * 1024 * 1024)

struct entry {
	enum home_file_kind kind;
	char path[PATH_MAX];
	const char *text;
};

static struct buf list;

static bool read_entry(struct reader *in, struct entry *ret_entry)
{
	if (in->left == 0)
		return false;
	ret_entry->kind = reader_u32(in);
	snprintf(ret_entry->path, sizeof(ret_entry->path), INSIDE_HOME "/%s", reader_str(in));
	ret_entry->text = reader_str(in);
	return !in->bad;
}

static int make_parent(const char *path)
{
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);

	return dir_create(AT_FDCWD, parent, 0755);
}

/* Whether init made the file, from what the person has changed since. */
static bool is_outdated(const struct entry *entry, const struct stat *st)
{
	auto_buf struct buf text = { 0 };

	if (entry->kind != HOME_FILE_TEXT || !S_ISREG(st->st_mode) ||
	    st->st_mtime != HOME_FILE_TIME)
		return false;

	auto_close int fd = open(entry->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd_read_all(fd, strlen(entry->text), &text) < 0 ||
	       !streq(buf_str(&text), entry->text);
}

int home_create_file(const char *path, const char *text)
{
	static const struct timeval times[2] = { { HOME_FILE_TIME, 0 }, { HOME_FILE_TIME, 0 } };

	TRY(file_create(AT_FDCWD, path, 0644, text));
	return utimes(path, times) < 0 ? -errno : 0;
}

static int make_entry(const struct entry *entry)
{
	const char *path = entry->path;
	struct stat st;

	if (lstat(path, &st) == 0 && (!is_outdated(entry, &st) || unlink(path) < 0))
		return 0;
	TRY(make_parent(path));
	if (entry->kind == HOME_FILE_LINK)
		return symlink(entry->text, path) < 0 ? -errno : 0;
	if (entry->kind == HOME_FILE_DIRECTORY)
		return dir_create(AT_FDCWD, path, 0755);
	return home_create_file(path, entry->text);
}

/* A kept home may be full, or have something else in the way, which stops no command. */
void home_furnish(void)
{
	struct entry entry;

	if (file_read(AT_FDCWD, INSIDE_HOME_FILES, LIST_BYTES_MAX, &list) < 0)
		buf_free(&list);
	for (struct reader in = reader_of(list.data, list.len); read_entry(&in, &entry);)
		if (entry.kind != HOME_FILE_JSON)
			(void)make_entry(&entry);
}

static int merge_entry(const struct entry *entry, char *const *env)
{
	TRY(make_parent(entry->path));
	TRY(home_json_follow(entry->path, entry->text));
	for (; *env && streq(entry->path, INSIDE_HOME "/" HOME_CLAUDE_STATE); env++) {
		const char *key = text_after(*env, "ANTHROPIC_API_KEY=");

		if (key)
			return home_json_approve_key(entry->path, key);
	}
	return 0;
}

void home_merge_settings(char *const *env)
{
	struct entry entry;

	for (struct reader in = reader_of(list.data, list.len); read_entry(&in, &entry);)
		if (entry.kind == HOME_FILE_JSON)
			(void)merge_entry(&entry, env);
	buf_free(&list);
}
