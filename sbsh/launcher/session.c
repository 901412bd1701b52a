#include "launcher/session.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "audit/id.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "handback/handback.h"
#include "launcher/patch.h"
#include "sessions/directory.h"

#define RUN_NAME_DIGITS 10

static int set_keys(const struct options *options, struct policy *policy, struct error *err)
{
	if (options->session || options->patch)
		TRY(policy_override(policy, options->session ? "--session" : "--patch", "writes",
		                    "keep", err));
	if (options->patch && !options->session)
		TRY(policy_override(policy, "--patch", "keep_for", "none", err));
	return 0;
}

/* Returns whether it has set the variable, for a caller with --log and no home to write in. */
static bool keep_state_beside_log(const struct options *options, const char *log_path)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (!options->log || geteuid() == 0 || (state && state[0] == '/') ||
	    (home && home[0] == '/' && access(home, W_OK) == 0))
		return false;

	auto_free char *dir = xstrndup(log_path, (size_t)(path_name(log_path) - log_path));

	if (setenv("XDG_STATE_HOME", dir, 1) < 0)
		out_of_memory();
	return true;
}

int run_session_choose(const struct options *options, const char *workspace, struct engine *engine,
                       struct run_session *ret_session, struct error *err)
{
	const char *log = engine->log_path;
	bool is_beside_log = keep_state_beside_log(options, log);
	char id[RECORD_ID_SIZE];

	record_new_id(id);
	*ret_session = (struct run_session){
		.dir = session_dir_of_caller(),
		.name = options->session ? xstrdup(options->session)
		                         : xasprintf("run-%.*s", RUN_NAME_DIGITS, id),
		.workspace = workspace,
		.options = options,
		.log_path = log,
		.is_beside_log = is_beside_log,
	};
	engine->sessions_dir = ret_session->dir;
	engine->session = ret_session->name;
	engine->session_owner = options->session ? 0 : getpid();
	/* For the records. */
	if (options->session && setenv("SBSH_SESSION", options->session, 1) < 0)
		out_of_memory();
	return set_keys(options, engine->policy, err);
}

/* NULL if the run has had no session, or that has ended without work. */
static const struct session_entry *find(const struct run_session *session,
                                        struct session_list *list)
{
	auto_free char *name = session_dir_name(session->workspace, session->name);
	auto_close int dir_fd = open(session->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	session_list_free(list);
	if (dir_fd >= 0)
		session_dir_add(dir_fd, name, NULL, list);
	return list->len > 0 ? &list->items[0] : NULL;
}

static bool offer(const struct run_session *session, const struct session_entry *entry, int status)
{
	const struct options *options = session->options;

	if (options->mcp || options->prefix.project || status == STATUS_SIGNAL_BASE + SIGHUP ||
	    status == STATUS_SIGNAL_BASE + SIGTERM)
		return false;
	return handback_offer(entry, session->log_path);
}

static void tell_how_to_take(const struct run_session *session, const struct session_entry *entry)
{
	auto_free char *apply = session_command(entry, "apply");
	auto_buf struct buf line = { 0 };

	if (session->is_beside_log) {
		buf_add_str(&line, "XDG_STATE_HOME=");
		text_add_quoted(&line, getenv("XDG_STATE_HOME"));
		buf_add_char(&line, ' ');
	}
	buf_add_str(&line, apply);
	if (session->options->log) {
		buf_add_str(&line, " --log ");
		text_add_quoted(&line, session->log_path);
	}
	say("this run's changes are kept for %d days; take them with: %s", UNNAMED_KEPT_DAYS,
	    buf_str(&line));
}

static void end_unnamed(const struct run_session *session, const struct session_entry *live,
                        enum delivery delivery)
{
	auto_session_list struct session_list found = { 0 };
	struct error err;

	if (live->job_count > 0)
		say("this run's jobs have ended with it; --session NAME keeps them");
	if (session_stop(live, &err) < 0)
		say("%s", err.text);

	const struct session_entry *entry = find(session, &found);

	if (!entry)
		return;
	if (delivery != DELIVERED_ALL && entry->loss)
		say("%s", entry->loss);
	if (delivery == DELIVERED_ALL || !session_has_saved_work(entry))
		session_reset(entry, &err);
	else if (delivery == DELIVERED_BY_APPLY)
		say("what was not applied is kept for %d days; reach it with --session %s",
		    UNNAMED_KEPT_DAYS, entry->name);
	else if (delivery != DELIVERED_FILES) /* The patch's line on commits has said how. */
		tell_how_to_take(session, entry);
}

int run_session_finish(const struct run_session *session, int patch_fd, int status)
{
	auto_session_list struct session_list found = { 0 };
	const struct session_entry *entry = find(session, &found);
	enum delivery delivery = DELIVERED_NOTHING;

	if (patch_fd >= 0)
		delivery = patch_write(session->options->patch, patch_fd, entry);
	else if (entry && offer(session, entry, status))
		delivery = DELIVERED_BY_APPLY;
	if (entry && !session->options->session)
		end_unnamed(session, entry, delivery);
	return patch_fd >= 0 && delivery == DELIVERED_NOTHING ? STATUS_FAILED : status;
}

void run_session_free(struct run_session *session)
{
	free(session->dir);
	free(session->name);
}
