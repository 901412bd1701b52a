#include "verdict/line/words.h"

#include "base/text.h"

bool words_contain(const char *list, const char *word)
{
	size_t word_len = strlen(word);

	while (*list) {
		size_t len = strcspn(list, " ");

		if (len == word_len && memcmp(list, word, len) == 0)
			return true;
		list += len + (list[len] == ' ');
	}
	return false;
}

bool words_is_builtin(const char *word)
{
	return words_contain(
		". : [ alias bg bind break builtin caller cd command compgen complete "
		"compopt continue declare dirs disown echo enable eval exec exit export "
		"false fc fg getopts hash help history jobs kill let local logout "
		"mapfile popd printf pushd pwd read readarray readonly return set shift "
		"shopt source suspend test times trap true type typeset ulimit umask "
		"unalias unset wait",
		word);
}

bool words_is_version_of(const char *name, const char *base)
{
	const char *rest = text_after(name, base);

	return rest && *rest && !rest[strspn(rest, "0123456789.-")];
}

static void add_components(struct buf *out, const char *path)
{
	while (*path) {
		size_t len = strcspn(path, "/");

		if (len > 1 || (len == 1 && *path != '.')) {
			buf_add_char(out, '/');
			buf_add(out, path, len);
		}
		path += len + (path[len] == '/');
	}
}

void words_add_path(struct buf *out, const char *dir, const char *path)
{
	size_t before = out->len;

	if (path[0] != '/')
		add_components(out, dir);
	add_components(out, path);
	if (out->len == before)
		buf_add_char(out, '/');
}
