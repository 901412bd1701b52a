/* sbshctl diff: `sbsh diff` in an account's kept session. Root reads none of the agent's files. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/contract.h"
#include "ctl/ctl.h"
#include "local/local.h"
#include "policy/file/fault.h"
#include "sessions/control.h"

static const char usage[] =
	"usage: sbshctl diff --user NAME [--session NAME] [--stat] [--config FILE] [--log FILE]\n\n"
	"Prints the changes that sbshd keeps for the account as a patch for `git apply`, or with\n"
	"--stat a summary. --session is the agent's SBSH_SESSION. --config and --log are "
	"sbshd's.\n";

struct flags {
	const char *user;
	const char *session;
	const char *config;
	const char *log;
	bool stat;
	bool help;
};

static int read_flags(int argc, char **argv, struct flags *flags, struct error *err)
{
	static const struct option options[] = {
		{ "user", required_argument, NULL, 0 },
		{ "session", required_argument, NULL, 1 },
		{ "config", required_argument, NULL, 2 },
		{ "log", required_argument, NULL, 3 },
		{ "stat", no_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char **const values[] = { &flags->user, &flags->session, &flags->config,
		                        &flags->log };

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 's' || option == 'h')
			*(option == 's' ? &flags->stat : &flags->help) = true;
		else if ((size_t)option < ARRAY_LEN(values))
			*values[option] = optarg;
		else
			return error_msg(err, "%s %s; see sbshctl diff --help", argv[optind - 1],
			                 option == ':' ? "needs a value" : "is not an option");
	}
	if (!flags->help && (optind < argc || !flags->user))
		return error_msg(err, "name the account with --user; see sbshctl diff --help");
	return 0;
}

static int run(const struct flags *flags, struct engine *engine, struct error *err)
{
	auto_session_list struct session_list sessions = { 0 };
	auto_account struct account account = { 0 };
	struct client client = { local_connect, &(struct launch){ engine, &account }, "sbshctl",
		                 "" };

	if (geteuid() != 0)
		return error_msg(err,
		                 "sbshctl diff needs root; the account itself can run `sbsh diff`");
	TRY(engine_open(flags->log, engine, err));
	TRY(session_list(flags->user, &sessions, err));

	bool exists = false;

	for (size_t i = 0; i < sessions.len; i++)
		exists |= strcmp(sessions.items[i].name, flags->session) == 0;
	if (!exists)
		return error_msg(err, "sbshd keeps no files for %s in the session '%s'",
		                 flags->user, flags->session);
	TRY(account_by_name(flags->user, &account, err));
	TRY(policy_load(flags->config, POLICY_ROOT_ONLY, &engine->policy, err));
	/* Files that are kept stay so when the policy stops keeping. */
	TRY(policy_override(engine->policy, "diff", "writes", "keep", err));
	if (setenv("SBSH_SESSION", flags->session, 1) < 0)
		out_of_memory();
	return local_call_into(&client,
	                       flags->stat ? INSIDE_SBSH " diff --stat" : INSIDE_SBSH " diff",
	                       STDOUT_FILENO);
}

int ctl_diff(int argc, char **argv)
{
	struct flags flags = { .session = "", .log = SYSTEM_LOG };
	struct engine engine = { .park_request_fd = -1, .root_fd = -1 };
	struct error err;
	int result = read_flags(argc, argv, &flags, &err);

	if (result == 0 && flags.help)
		fputs(usage, stdout);
	else if (result == 0)
		result = run(&flags, &engine, &err);
	if (result < 0)
		say("%s", err.text);
	engine_close(&engine);
	return result < 0 ? STATUS_FAILED : result;
}
