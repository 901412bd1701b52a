/* The line's text is only a hint here: at worst a container stays that was not needed. */
#include "init/reuse.h"

#include "base/text.h"
#include "wire/shell_state.h"

static bool is_at_command(const char *line, const char *at)
{
	while (at > line && strchr(" \t", at[-1]))
		at--;
	return at == line || strchr(";&|{\n", at[-1]);
}

/* What follows the last command that starts with this text, or NULL. */
static const char *after_command(const char *line, const char *start)
{
	const char *rest = NULL;

	for (const char *at = line; (at = strstr(at, start)); at++)
		if (is_at_command(line, at))
			rest = at + strlen(start);
	return rest;
}

/* What follows the last `&` that is an operator by itself, or NULL. */
static const char *after_job(const char *line)
{
	const char *rest = NULL;

	for (const char *at = line; (at = strchr(at, '&')); at++)
		if (at > line && !strchr("&<>|;", at[-1]) && at[1] != '&' && at[1] != '>')
			rest = at + 1;
	return rest;
}

static bool is_line_end(const char *rest)
{
	if (rest)
		rest += strspn(rest, " \t;");
	return rest && (!rest[0] || (rest[0] == '#' && !strchr(rest, '\n')));
}

static bool makes_own_state(const char *line)
{
	static const char *const starts[] = { "RANDOM=", "PWD=",      "unset PWD", "getopts ",
		                              "enable ", "history -", "bind " };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (after_command(line, starts[i]))
			return true;
	return false;
}

void reuse_decide(struct reuse *reuse, const struct line_end *end)
{
	const struct leftovers *left = end->left;
	const char *job = end->had_job ? after_job(end->line) : NULL;
	bool has_waited = is_line_end(after_command(end->line, "wait"));
	/* Also for <(...), and for a killed job of a function's, which no text or list shows. */
	bool may_be_awaited = end->had_job && end->wait_follows && !has_waited;

	/* Bash no longer lists a job that a signal has ended, and still remembers its status. */
	reuse->knows_jobs |= end->lists_jobs || (job && !strstr(job, "wait"));
	reuse->knows_jobs &= !has_waited;
	reuse->has_own_state |= makes_own_state(end->line);

	bool is_needed = reuse->knows_jobs || may_be_awaited || reuse->has_own_state ||
	                 left->has_processes || left->has_open_files ||
	                 left->is_in_removed_directory || (end->flags & SHELL_STATE_DEBUG_TRAP);
	/* What the jobs and descriptors have written is yet to be read. */
	bool holds_results = !end->is_saved || (left->has_written && !end->keeps_files);

	reuse->is_kept = is_needed || (reuse->is_kept && holds_results);
}

bool line_end_loses_purpose(const struct line_end *end)
{
	return end->left->has_open_files ||
	       (!end->keeps_jobs && end->lists_jobs && is_line_end(after_job(end->line)));
}

const char *line_end_losses(const struct line_end *end)
{
	if (end->left->has_open_files)
		return "files opened by exec";
	if (end->keeps_jobs)
		return NULL;
	return line_end_loses_purpose(end) || (end->lists_jobs && end->left->has_processes) ? "jobs"
	                                                                                    : NULL;
}
