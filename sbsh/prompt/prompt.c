#include "prompt/prompt.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "prompt/editor.h"

#define READ_BYTES (64 * 1024)

struct prompt {
	struct shell shell;
	struct splitter splitter;
	struct keys keys;
	struct editor *editor;
};

static bool next_command(struct prompt *self, bool at_end, struct piece *ret_piece)
{
	bool extglob = self->shell.shell_state.state.flags & SHELL_STATE_EXTGLOB;

	return !self->shell.has_ended &&
	       splitter_next(&self->splitter,
	                     (extglob ? SPLIT_EXTGLOB : 0) | (at_end ? SPLIT_AT_END : 0),
	                     ret_piece);
}

/* Returns the signal that came before any input, or 0. */
static int await_input(int signal_fd)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

	poll(fds, ARRAY_LEN(fds), -1);
	return fds[1].revents ? signals_next(signal_fd) : 0;
}

static int run_script(struct prompt *self, bool outlasts_signals, struct error *err)
{
	auto_close int signal_fd = outlasts_signals ? client_open_ending_signals() : -1;
	auto_buf struct buf no_keys = { 0 };
	char text[READ_BYTES];
	struct piece piece;
	ssize_t got = 1;

	while (got != 0 && !self->shell.has_ended) {
		int number = await_input(signal_fd);

		if (number) {
			self->shell.shell_state.status = STATUS_SIGNAL_BASE + (uint32_t)number;
			return 0;
		}
		got = read(STDIN_FILENO, text, sizeof(text));
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return error_set(err, errno, "cannot read the script");
		splitter_add(&self->splitter, text, got > 0 ? (size_t)got : 0);
		for (; next_command(self, got == 0, &piece); free(piece.text)) {
			self->shell.shell_state.wait_follows =
				strstr(splitter_rest(&self->splitter), "wait");
			shell_run(&self->shell, &piece, &no_keys);
		}
	}
	shell_end(&self->shell);
	return 0;
}

static void show(const char *text)
{
	(void)fd_write_all(STDERR_FILENO, text, strlen(text));
}

static enum reading read_line(struct prompt *self)
{
	const struct shell_snapshot *state = &self->shell.shell_state.state;
	bool continues = splitter_is_within(&self->splitter);
	const char *prompt = continues ? state->ps2 : state->ps1;
	auto_buf struct buf line = { 0 };

	keys_begin(&self->keys);

	/* Whoever has turned the echo off is a program, and wants no editing. */
	enum reading reading = self->editor && (self->keys.modes.c_lflag & ECHO)
	                               ? editor_read(self->editor, prompt, continues, &line)
	                               : plain_read(&self->keys, prompt, &line);

	keys_end(&self->keys);
	if (reading == READ_LINE || reading == READ_LOST)
		splitter_add(&self->splitter, line.data, line.len);
	return reading;
}

/*
 * The rest of a command that has been dropped must not be taken for further commands. Only the
 * user can tell where it ends, since a paste may stall for any length of time.
 */
static void drop_input(struct prompt *self)
{
	say("all further input is dropped; press Ctrl-C to go on");
	splitter_free(&self->splitter);
	keys_discard(&self->keys);
	show("^C\n");
}

static void drop_lost_command(struct prompt *self)
{
	struct piece piece;
	bool is_cut_short = false;

	for (; next_command(self, false, &piece); free(piece.text))
		is_cut_short |= piece.is_last;
	if (is_cut_short || splitter_is_within(&self->splitter))
		drop_input(self);
}

static void run_typed(struct prompt *self, struct piece *piece)
{
	const struct shell_state *shell_state = &self->shell.shell_state;
	bool is_too_long = strlen(piece->text) > LINE_BYTES_MAX;

	if (!is_too_long)
		editor_remember(self->editor, piece->text);
	shell_run(&self->shell, piece, &self->keys.typed);
	if (piece->is_last) /* Ctrl-D has ended the command, not the shell. */
		self->shell.has_ended = false;
	if (shell_state->status == STATUS_SIGNAL_BASE + SIGINT && shell_state->fate != FATE_GOES_ON)
		show("\n");
	/* Ctrl-C came before the command had a terminal to discard them. */
	if (shell_state->status == STATUS_SIGNAL_BASE + SIGINT && shell_state->fate == FATE_UNKNOWN)
		buf_resize(&self->keys.typed, 0);
	if (is_too_long)
		drop_input(self);
	free(piece->text);
}

static void converse(struct prompt *self)
{
	struct piece piece;

	while (!self->shell.has_ended) {
		enum reading reading = read_line(self);

		if (self->keys.ending_signal) {
			self->shell.shell_state.status =
				STATUS_SIGNAL_BASE + (uint32_t)self->keys.ending_signal;
			return;
		}
		if (reading == READ_INTERRUPTED) {
			show("^C\n");
			splitter_free(&self->splitter);
			self->shell.shell_state.status = STATUS_SIGNAL_BASE + SIGINT;
		} else if (reading == READ_LOST) {
			drop_lost_command(self);
		} else if (reading == READ_END) {
			self->shell.has_ended = !splitter_is_within(&self->splitter);
			show(self->shell.has_ended ? "exit\n" : "\n");
		}
		while (next_command(self, reading == READ_END, &piece))
			run_typed(self, &piece);
	}
	shell_end(&self->shell);
}

static int run_prompt(struct prompt *self, struct error *err)
{
	struct termios modes;
	int result = tcgetattr(STDIN_FILENO, &modes) < 0 ? -errno : keys_open(&self->keys);

	if (result < 0)
		return error_set(err, -result, "cannot use the terminal");
	self->editor = editor_new(&self->keys, &self->shell);
	converse(self);
	editor_free(self->editor);
	keys_close(&self->keys);
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	return 0;
}

int prompt_run(const struct client *client, bool outlasts_signals)
{
	bool interactive = isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
	struct prompt self = { 0 };
	struct error err;
	int result = shell_open(client, interactive, &self.shell, &err);

	if (result == 0)
		result = interactive ? run_prompt(&self, &err)
		                     : run_script(&self, outlasts_signals, &err);
	if (result < 0)
		say("%s", err.text);
	shell_close(&self.shell);
	splitter_free(&self.splitter);
	return result < 0 ? STATUS_FAILED : (int)self.shell.shell_state.status;
}
