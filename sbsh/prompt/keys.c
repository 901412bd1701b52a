#include "prompt/keys.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/signals.h"
#include "base/terminal.h"

#define TAKE_BYTES 4096

int keys_open(struct keys *ret_keys)
{
	static const int wanted[] = { SIGINT, SIGWINCH, SIGHUP, SIGTERM, SIGQUIT, SIGTSTP, 0 };

	*ret_keys = (struct keys){ .signal_fd = signals_open(wanted) };
	return ret_keys->signal_fd < 0 ? ret_keys->signal_fd : 0;
}

void keys_close(struct keys *keys)
{
	buf_free(&keys->typed);
	fd_close(&keys->signal_fd);
}

void keys_begin(struct keys *keys)
{
	tcgetattr(STDIN_FILENO, &keys->modes);

	struct termios raw = keys->modes;

	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	terminal_go_raw(STDIN_FILENO, &raw, &keys->typed);
}

static void forget_used(struct keys *keys)
{
	buf_drop_front(&keys->typed, keys->next);
	keys->next = 0;
}

void keys_end(struct keys *keys)
{
	forget_used(keys);
	tcsetattr(STDIN_FILENO, TCSANOW, &keys->modes);
}

bool keys_are_waiting(struct keys *keys)
{
	if (keys->next < keys->typed.len)
		return true;
	forget_used(keys);
	if (!terminal_take(STDIN_FILENO, TAKE_BYTES, &keys->typed))
		keys->ending_signal = SIGHUP;
	return keys->typed.len > 0;
}

/* 0 if no signal matters. */
static int key_of_signal(struct keys *keys)
{
	for (int number; !keys->ending_signal && (number = signals_next(keys->signal_fd));) {
		if (number == SIGINT) {
			keys->next = keys->typed.len;
			return KEY_INTERRUPT;
		}
		if (number == SIGWINCH)
			return KEY_RESIZE;
		if (number == SIGHUP || number == SIGTERM)
			keys->ending_signal = number;
	}
	return keys->ending_signal ? KEY_END : 0;
}

int keys_next(struct keys *keys)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { keys->signal_fd, POLLIN, 0 } };
	int key;

	while (!(key = key_of_signal(keys))) {
		if (keys_are_waiting(keys))
			return (unsigned char)keys->typed.data[keys->next++];
		if (!keys->ending_signal)
			poll(fds, ARRAY_LEN(fds), -1);
	}
	return key;
}

void keys_discard(struct keys *keys)
{
	int key;

	keys_begin(keys);
	do
		keys->next = keys->typed.len;
	while ((key = keys_next(keys)) != KEY_INTERRUPT && key != KEY_END);
	keys_end(keys);
}
