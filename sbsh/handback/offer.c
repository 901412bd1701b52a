#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/signals.h"
#include "handback/handback.h"
#include "handback/saved.h"

static bool is_at_terminal(void)
{
	return isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static bool has_work(const struct session_entry *session)
{
	auto_saved struct saved saved = SAVED_NONE;
	auto_buf struct buf notes = { 0 };
	struct error ignored;

	return saved_open(session, &saved, &notes, &ignored) == 0 && !work_is_empty(&saved.work);
}

/* A signal, such as Ctrl-C's, counts as the end of input. */
static ssize_t read_answer(char *line, size_t size)
{
	auto_close int signal_fd = signals_open((const int[]){ SIGHUP, SIGINT, SIGTERM, 0 });
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };

	poll(fds, ARRAY_LEN(fds), -1);
	return signals_next(signal_fd) ? 0 : read(STDIN_FILENO, line, size);
}

/*
 * Only a whole word or its first letter counts, and nothing that came before the question: the
 * agent's output can make a terminal send text.
 */
static char ask(void)
{
	static const char *const words[] = { "apply", "view", "keep" };
	char line[256];

	for (;;) {
		tcflush(STDIN_FILENO, TCIFLUSH);
		fputs("sbsh: [a]pply, [v]iew or [k]eep these changes? [k] ", stderr);

		ssize_t len = read_answer(line, sizeof(line) - 1);

		if (len <= 0) {
			fputc('\n', stderr);
			return 'k';
		}
		line[len] = '\0';
		len = (ssize_t)strcspn(line, "\r\n");
		if (len == 0)
			return 'k';
		for (size_t i = 0; i < ARRAY_LEN(words); i++)
			if (strncasecmp(line, words[i], (size_t)len) == 0 &&
			    (len == 1 || !words[i][len]))
				return words[i][0];
	}
}

static int tell_failure(int result, const struct error *err)
{
	if (result < 0)
		say("%s", err->text);
	return result;
}

bool handback_offer(const struct session_entry *session, const char *log_path)
{
	struct error err;
	char answer;

	if (!is_at_terminal() || !has_work(session))
		return false;
	tell_failure(handback_diff(session, true, &err), &err);
	while ((answer = ask()) == 'v')
		tell_failure(handback_diff(session, false, &err), &err);
	return answer == 'a' &&
	       tell_failure(handback_apply(session, log_path, false, &err), &err) == 0;
}
