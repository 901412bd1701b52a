/* libedit is loaded only here, so that `sbsh -c` does not pay for it. */
#include "prompt/editor.h"

#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/contract.h"
#include "base/text.h"
#include "prompt/complete.h"

#define HISTORY_LINES 1000
#define COLUMNS_MIN 40
#define ESCAPE '\033'
#define NOT_A_CHARACTER 0xfffd

/* clang-format off */
#define FUNCTIONS(X) \
	X(el_init) X(el_end) X(el_set) X(el_gets) X(el_line) X(el_wline) X(el_insertstr) \
	X(el_resize) X(history_init) X(history_end) X(history)
/* clang-format on */
#define DECLARE(name) __typeof__(name) *(name);
#define FIND(name) &&(lib.name = (__typeof__(name) *)dlsym(library, #name))

static struct {
	FUNCTIONS(DECLARE)
} lib;

struct editor {
	struct keys *keys;
	struct shell *shell;
	EditLine *edit;
	History *history;
	locale_t locale;
	char *prompt;
	bool continues;
	int stopped_by; /* KEY_INTERRUPT, KEY_END or 0. */
	wchar_t last_char;
};

/* For libedit's callbacks. A process has one prompt. */
static struct editor *current;

/*
 * M-x would take a command such as `bind -v`, and vi mode can start an editor on the host. So it is
 * unbound, and next_char() withholds it too. The searches of the history take regular expressions,
 * of which a short one can use any amount of the host's memory.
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

/* libedit crashes in a very narrow window. For a width of 0 it has a default. */
static bool has_room(void)
{
	struct winsize size = { 0 };

	ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	return size.ws_col == 0 || size.ws_col >= COLUMNS_MIN;
}

static int next_byte(struct editor *self)
{
	int key = self->stopped_by;

	while (!self->stopped_by && (key = keys_next(self->keys)) == KEY_RESIZE)
		if (has_room())
			lib.el_resize(self->edit);
	if (key < 0)
		self->stopped_by = key;
	return key;
}

/* A line past the limit can only be ended, so that it cannot fill the memory of the host. */
static bool is_full(EditLine *edit)
{
	const LineInfoW *line = lib.el_wline(edit);

	return (size_t)(line->lastchar - line->buffer) > LINE_BYTES_MAX;
}

/* libedit runs on the host, and some of its rarer commands crash it. So it gets only these keys. */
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
		int key = next_byte(current);

		while (key >= 0 && key != '\r' && key != '\n' && is_full(edit))
			key = next_byte(current);
		if (key < 0)
			return -1;
		result = mbrtowc(ret_char, &(char){ (char)key }, 1, &partial);
	} while (result == (size_t)-2);
	if (result == (size_t)-1)
		*ret_char = NOT_A_CHARACTER;
	if (!is_offered(current->last_char, *ret_char))
		*ret_char = L'\a';
	current->last_char = *ret_char;
	return 1;
}

static char *give_prompt(EditLine *edit)
{
	(void)edit;
	return current->prompt;
}

static unsigned char on_tab(EditLine *edit, int key)
{
	const LineInfo *line = lib.el_line(edit);
	auto_free char *before = xstrndup(line->buffer, (size_t)(line->cursor - line->buffer));
	auto_buf struct buf addition = { 0 };
	auto_buf struct buf choices = { 0 };
	bool is_pasted = keys_are_waiting(current->keys);

	(void)key;
	/* A tab that indents, or that is pasted and completes nothing, is meant as a tab. */
	if (!before[strspn(before, " \t")] ||
	    (is_pasted && (current->continues || strchr(" \t'\"", line->cursor[-1]))))
		return lib.el_insertstr(edit, "\t") < 0 ? CC_ERROR : CC_REFRESH;
	complete(current->shell, before, &addition, &choices);
	if (is_pasted && addition.len == 0)
		buf_add_char(&addition, '\t');
	if (addition.len > 0)
		return lib.el_insertstr(edit, addition.data) < 0 ? CC_ERROR : CC_REFRESH;
	if (choices.len == 0)
		return CC_ERROR;
	fprintf(stderr, "\n%s", choices.data);
	return CC_REDISPLAY;
}

/* Only the system's descriptions of terminals are read, none that the agent may have written. */
static EditLine *start_libedit(const char *term)
{
	auto_free char *variable = xasprintf("TERM=%s", term);
	char **all = environ;

	environ = (char *[]){ variable, NULL };

	EditLine *edit = lib.el_init("sbsh", stdin, stderr, stderr);

	environ = all;
	return edit;
}

static void configure(struct editor *self)
{
	HistEvent event;

	lib.history(self->history, &event, H_SETSIZE, HISTORY_LINES);
	lib.history(self->history, &event, H_SETUNIQUE, 1);
	lib.el_set(self->edit, EL_EDITOR, "emacs");
	lib.el_set(self->edit, EL_HIST, lib.history, self->history);
	lib.el_set(self->edit, EL_PROMPT_ESC, give_prompt, PROMPT_MARK);
	lib.el_set(self->edit, EL_GETCFN, next_char);
	lib.el_set(self->edit, EL_ADDFN, "complete", "Complete a name", on_tab);
	for (size_t i = 0; i < ARRAY_LEN(bindings); i++)
		lib.el_set(self->edit, EL_BIND, bindings[i][0], bindings[i][1], NULL);
}

static bool load_libedit(void)
{
	void *library = dlopen("libedit.so.2", RTLD_NOW) ?: dlopen("libedit.so.0", RTLD_NOW);

	return library FUNCTIONS(FIND);
}

struct editor *editor_new(struct keys *keys, struct shell *shell)
{
	const char *term = getenv("TERM");
	struct termios modes;

	if (!term || !term[0] || streq(term, "dumb") || strchr(term, '/') || !load_libedit() ||
	    tcgetattr(STDIN_FILENO, &modes) < 0)
		return NULL;

	struct editor *self = current = xcalloc(1, sizeof(*self));

	*self = (struct editor){ .keys = keys,
		                 .shell = shell,
		                 .history = lib.history_init(),
		                 .locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) };
	if (self->history && self->locale) {
		uselocale(self->locale);
		if ((self->edit = start_libedit(term)))
			configure(self);
		uselocale(LC_GLOBAL_LOCALE);
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
	if (!self->edit)
		editor_free(take_ptr(&self));
	return self;
}

void editor_free(struct editor *editor)
{
	if (!editor)
		return;
	if (editor->edit)
		lib.el_end(editor->edit);
	if (editor->history)
		lib.history_end(editor->history);
	if (editor->locale)
		freelocale(editor->locale);
	free(editor);
	current = NULL;
}

void editor_remember(struct editor *editor, const char *command)
{
	HistEvent event;

	if (editor)
		lib.history(editor->history, &event, H_ENTER, command);
}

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

enum reading editor_read(struct editor *editor, const char *prompt, bool continues,
                         struct buf *line)
{
	if (!has_room())
		return plain_read(editor->keys, prompt, line);

	const char *newline = strrchr(prompt, '\n');
	size_t above = newline ? (size_t)(newline - prompt) + 1 : 0;
	auto_free char *last_line = decodable(prompt + above);
	int count;

	/* libedit can redraw a prompt of one line only. */
	plain_show(prompt, above);
	editor->prompt = last_line;
	editor->continues = continues;
	editor->stopped_by = 0;
	uselocale(editor->locale);

	const char *text = lib.el_gets(editor->edit, &count);

	uselocale(LC_GLOBAL_LOCALE);
	editor->prompt = NULL;
	if (editor->stopped_by == KEY_INTERRUPT)
		return READ_INTERRUPTED;
	if (editor->stopped_by || !text)
		return READ_END;
	buf_add_str(line, text);
	return READ_LINE;
}
