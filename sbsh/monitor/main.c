/*
 * sbshd: all of sbsh that runs as root. It opens the socket, forks sbsh-root, and then becomes
 * sbsh-daemon, which is another program and another user.
 */
#include <fcntl.h>
#include <getopt.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/socket_file.h"
#include "monitor/capabilities.h"
#include "monitor/root.h"
#include "wire/daemon.h"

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

/* Root was not held to these, and all accounts' commands count against them together. */
static void raise_limits(void)
{
	static const int limits[] = { RLIMIT_NPROC, RLIMIT_MEMLOCK, RLIMIT_NOFILE };

	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

		if (setrlimit(limits[i], &limit) < 0 && getrlimit(limits[i], &limit) == 0)
			setrlimit(limits[i], &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
}

static int find_user(const char *name, struct user_ids *ret_user, struct error *err)
{
	const struct passwd *user = getpwnam(name);

	if (!user)
		return error_msg(err, "cannot find the user %s; run " ADD_USER "%s", name, name);
	/* Whoever shares the id can signal that user's processes. */
	if (user->pw_uid == 0 || user->pw_uid == NOBODY)
		return error_msg(err, "the user %s is root or nobody; give it an id of its own",
		                 name);
	*ret_user = (struct user_ids){ .uid = user->pw_uid, .gid = user->pw_gid };
	return 0;
}

/*
 * All accounts' containers show container/image/etc_cache.h's files. The outer directory is closed
 * to the daemon's group alone, so a supervisor gets past it only until it has sealed.
 */
static int make_etc_cache(const struct user_ids *daemon, struct error *err)
{
	mkdir(DAEMON_ETC_DIR, 0701);
	mkdir(DAEMON_ETC_CACHE, 0711);
	if (chown(DAEMON_ETC_DIR, 0, daemon->gid) < 0 || chmod(DAEMON_ETC_DIR, 0701) < 0 ||
	    chown(DAEMON_ETC_CACHE, daemon->uid, 0) < 0)
		return error_set(err, errno, "cannot make " DAEMON_ETC_CACHE);
	return 0;
}

static int become_daemon(const struct listener *listener, int root_fd, char *log_path, char *config,
                         struct error *err)
{
	auto_close int dir_fd = open(DAEMON_DIR, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* Anyone can connect, and sbsh-daemon asks the policy whom to serve. */
	auto_close int approve_fd = socket_file_listen(dir_fd, APPROVE_SOCKET_NAME, 0666);
	const int fds[] = { listener->fd, listener->lock_fd, root_fd, approve_fd };
	struct spawn daemon = { .argv = (char *[]){ "sbshd", log_path, config, NULL },
		                .program = "sbsh-daemon",
		                .capabilities = CAPABILITY(CAP_DAC_READ_SEARCH),
		                .fds = fds,
		                .fd_count = ARRAY_LEN(fds),
		                .keeps_context = true };

	TRY(root_fd);
	if (approve_fd < 0)
		return error_set(err, -approve_fd, "cannot listen in " DAEMON_DIR);
	TRY(find_user(DAEMON_USER, &daemon.user, err));
	TRY(make_etc_cache(&daemon.user, err));
	raise_limits();
	/* Only an ordinary user has a log or images at home. */
	unsetenv("HOME");
	unsetenv("XDG_DATA_HOME");
	unsetenv("XDG_STATE_HOME");
	return spawn_exec(&daemon, err);
}

/* It returns only on failure. */
static int run(char *config, const char *log_path, struct error *err)
{
	auto_free char *cwd = log_path[0] == '/' ? NULL : realpath(".", NULL);
	auto_free char *log = cwd ? xasprintf("%s/%s", cwd, log_path) : xstrdup(log_path);
	static struct monitor_host host; /* It is never released. */
	struct listener listener;

	if (geteuid() != 0)
		return error_msg(err, "sbshd needs root; agent-sandbox does without");
	TRY(capabilities_require(err));
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	/* This blocks them, and they wait across the exec for sbsh-daemon. */
	close(signals_open(DAEMON_SIGNALS));
	TRY(monitor_pin_programs(err));
	TRY(find_user(LOGGER_NAME, &(struct user_ids){ 0 }, err));
	host.log_path = log;
	cgroup_home_find(&host.cgroups);
	TRY(listener_open(&listener, err));
	return become_daemon(&listener, root_start(&host, &listener, err), log, config, err);
}

int main(int argc, char **argv)
{
	char *config = NULL;
	char *log_path = SYSTEM_LOG;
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
	else
		run(config, log_path, &err);
	root_say(&err);
	return STATUS_FAILED;
}
