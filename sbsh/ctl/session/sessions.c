/* sbshctl sessions. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "ctl/ctl.h"
#include "ctl/log/show.h"
#include "ctl/session/flags.h"
#include "handback/saved.h"

#define USER_WIDTH 8
#define NAME_WIDTH 16

static const char usage[] =
	"usage: sbshctl sessions [--user NAME] [--json]\n\n"
	"Lists your sessions from agent-sandbox, and for root those of every account, each with\n"
	"the changed files and the commits that have not been applied.\n";

static uint64_t age_of(const struct session_entry *session)
{
	uint64_t now = (uint64_t)time(NULL);

	return now > session->began ? now - session->began : 0;
}

static void add_json(struct buf *line, const struct session_entry *session, const struct work *work)
{
	json_auto_t *object = json_object();

	record_text(object, "user", session->user);
	record_text(object, "session", *session->name ? session->name : NULL);
	record_text(object, "workspace", session->workspace);
	record_number(object, "age_s", age_of(session));
	record_number(object, "files", work_count_changes(work));
	record_number(object, "commits", work->commit_count);
	record_number(object, "jobs", session->job_count);
	record_set(object, "live", json_boolean(session->is_live));
	record_dump(object, line);
}

static void add_row(struct buf *line, const struct session_entry *session, const struct work *work)
{
	auto_buf struct buf age = { 0 };

	show_duration(&age, age_of(session) * 1000);
	show_word(line, session->user ?: "", USER_WIDTH);
	show_word(line, session->name, NAME_WIDTH);
	buf_printf(line, "%8s  %5zu  %7" PRIu64 "  %4zu  ", buf_str(&age), work_count_changes(work),
	           work->commit_count, session->job_count);
	text_add_visible(line, session->workspace, strlen(session->workspace));
}

/* Returns whether its work could be read. */
static bool print_session(const struct session_entry *session, bool as_json)
{
	auto_saved struct saved saved = SAVED_NONE;
	auto_buf struct buf notes = { 0 };
	auto_buf struct buf line = { 0 };
	struct error err;
	int result = saved_open(session, &saved, &notes, &err);

	(as_json ? add_json : add_row)(&line, session, &saved.work);
	show_line(&line);
	fflush(stdout);
	fputs(buf_str(&notes), stderr);
	if (result < 0)
		say("%s", err.text);
	return result == 0;
}

static int run(const struct session_flags *flags, struct error *err)
{
	auto_session_list struct session_list list = { 0 };
	bool all_read = true;

	if (!flags->user && geteuid() == 0)
		TRY(session_list("", &list, err));
	TRY(session_flags_list(flags, &list, err));
	if (!flags->json)
		printf("%-*s  %-*s  %8s  FILES  COMMITS  JOBS  WORKSPACE\n", USER_WIDTH, "USER",
		       NAME_WIDTH, "SESSION", "AGE");
	for (size_t i = 0; i < list.len; i++)
		all_read &= print_session(&list.items[i], flags->json);
	return all_read ? 0 : STATUS_FAILED;
}

int ctl_sessions(int argc, char **argv)
{
	return session_command_main(&(struct session_command){ usage, "user json", run }, argc,
	                            argv);
}
