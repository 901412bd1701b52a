#include "run/gateway.h"

#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/text.h"
#include "wire/network.h"

/* More than any settings come to: see POLICY_BYTES_MAX and SECRETS_MAX. Untouched pages are free.
 */
#define SETUP_BYTES_MAX (4 * POLICY_BYTES_MAX)

/* NSS takes a source that fails for one without the entry, so one "no" is not believed. */
static const struct passwd *find_user(void)
{
	const struct passwd *user = getpwnam(PROXY_USER);

	errno = 0;
	if (!user && !(user = getpwnam(PROXY_USER)))
		die_if_short(errno);
	return user;
}

/*
 * Root's proxy gives up root itself, before it reads anything: a process that changed its user
 * and then called exec could be traced by that user for a moment.
 */
static void add_arguments(struct strv *argv)
{
	const struct passwd *user = geteuid() == 0 ? find_user() : NULL;

	strv_add(argv, "sbsh-proxy");
	if (geteuid() != 0)
		return;
	strv_push(argv, xasprintf("%u", user ? user->pw_uid : NOBODY));
	strv_push(argv, xasprintf("%u", user ? user->pw_gid : NOBODY));
}

static _Noreturn void be_proxy(int program_fd, char **argv, int channel_fd, int door_fd)
{
	char *const envp[] = { NULL };
	/* Any of them may already have a number that the proxy expects. */
	int program = fcntl(program_fd, F_DUPFD_CLOEXEC, PROXY_DOOR_FD + 1);
	int channel = fcntl(channel_fd, F_DUPFD_CLOEXEC, PROXY_DOOR_FD + 1);
	int door = fcntl(door_fd, F_DUPFD_CLOEXEC, PROXY_DOOR_FD + 1);

	/* Where this is allowed, the proxy locks all its memory and not just the secrets. */
	(void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (dup2(channel, PROXY_CHANNEL_FD) >= 0 && dup2(door, PROXY_DOOR_FD) >= 0 &&
	    close_range(PROXY_DOOR_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
	    fd_silence_standard() == 0 && chdir("/") == 0)
		fexecve(program, argv, envp);
	_exit(STATUS_FAILED);
}

static int start_proxy(struct gateway *gateway, struct error *err)
{
	auto_close int program_fd = helper_open("sbsh-proxy", err);
	auto_channel struct channel inner = channel_of(-1);
	auto_channel struct channel door = channel_of(-1);
	auto_strv struct strv argv = { 0 };
	struct channel container_end;
	int result;

	if (program_fd < 0)
		return program_fd;
	if ((result = channel_pair(&gateway->channel, &inner)) < 0 ||
	    (result = channel_pair(&container_end, &door)) < 0)
		return error_set(err, -result, "cannot make sockets for the proxy");
	gateway->door_fd = container_end.fd;
	add_arguments(&argv);

	pid_t pid = fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start the proxy");
	if (pid == 0)
		be_proxy(program_fd, argv.items, inner.fd, door.fd);
	gateway->pid = pid;
	return 0;
}

static int send_setup(struct gateway *gateway, const struct profile *profile,
                      const struct keyring *keyring, struct error *err)
{
	const char *upstream = profile->network.upstream_proxy;
	auto_buf struct buf address = { 0 };
	auto_buf struct buf login = { 0 };
	auto_buf struct buf setup = { 0 };
	int result = upstream ? upstream_proxy_parse(upstream, &address, &login, err) : 0;

	if (result < 0)
		return result;

	/* A buffer that grew would leave copies of the secrets behind, for the runner to inherit.
	 */
	char *start = buf_reserve(&setup, SETUP_BYTES_MAX);

	proxy_settings_pack(&(struct proxy_settings){ proxy_limits_for(profile->capture),
	                                              buf_str(&address), buf_str(&login),
	                                              buf_str(&gateway->roots) },
	                    &setup);
	net_rules_pack(&profile->network.rules, &setup);
	keyring_pack(keyring, &setup);
	/* If this fails the proxy has died, and whoever listens to it learns why. */
	(void)channel_send(&gateway->channel, NETWORK_SETUP, &setup, NULL);
	explicit_bzero(start, setup.len);
	return 0;
}

int gateway_open(struct gateway *gateway, const struct profile *profile,
                 const struct keyring *keyring, struct error *err)
{
	if (!net_rules_allow_any(&profile->network.rules))
		return 0;
	return network_read_roots(&profile->network, &gateway->roots, err)
	               ?: start_proxy(gateway, err)
	               ?: send_setup(gateway, profile, keyring, err);
}

void gateway_stop(struct gateway *gateway)
{
	if (gateway->pid == 0)
		return;
	kill(gateway->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(gateway->pid, NULL, 0));
	gateway->pid = 0;
}

void gateway_free(struct gateway *gateway)
{
	gateway_stop(gateway);
	channel_close(&gateway->channel);
	fd_close(&gateway->door_fd);
	buf_free(&gateway->roots);
	strv_free(&gateway->unsaid);
	json_decref(take_ptr(&gateway->under_way));
}

void gateway_said(struct gateway *gateway, const char *notice)
{
	for (size_t i = 0; i < gateway->unsaid.len; i++)
		if (streq(gateway->unsaid.items[i], notice))
			gateway->unsaid.items[i][0] = '\0';
}

void gateway_add_unsaid(const struct gateway *gateway, struct buf *out)
{
	for (size_t i = 0; i < gateway->unsaid.len; i++) {
		auto_free char *line = said(gateway->unsaid.items[i]);

		if (gateway->unsaid.items[i][0])
			buf_add_str(out, line);
	}
}
