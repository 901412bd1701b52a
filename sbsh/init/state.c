#include "init/state.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "init/state_text.h"

#define STATUS_MAX 255

/* Takes over text. */
static void notify(struct state *state, char *text)
{
	auto_free char *line = said(text);

	buf_add_str(&state->notice, line);
	free(text);
}

static bool may_enter(struct ruleset *rules, const char *directory)
{
	auto_buf struct buf line = { 0 };
	struct line_verdict verdict;

	buf_add_str(&line, "cd ");
	text_add_quoted(&line, directory);
	line_decide(rules, buf_str(&line), &verdict);

	bool allowed = verdict.status == 0;

	line_verdict_free(&verdict);
	return allowed;
}

static void enter_nearest(struct state *state, const char *wanted)
{
	char *path = xstrndup(wanted, PATH_MAX);

	while (chdir(path) < 0 && path[1]) {
		char *slash = strrchr(path, '/');

		slash[slash == path] = '\0';
	}
	if (!streq(path, wanted))
		notify(state,
		       xasprintf("%.500s is gone with the last command's container; now in %s",
		                 wanted, path));
	state->directory = path;
}

int state_enter(struct ruleset *rules, struct bytes packed, struct state *ret_state,
                struct error *err)
{
	struct shell_state *shell_state = &ret_state->shell_state;

	*ret_state = (struct state){ .plain = ruleset_options(rules)->plain,
		                     .keeps_files = ruleset_options(rules)->writes == WRITES_KEEP,
		                     .keeps_jobs = ruleset_options(rules)->keeps_jobs,
		                     .dir_fd = -1,
		                     .script_fd = -1 };
	if (!shell_state_unpack(packed, shell_state))
		return error_msg(err, "the shell's state is damaged; start the shell again");

	const char *directory = shell_state->state.directory;

	/* A plain shell has nothing to keep, and a tool could rewrite its script. */
	if (ret_state->plain) {
		shell_state->state = shell_state_new(false).state;
		shell_state->is_script = false;
	}
	if (directory[0] == '/' && (!ret_state->plain || may_enter(rules, directory)))
		enter_nearest(ret_state, directory);
	else if (!(ret_state->directory = getcwd(NULL, 0)))
		return error_set(err, errno, "cannot find the working directory");
	shell_state->state.directory = ret_state->directory;
	return 0;
}

struct line_context state_context(const struct state *state)
{
	const struct shell_snapshot *carried = &state->shell_state.state;
	struct line_context context = { .directory = ".",
		                        .lines_before = state->shell_state.first_line - 1,
		                        .extglob = carried->flags & SHELL_STATE_EXTGLOB,
		                        .changes_names = carried->flags & SHELL_STATE_OWN_PATH,
		                        .changes_expansion =
		                                carried->flags & SHELL_STATE_OWN_EXPANSION };

	for (const char *name = carried->names; *name;) {
		size_t len = strcspn(name, "\n");

		strv_push(&context.names, xstrndup(name, len));
		name += len + (name[len] == '\n');
	}
	return context;
}

static void add_line(const struct state *state, struct buf *out)
{
	buf_add_str(out, state->line);
	buf_add_str(out, state->shell_state.is_last ? "" : state_text_epilogue(state->plain));
}

static int write_files(struct state *state, const struct strv *env)
{
	const struct shell_state *shell_state = &state->shell_state;
	bool saves = !state->plain;
	auto_free char *load = state_text_load(shell_state, state->line, state->plain);
	auto_free char *save = state_text_save(env, shell_state->interactive, false);
	auto_free char *rescue = state_text_save(env, shell_state->interactive, true);
	auto_buf struct buf start = { 0 };

	buf_add_str(&start, load);
	state_text_add_prologue(&start, shell_state);
	if (shell_state->is_script)
		add_line(state, &start);

	const char *const files[][2] = {
		{ shell_state->is_script ? STATE_SCRIPT : STATE_LOAD, start.data },
		{ STATE_VARIABLES, shell_state->state.variables },
		{ STATE_FUNCTIONS, shell_state->state.functions },
		{ STATE_SAVE, saves ? save : "" },
		{ STATE_PAUSE, saves ? state_text_pause : "" },
		{ STATE_RESCUE, saves ? rescue : "" },
	};
	int result = state_pipes_open(state->dir_fd, &state->pipes);

	for (size_t i = 0; i < ARRAY_LEN(files) && result == 0; i++)
		result = file_create(state->dir_fd, files[i][0], 0600, files[i][1]);
	return result;
}

static int run_as_script(struct state *state, struct command *command, struct error *err)
{
	state->script_fd = openat(state->dir_fd, STATE_SCRIPT, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (state->script_fd < 0 || fchdir(state->dir_fd) < 0)
		return error_set(err, errno, "cannot open the script in " STATE_DIR);
	command->script = STATE_SCRIPT;
	return 0;
}

static int run_as_line(const struct state *state, struct command *command, struct error *err)
{
	struct buf line = { 0 };

	add_line(state, &line);
	strv_add(&command->env, "BASH_ENV=" STATE_DIR "/" STATE_LOAD);
	command->is_login = state->shell_state.interactive && !state->plain;
	command->line = buf_take(&line);
	if (strlen(command->line) > LINE_BYTES_MAX)
		return error_msg(err, "a command's limit is %zu bytes here",
		                 LINE_BYTES_MAX - strlen(state_text_epilogue(state->plain)));
	return 0;
}

int state_prepare(struct state *state, struct command *command, struct error *err)
{
	struct strv env = { 0 };

	for (size_t i = 0; i < command->env.len; i++)
		if (!text_after(command->env.items[i], "PWD=") &&
		    !text_after(command->env.items[i], "BASH_ENV="))
			strv_add(&env, command->env.items[i]);
	state->line = xstrdup(command->line);
	strv_free(&command->env);
	command->env = env;
	if (mkdir(STATE_DIR, 0700) < 0 ||
	    (state->dir_fd = open(STATE_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_set(err, errno, "cannot make " STATE_DIR);

	int result = write_files(state, &command->env);

	if (result < 0)
		return error_set(err, -result, "cannot write the shell's state to " STATE_DIR);
	strv_push(&command->env, xasprintf("PWD=%s", state->directory));
	return state->shell_state.is_script ? run_as_script(state, command, err)
	                                    : run_as_line(state, command, err);
}

void state_begin(struct state *state, const int streams[STREAM_COUNT])
{
	baseline_take(streams, state->script_fd, &state->baseline);
}

/* next may borrow from the shell state that it replaces. */
static void replace_shell_state(struct state *state, struct shell_state *next)
{
	auto_buf struct buf packed = { 0 };
	auto_buf struct buf traps = { 0 };

	state_text_keep_exit_trap(&state->shell_state.state, &next->state, &traps);
	shell_state_pack(next, &packed);
	shell_state_unpack(buf_bytes(&packed), &state->shell_state);
}

static void notify_loss(struct state *state)
{
	notify(state, xasprintf("this command's changes to the shell are lost: %s",
	                        state->pipes.is_too_large
	                                ? "variables and functions exceed the limit of 1 MiB"
	                                : "bash could not write them to " STATE_DIR));
}

/* If the saved state is incomplete, the previous state stays. */
static void take_saved(struct state *state, struct line_end *end)
{
	const struct leftovers *left = end->left;
	struct state_pipes *pipes = &state->pipes;
	unsigned long status = pipes->saved.len ? strtoul(pipes->saved.data, NULL, 10) : ULONG_MAX;
	const struct shell_snapshot *last = &state->shell_state.state;
	struct shell_state next = state->shell_state;
	struct saved saved;

	end->is_saved = !pipes->is_too_large && state_text_parse(&pipes->saved, &saved);
	if (end->is_saved)
		next.state = saved.state;
	end->had_job = next.state.flags & SHELL_STATE_HAD_JOB;
	next.state.flags &= ~(uint32_t)SHELL_STATE_OPEN_FILES;
	next.state.flags |= (last->flags & SHELL_STATE_HAD_JOB) |
	                    (left->has_open_files ? SHELL_STATE_OPEN_FILES : 0);
	next.state.limits = buf_str(&left->limits);
	next.state.redirections =
		left->has_open_files ? last->redirections : buf_str(&left->redirections);
	next.status = status <= STATUS_MAX ? (uint32_t)status : STATUS_FAILED;
	next.fate = FATE_GOES_ON;
	replace_shell_state(state, &next);
	end->flags = state->shell_state.state.flags;
}

/* Says what the next container will lack. Returns the line's status. */
static uint32_t report_losses(struct state *state, const struct line_end *end)
{
	struct shell_state *shell_state = &state->shell_state;
	const char *losses = shell_state->interactive ? line_end_losses(end) : NULL;

	if (losses)
		notify(state, xasprintf("at the prompt, %s end with their command; to keep them, "
		                        "start bash first%s",
		                        losses,
		                        streq(losses, "jobs") ? ", or set background = keep" : ""));
	if (end->is_saved)
		return losses && line_end_loses_purpose(end) && shell_state->status == 0
		               ? STATUS_FAILED
		               : shell_state->status;
	notify_loss(state);
	if (end->flags & SHELL_STATE_ERREXIT) /* The shell then ends, as after a refusal. */
		shell_state->fate = FATE_UNKNOWN;
	return STATUS_FAILED;
}

struct outcome state_pause(struct state *state, pid_t bash)
{
	struct leftovers left;
	struct line_end end = { .line = state->line,
		                .lists_jobs = state->pipes.has_jobs,
		                .wait_follows = state->shell_state.wait_follows,
		                .keeps_files = state->keeps_files,
		                .keeps_jobs = state->keeps_jobs,
		                .left = &left };

	unlinkat(state->dir_fd, STATE_REACHED, 0);
	leftovers_find(&state->baseline, bash, state->pipes.waiter, &left);
	if (left.has_open_files)
		filters_find(&state->baseline, bash, &state->filters);
	take_saved(state, &end);
	if (state->shell_state.is_script)
		reuse_decide(&state->reuse, &end);
	leftovers_free(&left);
	return (struct outcome){ .status = state->reuse.is_kept ? state->shell_state.status
		                                                : report_losses(state, &end),
		                 .cpu_us = left.cpu_us };
}

int state_enter_again(struct state *state, const struct command *command, pid_t bash,
                      struct error *err)
{
	auto_free char *directory = xasprintf("/proc/%d/cwd", bash);
	auto_shell_state struct shell_state sent = { 0 };
	struct shell_state *shell_state = &state->shell_state;

	if (!state->pipes.is_paused || !shell_state_unpack(command->shell_state, &sent))
		return error_msg(err, "the shell's state is damaged; start the shell again");
	if (chdir(directory) < 0)
		return error_set(err, errno, "cannot find the working directory");
	free(state->directory);
	free(state->line);
	state->directory = xstrdup(shell_state->state.directory);
	state->line = xstrdup(command->line);
	if (shell_state->status != sent.status) /* A refusal has come between. */
		shell_state->state.pipe_status = "";
	shell_state->status = sent.status;
	shell_state->first_line = sent.first_line;
	shell_state->is_last = sent.is_last;
	shell_state->wait_follows = sent.wait_follows;
	return 0;
}

int state_resume(struct state *state, bool has_command, struct error *err)
{
	auto_buf struct buf text = { 0 };

	state_text_add_prologue(&text, &state->shell_state);
	if (has_command)
		add_line(state, &text);

	int result = fd_write_all(state->script_fd, text.data, text.len);

	if (result == 0)
		result = state_pipes_resume(&state->pipes);
	return result < 0 ? error_set(err, -result, "cannot write the script to " STATE_DIR) : 0;
}

static int read_rescued(const struct state *state, struct buf *out)
{
	auto_close int fd = openat(state->dir_fd, STATE_RESCUED,
	                           O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	return S_ISREG(st.st_mode) ? fd_read_all(fd, STATE_BYTES_MAX, out) : -EINVAL;
}

static bool names_exit(const char *text)
{
	return strstr(text, "exit") || strstr(text, "logout");
}

/* Whether the line, or a function or alias that it names, has the words to end a shell. */
static bool line_may_exit(const struct state *state)
{
	const struct shell_snapshot *carried = &state->shell_state.state;
	auto_free char *names = xstrdup(carried->names);

	for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
		if (name[0] && strstr(state->line, name) &&
		    (names_exit(carried->functions) || names_exit(carried->settings)))
			return true;
	return names_exit(state->line);
}

/*
 * The statuses are bash's for an error in an expansion, such as ${unset?}, and only the text tells
 * that from an exit. Nothing is saved after an exec, or if the line has set its own EXIT trap.
 */
static bool died_of_error(const struct state *state, const struct saved *saved, uint32_t status)
{
	uint32_t flags = saved ? saved->state.flags : state->shell_state.state.flags;

	if ((status != 1 && status != 2 && status != 127) || (flags & SHELL_STATE_ERREXIT) ||
	    line_may_exit(state))
		return false;
	return saved || (!strstr(state->line, "exec") && !strstr(state->line, "set -"));
}

void state_leave(struct state *state, struct outcome *outcome)
{
	auto_buf struct buf rescued = { 0 };
	struct shell_state next = state->shell_state;
	struct saved saved;

	state_pipes_read(&state->pipes);
	/* Bash then met the end of its script, as when a function is called `builtin`. */
	if (outcome->status == 0 && faccessat(state->dir_fd, STATE_REACHED, F_OK, 0) == 0) {
		notify(state, xstrdup("the shell ends, since bash could not save its state"));
		outcome->status = STATUS_FAILED;
	}

	bool reached_end = state->plain && state->pipes.saved.len > 0;
	bool is_whole = reached_end ? state_text_parse(&state->pipes.saved, &saved)
	                            : read_rescued(state, &rescued) == 0 &&
	                                      state_text_parse(&rescued, &saved);

	if (is_whole && saved.in_function) {
		next.state.directory = saved.state.directory;
	} else if (is_whole) {
		saved.state.limits = next.state.limits;
		saved.state.redirections = next.state.redirections;
		next.state = saved.state;
	}
	if (outcome->ending == ENDING_SIGNAL ||
	    (!reached_end && died_of_error(state, is_whole ? &saved : NULL, outcome->status)))
		next.fate = FATE_BROKEN;
	else
		next.fate = reached_end ? FATE_GOES_ON : FATE_EXITED;
	/* Unless the rescue stood in for it, bash has run the trap, or an exec has dropped it. */
	if (!is_whole && (next.fate == FATE_EXITED || !next.interactive))
		next.state.flags &= ~(uint32_t)SHELL_STATE_EXIT_TRAP;
	if (next.fate == FATE_GOES_ON && !is_whole)
		notify_loss(state);
	replace_shell_state(state, &next);
}
