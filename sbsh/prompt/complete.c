#include "prompt/complete.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define CHOICES_MAX 200
#define DEFAULT_COLUMNS 80

struct last_word {
	struct buf text; /* Without its quoting. */
	char quote;      /* The quote that is still open, or 0. */
	bool is_command;
};

static void find_last_word(const char *at, struct last_word *word)
{
	for (word->is_command = true; *at; at++) {
		if (*at == '\\' && at[1] && word->quote != '\'') {
			buf_add_char(&word->text, *++at);
		} else if (word->quote ? *at == word->quote : *at == '\'' || *at == '"') {
			word->quote = (char)(word->quote ? '\0' : *at);
		} else if (word->quote || !strchr(" \t\n;|&(`<>=", *at)) {
			buf_add_char(&word->text, *at);
		} else {
			word->is_command = strchr("\n;|&(`", *at) ||
			                   (word->is_command && !word->text.len && *at <= ' ');
			buf_resize(&word->text, 0);
		}
	}
}

static bool is_printable(const char *name)
{
	auto_buf struct buf visible = { 0 };

	text_add_visible(&visible, name, strlen(name));
	return streq(buf_str(&visible), name);
}

/* A directory is listed with and without a slash, and kept with it. */
static void find_names(struct shell *shell, const struct last_word *word, struct strv *names)
{
	const char *start = buf_str(&word->text);
	auto_buf struct buf quoted = { 0 };
	auto_buf struct buf answer = { 0 };
	auto_strv struct strv all = { 0 };

	text_add_quoted(&quoted, start);

	auto_free char *line =
		word->is_command && !strchr(start, '/')
			? xasprintf("compgen -c -- %s || :", quoted.data)
			: xasprintf("compgen -d -S / -- %s || :; compgen -f -- %s || :",
	                            quoted.data, quoted.data);

	shell_ask(shell, line, &answer);
	for (char *rest = answer.data, *name; (name = strsep(&rest, "\n")) && rest;)
		if (text_after(name, start) && is_printable(name))
			strv_add(&all, name);
	strv_sort_unique(&all);
	for (size_t i = 0; i < all.len; i++) {
		auto_free char *directory = xasprintf("%s/", all.items[i]);

		if (!strv_find_sorted(&all, directory))
			strv_add(names, all.items[i]);
	}
}

static void add_escaped(struct buf *out, const char *text, size_t len, char quote)
{
	const char *special = quote == '"' ? "\"$`\\" : " !\"#$&'()*;<>?[\\]^`{|}";

	for (size_t i = 0; i < len; i++) {
		if (quote == '\'' && text[i] == '\'')
			buf_add_str(out, "'\\'");
		else if (quote != '\'' && strchr(special, text[i]))
			buf_add_char(out, '\\');
		buf_add_char(out, text[i]);
	}
}

static void list(const struct strv *names, size_t skip, struct buf *out)
{
	size_t count = names->len < CHOICES_MAX ? names->len : CHOICES_MAX;
	struct winsize size = { 0 };
	size_t width = 0;

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	for (size_t i = 0; i < count; i++)
		if (strlen(names->items[i] + skip) + 2 > width)
			width = strlen(names->items[i] + skip) + 2;

	size_t across = (size.ws_col ?: DEFAULT_COLUMNS) / (width ?: 1) ?: 1;

	for (size_t i = 0; i < count; i++) {
		if (i % across == across - 1 || i == count - 1)
			buf_printf(out, "%s\n", names->items[i] + skip);
		else
			buf_printf(out, "%-*s", (int)width, names->items[i] + skip);
	}
	if (count < names->len)
		buf_printf(out, "and %zu more\n", names->len - count);
}

void complete(struct shell *shell, const char *before, struct buf *addition, struct buf *choices)
{
	auto_strv struct strv names = { 0 };
	struct last_word word = { 0 };

	find_last_word(before, &word);
	find_names(shell, &word, &names);

	auto_free char *start = buf_take(&word.text);
	size_t common = strlen(start);

	if (names.len == 0)
		return;

	const char *first = names.items[0];

	while (first[common] && first[common] == names.items[names.len - 1][common])
		common++;
	common = text_whole_chars(first, common);
	if (common > strlen(start))
		add_escaped(addition, first + strlen(start), common - strlen(start), word.quote);
	if (names.len == 1 && common > 0 && first[common - 1] != '/')
		buf_printf(addition, "%.1s ", (char[]){ word.quote, '\0' });
	else if (names.len > 1)
		list(&names, (size_t)(path_name(start) - start), choices);
}
