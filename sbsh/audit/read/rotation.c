#include "audit/read/rotation.h"

#include <ctype.h>
#include <dirent.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define DATE_DIGITS_MIN 8

/* In order of age, should a log have changed from numbers to dates. */
enum naming {
	NAMING_NUMBER,
	NAMING_DATE,
	NAMING_CURRENT,
};

struct name {
	size_t log_len; /* Of the path that it was rotated from. */
	enum naming naming;
};

static size_t unpacked_len(const char *path)
{
	static const char *const suffixes[] = { ".gz", ".bz2", ".xz", ".zst", ".lz4" };
	const char *dot = strrchr(path, '.');

	for (size_t i = 0; dot && i < ARRAY_LEN(suffixes); i++)
		if (streq(dot, suffixes[i]))
			return (size_t)(dot - path);
	return strlen(path);
}

static struct name read_name(const char *path)
{
	size_t len = unpacked_len(path);
	size_t at = len;

	while (at > 0 && isdigit((unsigned char)path[at - 1]))
		at--;
	if (at > 0 && at < len && path[at - 1] == '.')
		return (struct name){ at - 1, NAMING_NUMBER };
	while (at > 0 && strchr(DIGITS "-", path[at - 1]))
		at--;
	at += strspn(path + at, DIGITS);
	if (at + DATE_DIGITS_MIN < len)
		return (struct name){ at, NAMING_DATE };
	return (struct name){ len, NAMING_CURRENT };
}

static int compare_age(const void *left, const void *right)
{
	const char *a = *(char *const *)left;
	const char *b = *(char *const *)right;
	enum naming naming = read_name(a).naming;
	int order = (int)naming - (int)read_name(b).naming;

	if (order != 0)
		return order;
	return naming == NAMING_NUMBER ? strverscmp(b, a) : strcmp(a, b);
}

static bool same_log(const char *a, const char *b)
{
	size_t len = read_name(a).log_len;

	return len == read_name(b).log_len && strncmp(a, b, len) == 0;
}

void rotation_sort(struct strv *paths)
{
	for (size_t first = 0, end = 0; first < paths->len; first = end) {
		while (end < paths->len && same_log(paths->items[first], paths->items[end]))
			end++;
		qsort(paths->items + first, end - first, sizeof(char *), compare_age);
	}
}

static void find_rotated(const char *path, struct strv *found)
{
	int dir_len = (int)(path_name(path) - path);
	auto_free char *dir_path = xasprintf("%.*s.", dir_len, path);
	DIR *dir = opendir(dir_path);

	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		auto_free char *other = xasprintf("%.*s%s", dir_len, path, entry->d_name);
		struct name name = read_name(other);

		if (name.naming != NAMING_CURRENT && name.log_len == strlen(path) &&
		    text_after(other, path))
			strv_push(found, take_ptr(&other));
	}
	closedir(dir);
}

void rotation_list(const char *path, struct strv *paths)
{
	auto_strv struct strv found = { 0 };

	find_rotated(path, &found);
	rotation_sort(&found);
	for (size_t i = 0; i < found.len; i++) {
		const char *file = found.items[i];
		auto_free char *unpacked = xstrndup(file, unpacked_len(file));

		/* Both exist while the one is being compressed. */
		if (streq(file, unpacked) || !strv_contains(&found, unpacked))
			strv_add(paths, file);
	}
	strv_add(paths, path);
}
