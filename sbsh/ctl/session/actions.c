/* sbshctl diff, apply and reset. */
#include "audit/files.h"
#include "ctl/ctl.h"
#include "ctl/session/target.h"
#include "handback/handback.h"

static const char diff_usage[] =
	"usage: sbshctl diff [--user NAME] [--session NAME] [--dir DIR] [--stat]\n\n"
	"Prints the agent's changes as a patch for `git apply`, or with --stat a summary.\n";

static const char apply_usage[] =
	"usage: sbshctl apply [--user NAME] [--session NAME] [--dir DIR] [--markers]\n\n"
	"Merges the agent's files into the workspace, and leaves its branches under sbsh/. On a\n"
	"conflict it exits with 1 and changes nothing, or with --markers marks the conflicts.\n";

static const char reset_usage[] =
	"usage: sbshctl reset [--user NAME] [--session NAME] [--dir DIR]\n\n"
	"Drops the session's changes, commits and scratch files for good.\n";

static int run_diff(const struct session_flags *flags, struct error *err)
{
	auto_target struct target target = { 0 };

	TRY(target_find(flags, &target, err));
	return handback_diff(&target.session, flags->stat, err);
}

static int find_log(const struct session_flags *flags, char **ret_path, struct error *err)
{
	*ret_path = flags->log ? xstrdup(flags->log) : audit_default_path();
	return *ret_path ? 0 : error_msg(err, "there is no place for the audit log; give --log");
}

static int run_apply(const struct session_flags *flags, struct error *err)
{
	auto_target struct target target = { 0 };
	auto_free char *log_path = NULL;

	TRY(target_find(flags, &target, err));
	TRY(find_log(flags, &log_path, err));
	TRY(target_check_workspace(flags, &target, err));
	return handback_apply(&target.session, log_path, flags->markers, err);
}

static int run_reset(const struct session_flags *flags, struct error *err)
{
	auto_target struct target target = { 0 };
	auto_free char *log_path = NULL;

	TRY(target_find(flags, &target, err));
	TRY(find_log(flags, &log_path, err));

	int status = target_check_workspace(flags, &target, err) < 0
	                     ? 0
	                     : handback_finish_killed(&target.session, log_path, err);

	TRY(status);
	TRY(handback_reset(&target.session, log_path, err));
	return status;
}

int ctl_diff(int argc, char **argv)
{
	static const struct session_command command = { diff_usage,
		                                        "user session dir stat log config",
		                                        run_diff };

	return session_command_main(&command, argc, argv);
}

int ctl_apply(int argc, char **argv)
{
	static const struct session_command command = { apply_usage,
		                                        "user session dir markers log config",
		                                        run_apply };

	return session_command_main(&command, argc, argv);
}

int ctl_reset(int argc, char **argv)
{
	static const struct session_command command = { reset_usage, "user session dir log config",
		                                        run_reset };

	return session_command_main(&command, argc, argv);
}
