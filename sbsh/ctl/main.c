/* sbshctl: the admin's tool. */
#include <stdio.h>

#include "base/contract.h"
#include "base/error.h"
#include "base/text.h"
#include "ctl/ctl.h"

static int show_help(int argc, char **argv);
static int show_version(int argc, char **argv);

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "check", ctl_check, "print the policy as understood, with warnings" },
	{ "doctor", ctl_doctor,
	  "check the host and the accounts, and give the fix for each finding" },
	{ "sessions", ctl_sessions, "list the sessions, with their changes" },
	{ "diff", ctl_diff, "print a session's changes as a patch" },
	{ "apply", ctl_apply, "merge a session's changes and commits into its workspace" },
	{ "reset", ctl_reset, "drop a session's changes" },
	{ "explain", ctl_explain, "give the verdict on a line, without running anything" },
	{ "image", ctl_image, "import, build, list and remove images" },
	{ "learn", ctl_learn, "turn the log of a run under mode = learn into rules" },
	{ "log", ctl_log, "list the commands in the audit log, or show one in full" },
	{ "report", ctl_report, "sum up what the agents did, on one screen or as a web page" },
	{ "replay", ctl_replay, "play back a command's output with its timing" },
	{ "metrics", ctl_metrics, "print counts from the audit log for Prometheus" },
	{ "ps", ctl_ps, "list the commands that are running" },
	{ "kill", ctl_kill, "end a running command, or all of an account's" },
	{ "approve", ctl_approve, "allow what waits or was refused, and list or revoke grants" },
	{ "verify", ctl_verify, "check the audit log's hash chain" },
	{ "--help", show_help, "print this text" },
	{ "--version", show_version, "print the version" },
};

static int show_help(int argc, char **argv)
{
	(void)argc, (void)argv;
	printf("usage: sbshctl COMMAND [--help] ...\n\n");
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].summary);
	return 0;
}

static int show_version(int argc, char **argv)
{
	(void)argc, (void)argv;
	printf("sbshctl %s\n", SBSH_VERSION);
	return 0;
}

static int run(const struct command *command, int argc, char **argv)
{
	int status = command->run(argc, argv);

	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	say("cannot write to standard output");
	return STATUS_FAILED;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		say("sbshctl needs a command; see sbshctl --help");
		return STATUS_FAILED;
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (streq(argv[1], commands[i].name))
			return run(&commands[i], argc - 1, argv + 1);
	say("sbshctl has no command '%s'; see sbshctl --help", argv[1]);
	return STATUS_FAILED;
}
