/* sbshctl approve --watch: puts each waiting request to the person at the terminal. */
#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"
#include "ctl/approve/parts.h"

#define LOOK_AGAIN_MS 100
/* So that an answer meant for a request that has gone cannot land on the next request. */
#define SETTLE_MS 1500
#define ANSWER_BYTES_MAX 64

struct watcher {
	struct loggers *loggers;
	struct strv shown; /* Ids that have been shown, and still wait. */
	bool has_input;
};

static bool is_listed(const struct approval_list *list, const char *id)
{
	for (size_t i = 0; i < list->len; i++)
		if (approval_has(list->items[i].entry, "approval", id))
			return true;
	return false;
}

/* Byte by byte, so that poll() sees what is left. Returns whether the line is whole. */
static bool read_answer(struct watcher *watcher, struct buf *answer)
{
	char byte;

	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, LOOK_AGAIN_MS) > 0) {
		watcher->has_input = read(STDIN_FILENO, &byte, 1) == 1;
		if (!watcher->has_input || byte == '\n')
			return true;
		if (answer->len < ANSWER_BYTES_MAX)
			buf_add_char(answer, byte);
	}
	return false;
}

/* Returns 1 with an answer, and 0 if the request no longer waits. */
static int await_answer(struct watcher *watcher, const char *id, struct buf *answer,
                        struct error *err)
{
	tcflush(STDIN_FILENO, TCIFLUSH);
	printf("Allow it? [y]es, [n]o, or for a time such as 1h: ");
	fflush(stdout);
	while (!read_answer(watcher, answer)) {
		auto_approval_list struct approval_list waiting = { 0 };

		TRY(loggers_list(watcher->loggers, LIST_WATCHED, NULL, &waiting, err));
		if (is_listed(&waiting, id))
			continue;
		puts("\nIt waits no longer.");
		fflush(stdout);
		poll(NULL, 0, isatty(STDIN_FILENO) ? SETTLE_MS : 0);
		return 0;
	}
	return 1;
}

static int obey(const struct approval *approval, const char *answer, struct error *err)
{
	uint64_t duration_ms;

	if (text_lists("y Y yes", answer))
		return approval_decide_aloud(approval, "once", 0, err);
	if (text_lists("n N no", answer))
		return approval_decide_aloud(approval, "refuse", 0, err);
	TRY(approval_read_duration(answer, &duration_ms, err));
	return approval_decide_aloud(approval, "for", duration_ms, err);
}

/* Without input it only shows what waits, for `sbshctl approve ID` elsewhere. */
static int put_to_person(struct watcher *watcher, const struct approval *approval,
                         struct error *err)
{
	approval_print(approval, false);
	while (watcher->has_input) {
		auto_buf struct buf answer = { 0 };
		int has_answer = await_answer(watcher, approval_text(approval->entry, "approval"),
		                              &answer, err);

		if (has_answer <= 0)
			return has_answer;
		if (answer.len == 0)
			continue;
		if (obey(approval, answer.data, err) == 0)
			break;
		say("%s", err->text);
	}
	putchar('\n');
	return 0;
}

static int look(struct watcher *watcher, struct error *err)
{
	auto_approval_list struct approval_list waiting = { 0 };
	auto_strv struct strv shown = watcher->shown;
	const struct approval *next = NULL;

	watcher->shown = (struct strv){ 0 };
	TRY(loggers_list(watcher->loggers, LIST_WATCHED, NULL, &waiting, err));
	for (size_t i = 0; i < waiting.len; i++) {
		const char *id = approval_text(waiting.items[i].entry, "approval");

		if (next && !strv_contains(&shown, id))
			continue;
		next = strv_contains(&shown, id) ? next : &waiting.items[i];
		strv_add(&watcher->shown, id);
	}
	if (next)
		return put_to_person(watcher, next, err);
	poll(NULL, 0, LOOK_AGAIN_MS);
	return 0;
}

int approval_watch(struct loggers *loggers, struct error *err)
{
	struct watcher watcher = { loggers, .has_input = true };
	auto_approval_list struct approval_list first = { 0 };
	int result = loggers_list(loggers, LIST_WATCHED, NULL, &first, err);

	if (result == 0)
		puts("Watching for requests. Ctrl-C ends it.");
	while (result == 0 && fflush(stdout) == 0)
		result = look(&watcher, err);
	strv_free(&watcher.shown);
	return result;
}
