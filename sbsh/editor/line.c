#include "editor/line.h"

#include <histedit.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/contract.h"
#include "editor/markup.h"

#define HISTORY_LINES 1000
#define ESCAPE '\033'
#define NOT_A_CHARACTER 0xfffd

/* libedit's callbacks carry no pointer of ours. */
static struct {
	struct channel channel;
	EditLine *edit;
	History *history;
	char *prompt;
	struct buf keys;
	size_t next_key;
	bool stopped;
	wchar_t last_char;
} self;

/*
 * M-x would take a command such as `bind -v`, and the searches of the history take regular
 * expressions, of which a short one can use up the memory. next_char() withholds these keys too.
 */
static const char *const bindings[][2] = {
	{ "\\ex", "ed-unassigned" },
	{ "\\eX", "ed-unassigned" },
	{ "\\370", "ed-insert" },
	{ "\\330", "ed-insert" },
	{ "^I", "complete" },
	{ "^R", "ed-unassigned" },
	{ "^S", "ed-unassigned" },
	{ "\\ep", "ed-unassigned" },
	{ "\\eP", "ed-unassigned" },
	{ "\\en", "ed-unassigned" },
	{ "\\eN", "ed-unassigned" },
	{ "^W", "ed-delete-prev-word" },
	{ "\\e[3~", "ed-delete-next-char" },
	{ "\\e[1;5C", "em-next-word" },
	{ "\\e[1;5D", "ed-prev-word" },
};

static int hear(struct bytes *ret_body)
{
	int type = editor_message_wait(&self.channel, NO_DEADLINE, ret_body);

	if (type < 0)
		_exit(0);
	return type;
}

static void tell(enum editor_message type, const char *data, size_t len)
{
	fflush(stdout);
	if (editor_message_send(&self.channel, type, data, len) < 0)
		_exit(0);
}

/* -1 once the line is to be given up. */
static int next_byte(void)
{
	while (!self.stopped && self.next_key == self.keys.len) {
		struct bytes keys;

		tell(EDITOR_WANT_KEYS, "", 0);

		int type = hear(&keys);

		self.next_key = 0;
		buf_resize(&self.keys, 0);
		buf_add(&self.keys, keys.data, keys.len);
		self.stopped = type == EDITOR_STOP;
		if (type == EDITOR_RESIZE)
			el_resize(self.edit);
	}
	return self.stopped ? -1 : (unsigned char)self.keys.data[self.next_key++];
}

/* A line past the limit can only be ended. */
static bool is_full(EditLine *edit)
{
	const LineInfoW *line = el_wline(edit);

	return (size_t)(line->lastchar - line->buffer) > LINE_BYTES_MAX;
}

/* Some of libedit's rarer commands crash it, so it gets only these keys. */
static bool is_offered(wchar_t before, wchar_t key)
{
	if (before == ESCAPE)
		return key && wcschr(L"[Obdf\177", key);
	if (key < L' ')
		return key && wcschr(L"\1\2\4\5\6\b\t\n\v\f\r\16\20\25\27\31\33", key);
	return key < 0x80 || key >= 0xa0;
}

static int next_char(EditLine *edit, wchar_t *ret_char)
{
	mbstate_t partial = { 0 };
	size_t result;

	do {
		int key = next_byte();

		while (key >= 0 && key != '\r' && key != '\n' && is_full(edit))
			key = next_byte();
		if (key < 0)
			return -1;
		result = mbrtowc(ret_char, &(char){ (char)key }, 1, &partial);
	} while (result == (size_t)-2);
	if (result == (size_t)-1)
		*ret_char = NOT_A_CHARACTER;
	if (!is_offered(self.last_char, *ret_char))
		*ret_char = L'\a';
	self.last_char = *ret_char;
	return 1;
}

static char *give_prompt(EditLine *edit)
{
	(void)edit;
	return self.prompt;
}

static unsigned char on_tab(EditLine *edit, int key)
{
	const LineInfo *line = el_line(edit);
	struct bytes addition;

	(void)key;
	tell(EDITOR_COMPLETE, line->buffer, (size_t)(line->cursor - line->buffer));
	if (hear(&addition) == EDITOR_REDRAW)
		return CC_REDISPLAY;
	return el_insertstr(edit, addition.data) < 0 ? CC_ERROR : CC_REFRESH;
}

bool line_open(void)
{
	HistEvent event;

	self.channel = channel_of(EDITOR_CHANNEL_FD);
	if (!setlocale(LC_CTYPE, "C.UTF-8") || !(self.history = history_init()) ||
	    !(self.edit = el_init("sbsh", stdin, stdout, stderr)))
		return false;
	history(self.history, &event, H_SETSIZE, HISTORY_LINES);
	history(self.history, &event, H_SETUNIQUE, 1);
	el_set(self.edit, EL_EDITOR, "emacs");
	el_set(self.edit, EL_HIST, history, self.history);
	el_set(self.edit, EL_PROMPT_ESC, give_prompt, PROMPT_MARK);
	el_set(self.edit, EL_GETCFN, next_char);
	el_set(self.edit, EL_ADDFN, "complete", "Complete a name", on_tab);
	for (size_t i = 0; i < ARRAY_LEN(bindings); i++)
		el_set(self.edit, EL_BIND, bindings[i][0], bindings[i][1], NULL);
	return true;
}

static void read_line(const char *prompt)
{
	int count;

	self.prompt = markup_for_libedit(prompt);
	self.stopped = false;

	const char *text = el_gets(self.edit, &count);

	free(take_ptr(&self.prompt));
	if (text && !self.stopped)
		tell(EDITOR_LINE, text, strlen(text));
	else
		tell(EDITOR_END, "", 0);
}

void line_serve(void)
{
	tell(EDITOR_READY, "", 0);
	for (;;) {
		struct bytes text;
		HistEvent event;

		if (hear(&text) == EDITOR_REMEMBER)
			history(self.history, &event, H_ENTER, text.data);
		else
			read_line(text.data);
	}
}
