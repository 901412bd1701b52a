#include "runner/keyboard.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/terminal.h"
#include "wire/shell_state.h"

/* A terminal takes this much in one piece. */
#define PIECE_BYTES 2048
/* Leaves room for what the two terminals hold. */
#define WAITING_BYTES_MAX (TYPED_BYTES_MAX / 2)
#define LOOK_AGAIN_MS 10

static void pass_on(struct keyboard *self, size_t max)
{
	ssize_t sent = input_log_write(self->log, self->waiting.data,
	                               self->waiting.len < max ? self->waiting.len : max);

	if (sent > 0)
		buf_drop_front(&self->waiting, (size_t)sent);
}

/*
 * A long paste would otherwise be echoed again by each of its commands. The keys are not captured,
 * since they may answer a password prompt that is yet to come.
 */
static void pass_on_unseen(struct keyboard *self)
{
	struct termios modes;

	if (self->waiting.len == 0 || tcgetattr(self->master, &modes) < 0)
		return;

	struct termios silent = modes;

	silent.c_lflag &= ~(tcflag_t)(ECHO | ECHONL | EXTPROC);
	tcsetattr(self->master, TCSANOW, &silent);
	pass_on(self, PIECE_BYTES);
	self->holds_back = terminal_has_unread(self->master) && self->waiting.len > 0;
	tcsetattr(self->master, TCSANOW, &modes);
}

/* Ctrl-C does not wait its turn: as on any terminal, it discards what was typed before it. */
static void hurry_interrupt(struct keyboard *self, size_t from)
{
	struct termios modes;

	if (tcgetattr(self->master, &modes) < 0 || !(modes.c_lflag & ISIG) || !modes.c_cc[VINTR])
		return;

	const char *keys = buf_str(&self->waiting);
	const char *found = memchr(keys + from, modes.c_cc[VINTR], self->waiting.len - from);

	if (!found)
		return;
	buf_drop_front(&self->waiting, (size_t)(found - keys));
	self->holds_back = false;
}

static void *relay_keys(void *argument)
{
	struct keyboard *self = argument;
	bool hung_up = false;

	for (;;) {
		size_t had = self->waiting.len;
		struct pollfd fds[] = {
			{ self->stop_fd, POLLIN, 0 },
			{ hung_up || had >= WAITING_BYTES_MAX ? -1 : self->from, POLLIN, 0 },
			{ had > 0 && !self->holds_back ? self->master : -1, POLLOUT, 0 },
		};

		poll(fds, ARRAY_LEN(fds), self->holds_back ? LOOK_AGAIN_MS : -1);
		if (fds[0].revents || (fds[2].revents & POLLHUP))
			return NULL;
		if (fds[1].revents) {
			hung_up = !terminal_take(self->from, WAITING_BYTES_MAX, &self->waiting);
			hurry_interrupt(self, had);
		}
		if (fds[2].revents)
			pass_on(self, SIZE_MAX);
		self->holds_back = self->holds_back && terminal_has_unread(self->master);
	}
}

int keyboard_start(struct keyboard *keyboard)
{
	keyboard->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (keyboard->stop_fd < 0)
		return -errno;
	pass_on_unseen(keyboard);

	int result = pthread_create(&keyboard->thread, NULL, relay_keys, keyboard);

	keyboard->is_running = result == 0;
	return -result;
}

void keyboard_finish(struct keyboard *keyboard)
{
	struct buf unread = { 0 };
	struct termios raw;

	if (!keyboard->is_running)
		return;
	eventfd_write(keyboard->stop_fd, 1);
	pthread_join(keyboard->thread, NULL);

	auto_close int inner = terminal_open_inner(keyboard->master);

	if (tcgetattr(inner, &raw) == 0) {
		keyboard->echoes = raw.c_lflag & ECHO;
		cfmakeraw(&raw);
		terminal_go_raw(inner, &raw, &unread);
		terminal_take(inner, TYPED_BYTES_MAX - WAITING_BYTES_MAX, &unread);
	}
	buf_add(&unread, keyboard->waiting.data, keyboard->waiting.len);
	buf_free(&keyboard->waiting);
	if (unread.len > TYPED_BYTES_MAX)
		buf_resize(&unread, TYPED_BYTES_MAX);
	keyboard->waiting = unread;
}
