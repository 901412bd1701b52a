#include "ctl/session/flags.h"

#include <getopt.h>
#include <stddef.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"

#define FIELD(name) ((int)offsetof(struct session_flags, name))

/* Each value is the offset of its field, and lies below getopt's ':' and '?'. */
static const struct option options[] = {
	{ "user", required_argument, NULL, FIELD(user) },
	{ "session", required_argument, NULL, FIELD(session) },
	{ "dir", required_argument, NULL, FIELD(dir) },
	{ "log", required_argument, NULL, FIELD(log) },
	{ "config", required_argument, NULL, FIELD(config) },
	{ "json", no_argument, NULL, FIELD(json) },
	{ "stat", no_argument, NULL, FIELD(stat) },
	{ "markers", no_argument, NULL, FIELD(markers) },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

_Static_assert(sizeof(struct session_flags) < ':', "an offset would pass for an error");

static const char about_choice[] =
	"With --user, root acts on that account's session. Without, you act on one of your own\n"
	"from agent-sandbox. --dir names the workspace, where several have such a session.\n"
	"--config FILE and --log FILE are those that sbshd or agent-sandbox was given.\n";

/* Returns 1 for --help. */
static int read_flags(const struct session_command *command, int argc, char **argv,
                      struct session_flags *flags, struct error *err)
{
	for (int value, row; (value = getopt_long(argc, argv, ":h", options, &row)) != -1;) {
		void *field = (char *)flags + value;

		if (value == 'h')
			return 1;
		if (value == ':' || value == '?')
			return error_msg(err, "%s %s", argv[optind - 1],
			                 value == ':' ? "needs a value" : "is not an option");
		if (!text_lists(command->flags, options[row].name))
			return error_msg(err, "--%s is not an option", options[row].name);
		if (options[row].has_arg)
			*(const char **)field = optarg;
		else
			*(bool *)field = true;
	}
	return optind < argc ? error_msg(err, "%s is not an option", argv[optind]) : 0;
}

int session_command_main(const struct session_command *command, int argc, char **argv)
{
	struct session_flags flags = { 0 };
	struct error err;
	int result = read_flags(command, argc, argv, &flags, &err);

	if (result > 0) {
		printf("%s%s", command->usage,
		       text_lists(command->flags, "dir") ? about_choice : "");
		return 0;
	}
	if (result < 0)
		error_advise(&err, "see sbshctl %s --help", argv[0]);
	else
		result = command->run(&flags, &err);
	if (result < 0)
		say("%s", err.text);
	return result < 0 ? STATUS_FAILED : result;
}

int session_flags_list(const struct session_flags *flags, struct session_list *list,
                       struct error *err)
{
	if (flags->user && !*flags->user)
		return error_msg(err, "--user needs a name");
	if (flags->user && geteuid() != 0)
		return error_msg(err, "--user needs root; the account itself can run `sbsh diff`");
	return session_list(flags->user, list, err);
}
