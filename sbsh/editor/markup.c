#include "editor/markup.h"

#include <ctype.h>

#include "base/text.h"
#include "wire/editor.h"

/* libedit crashes on a prompt that it cannot decode, as from \w in an oddly named directory. */
static char *decodable(const char *text)
{
	struct buf out = { 0 };

	while (*text) {
		size_t len = 1;

		while (len < 4 && text[len] && !text_is_utf8(text, len))
			len++;
		if (text_is_utf8(text, len))
			buf_add(&out, text, len);
		else
			text_add_visible(&out, text, len = 1);
		text += len;
	}
	return buf_take(&out);
}

/* A character with any controls after it, and what is hidden before it. */
struct cell {
	struct buf hidden;
	struct buf shown;
};

static void move_text(struct buf *from, struct buf *to)
{
	buf_add(to, from->data, from->len);
	buf_free(from);
}

static void put_cell(struct cell *cell, struct buf *out)
{
	if (cell->hidden.len > 0)
		buf_printf(out, "%c%s%c", PROMPT_MARK, buf_str(&cell->hidden), PROMPT_MARK);
	buf_free(&cell->hidden);
	move_text(&cell->shown, out);
}

static bool starts_cell(unsigned char byte)
{
	return byte < 0x80 ? isprint(byte) : byte >= 0xc0;
}

/*
 * libedit prints a hidden part with the printable character that follows it, and loses any other.
 * So parts are joined and wait for such a character, and the last goes before the last one.
 */
char *markup_for_libedit(const char *prompt)
{
	auto_free char *text = decodable(prompt);
	struct buf out = { 0 };
	struct buf waiting = { 0 };
	struct cell cell = { 0 };
	bool is_hidden = false;

	for (const char *at = text; *at; at++) {
		if (*at == PROMPT_MARK) {
			is_hidden = !is_hidden;
			continue;
		}
		if (!is_hidden && starts_cell((unsigned char)*at)) {
			put_cell(&cell, &out);
			move_text(&waiting, &cell.hidden);
		}
		buf_add_char(is_hidden ? &waiting : &cell.shown, *at);
	}
	move_text(&waiting, &cell.hidden);
	put_cell(&cell, &out);
	return buf_take(&out);
}
