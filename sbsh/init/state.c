#include "init/state.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "init/state_text.h"

/* Empty lines give bash the script's line numbers, as long as that is cheap. */
#define NUMBERED_LINES_MAX 10000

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
	struct carry *carry = &ret_state->carry;

	*ret_state = (struct state){ .plain = ruleset_options(rules)->plain, .dir_fd = -1 };
	if (!carry_unpack(packed, carry))
		return error_msg(err, "the shell's state is damaged; start the shell again");

	const char *directory = carry->state.directory;

	if (ret_state->plain)
		carry->state = carry_new(false).state;
	if (directory[0] == '/' && (!ret_state->plain || may_enter(rules, directory)))
		enter_nearest(ret_state, directory);
	else if (!(ret_state->directory = getcwd(NULL, 0)))
		return error_set(err, errno, "cannot find the working directory");
	carry->state.directory = ret_state->directory;
	return 0;
}

struct line_context state_context(const struct state *state)
{
	const struct shell_state *carried = &state->carry.state;
	struct line_context context = { .directory = ".",
		                        .lines_before = state->carry.first_line - 1,
		                        .extglob = carried->flags & CARRY_EXTGLOB,
		                        .changes_names = carried->flags & CARRY_OWN_PATH,
		                        .changes_expansion = carried->flags & CARRY_OWN_EXPANSION };

	for (const char *name = carried->names; *name;) {
		size_t len = strcspn(name, "\n");

		strv_push(&context.names, xstrndup(name, len));
		name += len + (name[len] == '\n');
	}
	return context;
}

static int write_scripts(const struct state *state, const struct strv *env)
{
	const struct carry *carry = &state->carry;
	bool saves = !state->plain;
	auto_free char *load = state_text_load(carry, state->plain);
	auto_free char *save = state_text_save(env, carry->interactive, false);
	auto_free char *rescue = state_text_save(env, carry->interactive, true);
	const char *const files[][2] = {
		{ STATE_LOAD, load },
		{ STATE_VARIABLES, carry->state.variables },
		{ STATE_FUNCTIONS, carry->state.functions },
		{ STATE_SAVE, saves ? save : "" },
		{ STATE_RESCUE, saves ? rescue : "" },
	};
	int result = 0;

	for (size_t i = 0; i < ARRAY_LEN(files) && result == 0; i++)
		result = file_create(state->dir_fd, files[i][0], 0400, files[i][1]);
	return result;
}

static int extend_line(const struct state *state, struct command *command, struct error *err)
{
	const char *epilogue = state->carry.is_last ? "" : state_text_epilogue(state->plain);
	size_t len = strlen(command->line) + strlen(epilogue);
	size_t before = state->carry.first_line - 1;
	struct buf line = { 0 };

	if (len > LINE_BYTES_MAX)
		return error_msg(err, "at a prompt or in a script, a command's limit is %zu bytes",
		                 LINE_BYTES_MAX - strlen(epilogue));
	if (before > NUMBERED_LINES_MAX || len + before > LINE_BYTES_MAX)
		before = 0;
	while (before-- > 0)
		buf_add_char(&line, '\n');
	buf_printf(&line, "%s%s", command->line, epilogue);
	command->line = buf_take(&line);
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

	int result = write_scripts(state, &command->env);

	if (result < 0)
		return error_set(err, -result, "cannot write the shell's state to " STATE_DIR);
	strv_push(&command->env, xasprintf("PWD=%s", state->directory));
	strv_add(&command->env, "BASH_ENV=" STATE_DIR "/" STATE_LOAD);
	command->is_login = state->carry.interactive && !state->plain;
	return extend_line(state, command, err);
}

static int read_saved(const struct state *state, const char *name, struct buf *out)
{
	auto_close int fd =
		openat(state->dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	return S_ISREG(st.st_mode) ? fd_read_all(fd, STATE_BYTES_MAX, out) : -EINVAL;
}

static bool may_end_shell(const char *text)
{
	static const char *const words[] = { "exit", "logout", "exec", "set -" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strstr(text, words[i]))
			return true;
	return false;
}

/* Whether the line, or a function or alias that it names, has the words to end a shell. */
static bool line_may_end_shell(const struct state *state)
{
	const struct shell_state *carried = &state->carry.state;
	auto_free char *names = xstrdup(carried->names);

	for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
		if (name[0] && strstr(state->line, name) &&
		    (may_end_shell(carried->functions) || strstr(carried->settings, "exit")))
			return true;
	return may_end_shell(state->line);
}

/*
 * The statuses are bash's for an error in an expansion, such as ${unset?}. Nothing is saved if the
 * user's own EXIT trap has taken the rescue's place, and then only the line's text can tell.
 */
static bool died_of_error(const struct state *state, const struct saved *saved, uint32_t status)
{
	if (status != 1 && status != 2 && status != 127)
		return false;
	if (!saved)
		return !(state->carry.state.flags & CARRY_ERREXIT) && !line_may_end_shell(state);
	return !(saved->state.flags & CARRY_ERREXIT) && !strstr(saved->last_command, "exit") &&
	       !strstr(saved->last_command, "logout");
}

void state_leave(struct state *state, const struct outcome *outcome, struct buf *out)
{
	auto_buf struct buf text = { 0 };
	struct carry next = state->carry;
	struct saved saved;
	int result = read_saved(state, STATE_SAVED, &text);
	bool reached_end = result != -ENOENT;

	if (!reached_end)
		result = read_saved(state, STATE_RESCUED, &text);

	bool whole = result == 0 && state_text_parse(&text, &saved);

	if (whole && saved.in_function)
		next.state.directory = saved.state.directory;
	else if (whole)
		next.state = saved.state;
	if (outcome->ending == ENDING_SIGNAL ||
	    (!reached_end && died_of_error(state, whole ? &saved : NULL, outcome->status)))
		next.fate = FATE_BROKEN;
	else
		next.fate = reached_end ? FATE_GOES_ON : FATE_EXITED;
	if (next.fate == FATE_GOES_ON && !whole)
		notify(state,
		       xasprintf("this command's changes to the shell are lost: %s",
		                 result == -EFBIG
		                         ? "variables and functions exceed the limit of 1 MiB"
		                         : "bash could not write them to " STATE_DIR));
	carry_pack(&next, out);
}
