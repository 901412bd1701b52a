/* A terminal's own editing, but for lines of any length. It prints no escape sequence. */
#include <string.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "prompt/editor.h"

void plain_show(const char *prompt, size_t len)
{
	auto_buf struct buf shown = { 0 };

	for (size_t i = 0; i < len; i++)
		if (prompt[i] != PROMPT_MARK)
			buf_add_char(&shown, prompt[i]);
	(void)fd_write_all(STDERR_FILENO, shown.data, shown.len);
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

static void erase_char(struct buf *line, struct buf *echo)
{
	size_t len = line->len;

	if (len == 0)
		return;
	while (--len > 0 && (line->data[len] & 0xc0) == 0x80)
		continue;
	buf_resize(line, len);
	buf_add_str(echo, "\b \b");
}

static void edit(const cc_t *special, int key, struct buf *line, struct buf *echo)
{
	if (key == special[VERASE] || key == '\b') {
		erase_char(line, echo);
	} else if (key == special[VKILL]) {
		while (line->len > 0)
			erase_char(line, echo);
	} else if (key == special[VWERASE]) {
		while (line->len > 0 && is_blank(line->data[line->len - 1]))
			erase_char(line, echo);
		while (line->len > 0 && !is_blank(line->data[line->len - 1]))
			erase_char(line, echo);
	} else if (key != special[VEOF] && line->len <= LINE_BYTES_MAX) {
		buf_add_char(line, (char)key);
		if (key < ' ' && key != '\t')
			buf_printf(echo, "^%c", key + '@');
		else
			buf_add_char(echo, (char)key);
	}
}

static void show_echo(const struct keys *keys, struct buf *echo)
{
	if (keys->modes.c_lflag & ECHO)
		(void)fd_write_all(STDERR_FILENO, echo->data, echo->len);
	buf_resize(echo, 0);
}

enum reading plain_read(struct keys *keys, const char *prompt, struct buf *line)
{
	auto_buf struct buf echo = { 0 };
	int key;

	plain_show(prompt, strlen(prompt));
	while ((key = keys_next(keys)) != '\n' && key != '\r') {
		if (key == KEY_INTERRUPT)
			return READ_INTERRUPTED;
		if (key == KEY_END || (key == keys->modes.c_cc[VEOF] && line->len == 0))
			return READ_END;
		if (key > 0)
			edit(keys->modes.c_cc, key, line, &echo);
		if (!keys_are_waiting(keys))
			show_echo(keys, &echo);
	}
	buf_add_char(line, '\n');
	buf_add_char(&echo, '\n');
	show_echo(keys, &echo);
	return READ_LINE;
}
