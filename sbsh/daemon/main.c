/* sbshd: runs the commands of sbsh. It starts as root, and stays in the foreground. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "daemon/root.h"
#include "daemon/server.h"

static const char usage[] = "usage: sbshd [--config FILE] [--log FILE]\n"
			    "Serve the members of the group " SBSH_GROUP " on " DAEMON_SOCKET ".\n"
			    "  --config FILE  the policy (" SYSTEM_POLICY ")\n"
			    "  --log FILE     the audit log (" SYSTEM_LOG ")\n"
			    "SIGHUP reloads the policy. SIGTERM stops sbshd and its commands.\n";

static const struct option options[] = {
	{ "config", required_argument, NULL, 'c' },
	{ "log", required_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static int split_and_serve(struct engine *engine, const char *config, struct error *err)
{
	auto_close int signal_fd =
		signals_open((const int[]){ SIGCHLD, SIGHUP, SIGINT, SIGTERM, 0 });
	struct listener listener;

	if (signal_fd < 0)
		return error_set(err, -signal_fd, "cannot watch for signals");

	int result = listener_open(&listener, err);

	if (result < 0)
		return result;
	strcpy(engine->scope, DAEMON_SCOPE);
	result = root_split(engine, &listener, err)
	                 ?: server_run(engine, &listener, config, signal_fd, err);
	listener_close(&listener);
	return result;
}

static int run(const char *config, const char *log_path, struct error *err)
{
	struct engine engine;

	if (geteuid() != 0)
		return error_msg(err, "sbshd needs root; agent-sandbox does without");
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	int result = engine_open(log_path, &engine, err);

	if (result == 0)
		result = split_and_serve(&engine, config, err);
	engine_close(&engine);
	return result;
}

int main(int argc, char **argv)
{
	const char *config = NULL;
	const char *log_path = SYSTEM_LOG;
	struct error err;
	int option;

	if (fd_fill_standard() < 0)
		return STATUS_FAILED;
	opterr = 0;
	while ((option = getopt_long(argc, argv, "+", options, NULL)) == 'c' || option == 'l')
		*(option == 'c' ? &config : &log_path) = optarg;
	if (option == 'h' || option == 'V')
		return fputs(option == 'h' ? usage : "sbshd " SBSH_VERSION "\n", stdout) < 0;
	if (option != -1 || optind < argc)
		error_format(&err, 0, "cannot use '%s'; see sbshd --help",
		             argv[optind - (option != -1)]);
	else if (run(config, log_path, &err) == 0)
		return 0;
	say("%s", err.text);
	return STATUS_FAILED;
}
