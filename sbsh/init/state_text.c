#include "init/state_text.h"

#include "base/text.h"

#define PIPE_STATUS_BYTES_MAX 1024
#define RESCUE_TRAP "{ \\builtin . " STATE_DIR "/" STATE_RESCUE "; } &>/dev/null"

/* What is saved, each followed by a NUL. */
enum field {
	FIELD_STATUS,
	FIELD_PIPE_STATUS,
	FIELD_TRAPS,
	FIELD_OPTIONS, /* Between colons: those of shopt and set, and own-NAME for a variable. */
	FIELD_DIRECTORY,
	FIELD_NAMES,
	FIELD_PS1,
	FIELD_PS2,
	FIELD_SETTINGS,
	FIELD_LAST_ARGUMENT,
	FIELD_VARIABLES,
	FIELD_FUNCTIONS,
	FIELD_COUNT,
};

/* This runs in a subshell, or as bash exits, so it may take apart whatever stands in the way. */
static const char save_start[] =
	"__sbsh=(\"$?\" \"${_-}\" \"$BASHOPTS\" \"$SHELLOPTS\" \"${PATH-}\" "
	"\"${HOME-}\" \"${PIPESTATUS[@]}\")\n"
	"\\builtin set +aeuvxk +o posix; \\builtin enable printf pwd\n";

static const char save_traps[] =
	"{ \\builtin printf '%s\\0' \"$__sbsh\"; \\builtin printf '%s ' \"${__sbsh[@]:6}\"\n"
	"\\builtin printf '\\0'; \\builtin trap -p; \\builtin trap - EXIT ERR DEBUG RETURN\n"
	"\\builtin shopt -u expand_aliases nocasematch; }";

static const char save_options[] = "builtin printf '\\0:%s:%s:' "
				   "\"${__sbsh[2]}\" \"${__sbsh[3]}\"\n"
				   "builtin local __sbsh_item && builtin printf in-function:\n"
				   "[[ $! ]] && builtin printf had-job:\n";

static const char run_prompt_command[] =
	"for __sbsh_item in \"${PROMPT_COMMAND[@]}\"; do\n"
	"  (builtin exit \"$__sbsh\"); builtin eval -- \"$__sbsh_item\"\n"
	"done &>/dev/tty\n";

static const char save_names[] = "builtin printf '\\0'; builtin pwd; builtin printf '\\0'\n"
				 "builtin compgen -a -A function\n";

static const char save_prompts[] =
	"for __sbsh_item in \"${PS1-}\" \"${PS2-}\"; do\n"
	"  __sbsh_item=${__sbsh_item//\\\\[\\[\\]]/$'\\1'}\n"
	"  [[ $__sbsh_item == *'$'[?\\({]* ]] && (builtin exit \"$__sbsh\")\n"
	"  builtin printf '\\0%s' \"${__sbsh_item@P}\"\n"
	"done\n";

static const char save_settings[] =
	"builtin printf '\\0builtin '; builtin umask -p\n"
	"for ((__sbsh_item = ${#DIRSTACK[@]} - 1; __sbsh_item > 0; __sbsh_item--)); do\n"
	"  builtin printf 'builtin pushd -n -- %q\\n' \"${DIRSTACK[__sbsh_item]}\"\n"
	"done\n"
	"for __sbsh_item in \"${!BASH_ALIASES[@]}\"; do\n"
	"  builtin printf 'builtin alias -- %q\\n' \"$__sbsh_item=${BASH_ALIASES[$__sbsh_item]}\"\n"
	"done\n"
	"for __sbsh_item in \"${!BASH_CMDS[@]}\"; do\n"
	"  builtin printf 'builtin hash -p %q -- %q\\n' \"${BASH_CMDS[$__sbsh_item]}\" "
	"\"$__sbsh_item\"\n"
	"done\n"
	"builtin complete -p\n"
	"[[ $SECONDS == +([0-9]) ]] &&\n"
	"  builtin printf 'SECONDS=$((EPOCHSECONDS - %d))\\n' $((EPOCHSECONDS - 10#$SECONDS))\n"
	"builtin printf 'builtin set --'; (($#)) && builtin printf ' %q' \"$@\"\n"
	"builtin printf '\\nbuiltin eval \"builtin shopt -u ${BASHOPTS//:/ }\"\\n'\n"
	"builtin printf 'builtin shopt -s %s\\n' \"${__sbsh[2]//:/ }\"\n"
	"builtin printf 'builtin set +Bh -o %s' \"${__sbsh[3]//:/ -o }\"\n"
	"builtin printf '\\0%q\\0' \"${__sbsh[1]}\"\n";

/* Those that bash keeps for itself. The few that cannot be unset cannot be assigned either. */
static const char save_definitions[] =
	"builtin unset -v __sbsh __sbsh_item BASH BASHPID BASH_ALIASES BASH_ARGV0 BASH_CMDS "
	"BASH_COMMAND BASH_EXECUTION_STRING BASH_MONOSECONDS BASH_SUBSHELL BASH_VERSION DIRSTACK "
	"EPOCHREALTIME EPOCHSECONDS FUNCNAME GROUPS HISTCMD LINENO PIPESTATUS PWD RANDOM SECONDS "
	"SHLVL SRANDOM\n"
	"builtin declare -p\n"
	"builtin printf '\\0'\n"
	"builtin declare -f\n"
	"builtin printf '\\0'\n";

/* So a variable of the policy's, such as a secret's placeholder, is fresh for each command. */
static void add_environment(struct buf *out, const struct strv *env)
{
	for (size_t i = 0; i < env->len; i++) {
		auto_free char *name = xstrndup(env->items[i], strcspn(env->items[i], "="));

		buf_printf(out, "if [[ ${%s@a} == x && $%s == ", name, name);
		text_add_quoted(out, env->items[i] + strlen(name) + 1);
		buf_printf(out, " ]]; then builtin unset -v %s\n", name);
		buf_printf(out, "else builtin printf 'builtin unset -v %s\\n'; fi\n", name);
	}
}

static void add_own(struct buf *out, const struct strv *env, const char *name, int index)
{
	for (size_t i = 0; i < env->len; i++) {
		const char *rest = text_after(env->items[i], name);

		if (!rest || *rest != '=')
			continue;
		buf_printf(out, "[[ ${__sbsh[%d]} == ", index);
		text_add_quoted(out, rest + 1);
		buf_printf(out, " ]] || builtin printf own-%s:\n", name);
	}
}

char *state_text_save(const struct strv *env, bool interactive, bool is_rescue)
{
	const char *file = is_rescue ? STATE_RESCUED : STATE_SAVED;
	struct buf out = { 0 };

	buf_printf(&out, "%s%s >|" STATE_DIR "/%s\n%s{\n%s", save_start, save_traps, file,
	           interactive ? run_prompt_command : "", save_options);
	add_own(&out, env, "PATH", 4);
	add_own(&out, env, "HOME", 5);
	buf_printf(&out, "%s%s%s", save_names,
	           interactive ? save_prompts : "builtin printf '\\0\\0'\n", save_settings);
	add_environment(&out, env);
	buf_printf(&out, "%s} >>" STATE_DIR "/%s\n", save_definitions, file);
	buf_add_str(&out, "builtin :\n");
	return buf_take(&out);
}

/* From within their directory, so that error messages give the file's bare name. */
static void load_functions(struct buf *out, const char *directory)
{
	buf_add_str(out, "builtin set -- \"${OLDPWD-}\"; builtin cd " STATE_DIR "\n"
	                 "builtin shopt -u sourcepath; builtin shopt -s extglob\n"
	                 "builtin . " STATE_FUNCTIONS "; builtin cd ");
	text_add_quoted(out, directory);
	buf_add_str(
		out,
		"\n[[ $1 ]] && OLDPWD=$1 || { builtin unset -v OLDPWD; builtin export OLDPWD; }\n");
}

/*
 * For a script on standard input the call stack is empty, which is how an installer tells that it
 * is piped. Bash unsets an element of these arrays only through a reference.
 */
static const char forget_script_file[] =
	"declare -n __sbsh='BASH_SOURCE[0]' __sbsh_item='BASH_LINENO[0]'\n"
	"unset __sbsh __sbsh_item 'FUNCNAME[0]'; unset -n __sbsh __sbsh_item\n";

static bool names_last_job(const char *text)
{
	return strstr(text, "$!") || strstr(text, "${!");
}

char *state_text_load(const struct shell_state *shell_state, const char *line, bool plain)
{
	const struct shell_snapshot *state = &shell_state->state;
	struct buf out = { 0 };

	if (state->redirections[0])
		buf_printf(&out, "exec%s\n", state->redirections);
	/* One group, which bash reads whole before any alias or option in it takes effect. */
	buf_add_str(&out, "{\nunset BASH_ENV\n");
	/* $! is then a job that bash has forgotten. Were it empty, `wait $!` would succeed. */
	if ((state->flags & SHELL_STATE_HAD_JOB) &&
	    (names_last_job(line) || names_last_job(state->functions)))
		buf_add_str(&out, "exit 127 & wait\n");
	if (shell_state->is_script) { /* Its bash starts in STATE_DIR. */
		buf_printf(&out, "%scd ", forget_script_file);
		text_add_quoted(&out, state->directory);
		buf_add_str(&out, "; unset OLDPWD; export OLDPWD\n");
	}
	buf_add_str(&out, ". " STATE_DIR "/" STATE_VARIABLES "\n");
	if (state->functions[0])
		load_functions(&out, state->directory);
	buf_printf(&out, "%s%s\n", state->limits, state->settings);
	if (!state->settings[0] && !plain)
		buf_add_str(&out, "shopt -s expand_aliases\n");
	if (!state->settings[0] && shell_state->interactive)
		buf_add_str(&out, "PS1='" DEFAULT_PS1 "' PS2='" DEFAULT_PS2 "'\n");
	buf_printf(&out, "%s\n", state->traps);
	/* Bash dies of Ctrl-C and the prompt does not, so the user's trap waits for the last
	 * command. */
	if (shell_state->interactive && !plain &&
	    !(shell_state->is_last && (state->flags & SHELL_STATE_EXIT_TRAP)))
		buf_add_str(&out, "builtin trap '" RESCUE_TRAP "' EXIT\n");
	buf_printf(&out, "builtin : %s\n} &>/dev/null\n", state->last_argument);
	return buf_take(&out);
}

static void add_exit(struct buf *out, unsigned long status)
{
	buf_printf(out, "%s(\\builtin exit %lu) 2>/dev/null", out->len ? "|" : "", status);
}

/* Appends a pipeline with the carried PIPESTATUS, and returns the status that it has. */
static unsigned long add_pipeline(struct buf *out, const struct shell_snapshot *state)
{
	const char *rest =
		strlen(state->pipe_status) <= PIPE_STATUS_BYTES_MAX ? state->pipe_status : "";
	unsigned long result = 0;

	for (char *end;; rest = end) {
		unsigned long status = strtoul(rest, &end, 10);

		if (end == rest)
			return result;
		add_exit(out, status);
		if (status || !(state->flags & SHELL_STATE_PIPEFAIL))
			result = status;
	}
}

/* Adds nothing where the statuses are 0 anyway. */
static void add_statuses(struct buf *out, const struct shell_state *shell_state)
{
	auto_buf struct buf pipeline = { 0 };
	unsigned long status = add_pipeline(&pipeline, &shell_state->state);
	bool is_negated = pipeline.len && shell_state->status == !status;

	if (!is_negated && shell_state->status != status) {
		buf_resize(&pipeline, 0);
		add_exit(&pipeline, shell_state->status);
	}
	if (is_negated)
		buf_printf(out, "! %s\n", pipeline.data);
	else if (shell_state->status) /* The list keeps the failure from set -e and the ERR trap. */
		buf_printf(out, "%s && :\n", pipeline.data);
	else if (pipeline.len && !streq(shell_state->state.pipe_status, "0 "))
		buf_printf(out, "%s\n", pipeline.data);
}

/* No simple command runs in the shell itself, so traps, xtrace and $_ notice nothing. */
void state_text_add_prologue(struct buf *out, const struct shell_state *shell_state)
{
	auto_buf struct buf statuses = { 0 };

	add_statuses(&statuses, shell_state);
	/* Bash undoes an assignment to LINENO, except in the redirection of a group. */
	if (shell_state->is_script)
		buf_printf(out, "{ for _ in; do :; done; } 4<\"/dev/null${0:LINENO=%lld:0}\"\n",
		           shell_state->first_line - (statuses.len ? 2LL : 1LL));
	buf_add_str(out, buf_str(&statuses));
}

/* A job's `kill 0` must not end the wait. The timeout overrides TMOUT. */
const char state_text_pause[] =
	"\\builtin trap '' HUP INT QUIT TERM USR1 USR2 ALRM\n"
	"\\builtin enable printf read\n"
	"\\builtin printf '%s\\0' \"$BASHPID\" >|" STATE_DIR "/" STATE_PAUSED "\n"
	"\\builtin read -rt 99999999 <" STATE_DIR "/" STATE_RESUME "\n";

const char *state_text_epilogue(bool plain)
{
	/* An allowed tool could rewrite a file, so a plain shell reads none after the line. */
	if (plain)
		return "\n\n{ s=$?; printf '%s\\0\\0\\0\\0' $s; pwd; "
		       "printf '\\0\\0%s\\0%s\\0\\0\\0\\0\\0' "
		       "'" DEFAULT_PS1 "' '" DEFAULT_PS2 "'; exit $s; } >|" STATE_DIR
		       "/" STATE_SAVED;
	/* Of all subshells, only a substitution still knows the jobs. */
	return "\n(\\builtin . " STATE_DIR "/" STATE_SAVE ") >|" STATE_DIR "/" STATE_REACHED
	       " &>/dev/null && "
	       "for _ in ${!:+$({ \\builtin jobs -p; } >|" STATE_DIR "/" STATE_PAUSED
	       " 2>/dev/null)}; do :; done && "
	       "(\\builtin . " STATE_DIR "/" STATE_PAUSE ") &>/dev/null\n";
}

static uint32_t flags_of(char *const fields[FIELD_COUNT])
{
	static const struct {
		const char *option;
		uint32_t flag;
	} table[] = {
		{ ":errexit:", SHELL_STATE_ERREXIT },
		{ ":extglob:", SHELL_STATE_EXTGLOB },
		{ ":own-PATH:", SHELL_STATE_OWN_PATH },
		{ ":own-HOME:", SHELL_STATE_OWN_EXPANSION },
		{ ":nullglob:", SHELL_STATE_OWN_EXPANSION },
		{ ":pipefail:", SHELL_STATE_PIPEFAIL },
		{ ":had-job:", SHELL_STATE_HAD_JOB },
	};
	const char *traps = fields[FIELD_TRAPS];
	uint32_t flags = strstr(traps, "' EXIT\n") && !strstr(traps, RESCUE_TRAP)
	                         ? SHELL_STATE_EXIT_TRAP
	                         : 0;

	if (strstr(traps, "' DEBUG\n"))
		flags |= SHELL_STATE_DEBUG_TRAP;
	for (size_t i = 0; i < ARRAY_LEN(table); i++)
		if (strstr(fields[FIELD_OPTIONS], table[i].option))
			flags |= table[i].flag;
	return flags;
}

void state_text_keep_exit_trap(const struct shell_snapshot *last, struct shell_snapshot *next,
                               struct buf *storage)
{
	const char *own_end = strstr(last->traps, "' EXIT\n"); /* Bash lists it first. */
	const char *rescue = strstr(next->traps, RESCUE_TRAP "' EXIT\n");

	if (!(last->flags & SHELL_STATE_EXIT_TRAP) || !own_end || !rescue)
		return;
	buf_add(storage, last->traps, (size_t)(own_end - last->traps));
	buf_add_str(storage, rescue + strlen(RESCUE_TRAP));
	next->traps = storage->data;
	next->flags |= SHELL_STATE_EXIT_TRAP;
}

bool state_text_parse(struct buf *text, struct saved *ret_saved)
{
	char *fields[FIELD_COUNT];
	size_t at = 0;

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		if (at >= text->len)
			return false;
		fields[i] = text->data + at;
		at += strlen(fields[i]) + 1;
	}

	char *newline = strrchr(fields[FIELD_DIRECTORY], '\n');

	if (at != text->len || !newline)
		return false;
	*newline = '\0';
	*ret_saved = (struct saved){
		.state = { .flags = flags_of(fields),
		           .directory = fields[FIELD_DIRECTORY],
		           .names = fields[FIELD_NAMES],
		           .ps1 = fields[FIELD_PS1],
		           .ps2 = fields[FIELD_PS2],
		           .variables = fields[FIELD_VARIABLES],
		           .functions = fields[FIELD_FUNCTIONS],
		           .last_argument = fields[FIELD_LAST_ARGUMENT],
		           .limits = "",
		           .redirections = "",
		           .pipe_status = fields[FIELD_PIPE_STATUS],
		           .settings = fields[FIELD_SETTINGS],
		           .traps = fields[FIELD_TRAPS] },
		.in_function = strstr(fields[FIELD_OPTIONS], ":in-function:"),
	};
	return true;
}
