/* The text of `sbsh help`, written to be pasted into a model's prompt. */
#include "base/contract.h"
#include "base/text.h"
#include "policy/file/quantity.h"
#include "policy/hide_default.h"
#include "policy/profile.h"

#define PATHS_SHOWN_MAX 20

static void add_text(struct buf *out, const char *text)
{
	text_add_visible(out, text, strlen(text));
}

static void add_paths(struct buf *out, const char *lead, const struct strv *paths)
{
	if (paths->len == 0)
		return;
	for (size_t i = 0; i < paths->len && i < PATHS_SHOWN_MAX; i++) {
		buf_add_str(out, i ? ", " : lead);
		add_text(out, paths->items[i]);
	}
	if (paths->len > PATHS_SHOWN_MAX)
		buf_printf(out, " and %zu more", paths->len - PATHS_SHOWN_MAX);
	buf_add_str(out, ".\n");
}

static void add_running(struct buf *out, const struct profile *profile)
{
	const struct ruleset_options *options = profile->options;

	buf_add_str(out, "\nRun\n");
	if (profile->rules_description.len > 0)
		buf_add_str(out, profile->rules_description.data);
	else
		ruleset_describe(profile->rules, out);
	if (options->plain)
		buf_add_str(out,
		            "Write literal commands joined by |, &&, || or ; only: no variables, "
		            "globs,\nsubstitutions, redirections or unlisted builtins.\n");
	else
		buf_add_str(out, "Builtins, functions, pipes, loops, substitutions and "
		                 "here-documents all work.\n");
	if (options->mode == MODE_LEARN)
		buf_add_str(out,
		            "For now, programs that are not listed also run, unless denied.\n");
	else
		buf_add_str(out, "A line that names a refused program does not run at all.\n");
	if (options->mode == MODE_ENFORCE)
		buf_add_str(out,
		            "The same rules hold for what xargs, find -exec or a script starts.\n");
}

static void add_writing(struct buf *out, const struct profile *profile)
{
	static const char *const fates[] = {
		[WRITES_NONE] = "Files there are gone when the command ends, so use them in the "
				"same line.\n",
		[WRITES_DISCARD] =
			"The host's files stay as they are. Yours are gone when the command ends;\n"
			"`sbsh diff` in the same line prints your changes as a patch.\n",
		[WRITES_KEEP] =
			"The host's files stay as they are. Yours last from command to command.\n"
			"`sbsh diff [--stat]` prints your changes as a patch; `sbsh reset` drops "
			"them.\n"
			"After you stage or commit, `sbsh sync` merges the host's changes.\n",
	};
	const struct ruleset_options *options = profile->options;

	buf_printf(out, "\nWrite\n%s to /tmp (",
	           options->writes == WRITES_NONE ? "Only" : "To the workspace and");
	quantity_format(&quantity_bytes, profile_writable_size(profile), out);
	buf_add_str(out, options->writes == WRITES_NONE ? ", with $HOME inside it) and /dev/shm.\n"
	                                                : " in all, with $HOME inside /tmp).\n");
	buf_add_str(out, fates[options->writes]);
	if (options->writes != WRITES_NONE)
		add_paths(out, "Denied, and so left out of the patch: ", &profile->edit_denies);
	if (!options->exec_writable)
		buf_add_str(out, "Nothing in a place that takes writes can be executed.\n");
}

static void add_files(struct buf *out, const struct profile *profile)
{
	buf_add_str(out, "\nRead\nCommands start in the workspace, ");
	add_text(out, profile->workspace);
	if (profile->options->writes == WRITES_NONE)
		buf_add_str(out, ", which is read-only");
	buf_add_str(out, ".\nThe system's programs are there too; "
	                 "other files of the host are not.\n");
	add_paths(out, "Also readable: ", &profile->mounts);
	add_paths(out, "Further programs: ", &profile->programs);
	buf_add_str(
		out,
		"Credentials are hidden, so a file that you cannot find may exist: untracked env\n"
		"files, logins and private keys; at the top, " ALWAYS_HIDDEN_AT_TOP ";\n"
		"and a home's dot-files, but for\n" HOME_DOT_FILES_SHOWN ".\n");
	add_paths(out, "Shown all the same: ", &profile->show);
	add_paths(out, "Also hidden: ", &profile->hide);
	add_writing(out, profile);
	buf_add_str(out, "\nReach\n");
	network_describe(&profile->network, out);
}

static void add_limits(struct buf *out, const struct profile *profile)
{
	const struct {
		const char *name;
		const struct quantity *kind;
		uint64_t value;
	} limits[] = {
		{ "time", &quantity_milliseconds, profile->timeout_ms },
		{ "memory", &quantity_bytes, profile->limits.memory.value },
		{ "CPUs", &quantity_millicpus, profile->limits.millicpus.value },
		{ "processes", &quantity_count, profile->limits.pids.value },
		{ "commands at once", &quantity_count, profile->max_commands },
	};
	const char *joint = "\nLimits\n";

	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		if (limits[i].value == 0)
			continue;
		buf_printf(out, "%s%s: ", joint, limits[i].name);
		quantity_format(limits[i].kind, limits[i].value, out);
		joint = ", ";
	}
	buf_add_char(out, '\n');
}

static void add_jobs(struct buf *out, const struct profile *profile)
{
	if (!profile->options->keeps_jobs) {
		buf_add_str(out, "No background job lasts until the next command.\n");
		return;
	}
	buf_add_str(
		out,
		"A job (`server &`) goes on, and later commands reach its TCP ports on localhost.\n"
		"ps and kill do not see it: `sbsh jobs` lists jobs, `sbsh jobs ID` prints one's\n"
		"output, and `sbsh kill ID` ends it.\n");
	add_paths(out, "Ports that the person can open on the host: ", &profile->published);
}

char *profile_help(const struct profile *profile, const char *user)
{
	struct buf out = { 0 };

	buf_add_str(&out, "You are ");
	add_text(&out, user);
	buf_add_str(&out,
	            ", in sbsh: bash in a sandbox. Each command runs in a new container\n"
	            "and is recorded. The directory and variables last until the next only at a\n"
	            "prompt or in a script; elsewhere, join steps with &&.\n"
	            "ps, df and ss describe the container, not the host.\n");
	add_jobs(&out, profile);
	add_running(&out, profile);
	add_files(&out, profile);
	add_limits(&out, profile);
	buf_add_str(&out,
	            "\nExit status\n"
	            "The command's own, or: 2 syntax error, 124 out of time, 125 sbsh itself "
	            "failed,\n126 refused, 127 allowed but not installed. sbsh's messages start "
	            "with \"sbsh:\".\nAfter a refusal, use what is allowed or ask the person you "
	            "work for; another\nspelling of the same command will be refused too.\n");
	return buf_take(&out);
}
