/* The prompt's side of line editing: it reads the keys and completes, and sbsh-editor draws. */
#include "prompt/editor.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "prompt/child.h"
#include "prompt/complete.h"

#define COLUMNS_MIN 40
#define KEYS_AT_ONCE 4096
#define TERM_BYTES_MAX 64
#define TERM_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"

struct editor {
	struct keys *keys;
	struct shell *shell;
	struct child child;
	bool continues;
	struct buf given; /* The keys of the line that is being read. */
	int stopped_by;   /* KEY_INTERRUPT, KEY_END or 0. */
};

/* libedit crashes in a very narrow window. For a width of 0 it has a default. */
static bool has_room(void)
{
	struct winsize size = { 0 };

	ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
	return size.ws_col == 0 || size.ws_col >= COLUMNS_MIN;
}

/* If this fails the editor has died, which the next answer shows. */
static void tell(struct editor *self, enum editor_message type, const char *data, size_t len)
{
	(void)editor_message_send(&self->child.channel, type, data, len);
}

static void give_keys(struct editor *self)
{
	char keys[KEYS_AT_ONCE];
	size_t len = 0;
	int key;

	do {
		key = keys_next(self->keys);
		if (key >= 0)
			keys[len++] = (char)key;
	} while (key == KEY_RESIZE ? !has_room()
	                           : key >= 0 && !iscntrl(key) && len < sizeof(keys) &&
	                                     keys_are_waiting(self->keys));
	buf_add(&self->given, keys, len);
	if (key >= 0) {
		tell(self, EDITOR_KEYS, keys, len);
	} else if (key == KEY_RESIZE) {
		tell(self, EDITOR_RESIZE, keys, len);
	} else {
		self->stopped_by = key;
		tell(self, EDITOR_STOP, "", 0);
	}
}

static void give_completion(struct editor *self, const char *before)
{
	auto_buf struct buf addition = { 0 };
	auto_buf struct buf choices = { 0 };
	bool is_pasted = keys_are_waiting(self->keys);

	/* A tab that indents, or that is pasted and completes nothing, is meant as a tab. */
	if (!before[strspn(before, " \t")] ||
	    (is_pasted && (self->continues || strchr(" \t'\"", before[strlen(before) - 1]))))
		buf_add_char(&addition, '\t');
	else
		complete(self->shell, before, &addition, &choices);
	if (is_pasted && addition.len == 0)
		buf_add_char(&addition, '\t');
	if (addition.len > 0 || choices.len == 0) {
		tell(self, EDITOR_INSERT, buf_str(&addition), addition.len);
		return;
	}
	fprintf(stderr, "\n%s", choices.data);
	tell(self, EDITOR_REDRAW, "", 0);
}

/* The name is looked up before the editor is confined. */
static bool can_edit(const char *term)
{
	return term && isalnum((unsigned char)term[0]) && !term[strspn(term, TERM_BYTES)] &&
	       strlen(term) <= TERM_BYTES_MAX && !streq(term, "dumb");
}

struct editor *editor_new(struct keys *keys, struct shell *shell)
{
	const char *term = getenv("TERM");
	struct termios modes;
	struct error err;

	if (!can_edit(term) || tcgetattr(STDIN_FILENO, &modes) < 0)
		return NULL;

	struct editor *self = xmalloc(sizeof(*self));

	*self = (struct editor){ .keys = keys, .shell = shell };
	if (child_start(term, &self->child, &err) < 0) {
		say("there is only plain editing: %s", err.text);
		editor_free(take_ptr(&self));
	}
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	return self;
}

void editor_free(struct editor *editor)
{
	if (!editor)
		return;
	child_stop(&editor->child);
	buf_free(&editor->given);
	free(editor);
}

void editor_remember(struct editor *editor, const char *command)
{
	if (editor && editor->child.channel.fd >= 0)
		tell(editor, EDITOR_REMEMBER, command, strlen(command));
}

static enum reading read_lost_line(struct editor *self, struct buf *line)
{
	enum reading reading = READ_LINE;

	buf_add(line, self->given.data, self->given.len);

	char *last = &line->data[line->len - 1];

	if (*last == '\r' || *last == '\n')
		*last = '\n';
	else
		reading = plain_read(self->keys, "", line);
	return reading == READ_LINE ? READ_LOST : reading;
}

static enum reading give_up(struct editor *self, int result, const char *prompt, struct buf *line)
{
	int signal = child_stop(&self->child);

	if (result != -EINTR) {
		plain_show("\n", 1);
		say("the line editor has ended%s%s; %sediting is plain from now on",
		    signal ? " with SIG" : "", signal ? sigabbrev_np(signal) ?: "RT" : "",
		    self->given.len ? "what was typed is dropped, and " : "");
	}
	if (self->stopped_by)
		return self->stopped_by == KEY_INTERRUPT ? READ_INTERRUPTED : READ_END;
	if (result == -EINTR)
		return plain_read(self->keys, "",
		                  line); /* plain_read() handles the pending signal. */
	return self->given.len ? read_lost_line(self, line) : plain_read(self->keys, prompt, line);
}

enum reading editor_read(struct editor *editor, const char *prompt, bool continues,
                         struct buf *line)
{
	if (editor->child.channel.fd < 0 || !has_room())
		return plain_read(editor->keys, prompt, line);

	const char *newline = strrchr(prompt, '\n');
	size_t above = newline ? (size_t)(newline - prompt) + 1 : 0;
	struct bytes text;
	int type;

	/* libedit can redraw a prompt of one line only. */
	plain_show(prompt, above);
	editor->continues = continues;
	buf_resize(&editor->given, 0);
	editor->stopped_by = 0;
	tell(editor, EDITOR_READ, prompt + above, strlen(prompt + above));
	while ((type = child_hear(&editor->child, &text)) != EDITOR_LINE && type != EDITOR_END) {
		if (type == EDITOR_WANT_KEYS)
			give_keys(editor);
		else if (type == EDITOR_COMPLETE)
			give_completion(editor, text.data);
		else
			return give_up(editor, type, prompt, line);
	}
	if (editor->stopped_by == KEY_INTERRUPT)
		return READ_INTERRUPTED;
	if (editor->stopped_by || type == EDITOR_END)
		return READ_END;
	buf_add_str(line, text.data);
	return READ_LINE;
}
