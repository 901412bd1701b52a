#include "runner/screen.h"

#include <ctype.h>
#include <string.h>
#include <termios.h>

#define PRIVATE_MODE "\033[?"
#define MODE_MAX 100000

/* Takes a byte of the parameters of ESC [ ?, or the letter that ends them. */
static void scan_parameter(struct screen *screen, char byte)
{
	if (isdigit((unsigned char)byte) && screen->mode < MODE_MAX) {
		screen->mode = screen->mode * 10 + (unsigned)(byte - '0');
		return;
	}
	screen->names_alternate |=
		screen->mode == 47 || screen->mode == 1047 || screen->mode == 1049;
	screen->mode = 0;
	if (byte == ';')
		return;
	if (screen->names_alternate && (byte == 'h' || byte == 'l'))
		screen->is_alternate = byte == 'h';
	screen->names_alternate = false;
	screen->matched = byte == PRIVATE_MODE[0];
}

void screen_scan(struct screen *screen, const char *data, size_t len)
{
	for (const char *at = data, *end = data + len; at < end; at++) {
		if (screen->matched == 0 && !(at = memchr(at, PRIVATE_MODE[0], (size_t)(end - at))))
			return;
		if (screen->matched == strlen(PRIVATE_MODE))
			scan_parameter(screen, *at);
		else if (*at == PRIVATE_MODE[screen->matched])
			screen->matched++;
		else
			screen->matched = *at == PRIVATE_MODE[0];
	}
}

bool screen_is_taken(const struct screen *screen, int terminal_fd)
{
	struct termios modes;

	return screen->is_alternate ||
	       (tcgetattr(terminal_fd, &modes) == 0 && !(modes.c_lflag & ICANON));
}
