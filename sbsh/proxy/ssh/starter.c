#include "proxy/ssh/starter.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/secret/locked.h"
#include "base/text.h"
#include "container/filter.h"
#include "proxy/ssh/protocol.h"
#include "wire/network.h"

#define SSH_AGENT "/usr/bin/ssh-agent"
#define SSH_ADD "/usr/bin/ssh-add"
#define AGENT_PATIENCE_SECONDS 30
#define COMPLAINT_BYTES_MAX 4096

enum {
	AGENT_LOGIN,
	AGENT_GIT,
	AGENT_COUNT
};

struct agents {
	char dir[sizeof("/tmp/sbsh-ssh-XXXXXX")];
	char *paths[AGENT_COUNT];
	int path_fds[AGENT_COUNT]; /* O_PATH descriptors, which reach the sockets after unlink(). */
	struct buf listing;
};

/* Returns the pipe that has the program's standard output and error. It ends with this process. */
static int spawn(char *const *argv, char *variable, int input_fd, pid_t *ret_pid, struct error *err)
{
	pid_t parent = getpid();
	int output[2];

	if (pipe2(output, O_CLOEXEC) < 0)
		return error_set(err, errno, "cannot start %s", argv[0]);

	auto_close int read_fd = output[0];
	auto_close int write_fd = output[1];

	if ((*ret_pid = fork()) < 0)
		return error_set(err, errno, "cannot start %s", argv[0]);
	if (*ret_pid > 0)
		return take_fd(&read_fd);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
	    dup2(input_fd, 0) == 0 && dup2(write_fd, 1) == 1 && dup2(write_fd, 2) == 2)
		execve(argv[0], argv, (char *[]){ variable, NULL });
	dprintf(write_fd, "%s: %m; it is part of OpenSSH's client", argv[0]);
	_exit(STATUS_FAILED);
}

static int start_agent(struct agents *agents, int which, struct error *err)
{
	char *path = agents->paths[which] = xasprintf("%s/%d", agents->dir, which);
	char *argv[] = { SSH_AGENT, "-D", "-s", "-P", "!*", "-a", path, NULL };
	char greeting[256] = "";
	pid_t pid;
	auto_close int output_fd = spawn(argv, NULL, STDIN_FILENO, &pid, err);

	TRY(output_fd);
	/* ssh-agent prints its variables once it listens. */
	if (read(output_fd, greeting, sizeof(greeting) - 1) < 0 ||
	    (agents->path_fds[which] = open(path, O_PATH | O_CLOEXEC)) < 0)
		return error_msg(err, "cannot start ssh-agent: %.*s",
		                 (int)strcspn(greeting, "\r\n"), greeting);
	return 0;
}

static int connect_to(const struct agents *agents, int which, struct error *err)
{
	const struct timeval patience = { AGENT_PATIENCE_SECONDS, 0 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d",
	               agents->path_fds[which]);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return error_set(err, errno, "cannot reach ssh-agent");
	return take_fd(&fd);
}

/* A pipe that holds the key as OpenSSH wants it: without CRs, and with a last newline. */
static int pipe_of_key(const char *text, struct error *err)
{
	auto_wipe struct buf clean = { 0 };
	int ends[2];

	for (; *text; text++)
		if (*text != '\r')
			buf_add_wiping(&clean, text, 1);
	buf_add_wiping(&clean, "\n", 1);
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_set(err, errno, "cannot make a pipe for ssh-add");

	auto_close int read_fd = ends[0];
	auto_close int write_fd = ends[1];

	if (write(write_fd, clean.data, clean.len) != (ssize_t)clean.len)
		return error_msg(err, "cannot pass a key to ssh-add");
	return take_fd(&read_fd);
}

static int run_ssh_add(const struct strv *argv, const char *socket_path,
                       const struct ssh_starter_key *key, struct error *err)
{
	auto_free char *variable = xasprintf("SSH_AUTH_SOCK=%s", socket_path);
	auto_close int key_fd = pipe_of_key(key->text, err);
	auto_buf struct buf complaint = { 0 };
	int status = -1;
	pid_t pid;

	TRY(key_fd);

	auto_close int output_fd = spawn(argv->items, variable, key_fd, &pid, err);

	TRY(output_fd);
	(void)fd_read_all(output_fd, COMPLAINT_BYTES_MAX, &complaint);
	fd_close(&output_fd);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0)
		return 0;
	return error_msg(err, "ssh-add cannot use [secret %s]: %.*s", key->name,
	                 (int)strcspn(buf_str(&complaint), "\r\n"), buf_str(&complaint));
}

static int add_key(const struct agents *agents, int which, const struct ssh_starter_key *key,
                   struct error *err)
{
	auto_strv struct strv argv = { 0 };

	/* A key without hosts could log in anywhere. */
	if (which == AGENT_LOGIN && key->hosts.len == 0)
		return 0;

	/* ssh-add inherits this. */
	auto_close int known_hosts_fd = memfd_create("known_hosts", 0);

	if (known_hosts_fd < 0 ||
	    fd_write_all(known_hosts_fd, buf_str(&key->known_hosts), key->known_hosts.len) < 0)
		return error_set(err, errno, "cannot pass known_hosts to ssh-add");
	strv_add(&argv, SSH_ADD);
	strv_add(&argv, "-q");
	strv_push(&argv, xasprintf("-H/proc/self/fd/%d", known_hosts_fd));
	for (size_t i = 0; which == AGENT_LOGIN && i < key->hosts.len; i++)
		strv_push(&argv, xasprintf("-h%s", key->hosts.items[i]));
	strv_add(&argv, "-");
	return run_ssh_add(&argv, agents->paths[which], key, err);
}

static int list_keys(const struct ssh_starter *starter, struct agents *agents, struct error *err)
{
	auto_close int fd = connect_to(agents, AGENT_GIT, err);

	TRY(fd);
	if (ssh_agent_ask(fd, (struct bytes){ &(char){ SSH_AGENT_LIST }, 1 }, &agents->listing) < 0)
		return error_msg(err, "ssh-agent does not list its keys");
	if (ssh_listed_key(&agents->listing, starter->key_count - 1).len == 0)
		return error_msg(err,
		                 "two secrets are the same SSH key; keep one, with all the hosts");
	return 0;
}

static int start_agents(const struct ssh_starter *starter, struct agents *agents, struct error *err)
{
	for (int which = 0; which < AGENT_COUNT; which++) {
		TRY(start_agent(agents, which, err));
		for (size_t i = 0; i < starter->key_count; i++)
			TRY(add_key(agents, which, &starter->keys[i], err));
	}
	return list_keys(starter, agents, err);
}

/* The sockets have names only for this moment, so no one else can use them and none is left. */
static int start(const struct ssh_starter *starter, struct agents *agents, struct error *err)
{
	if (!mkdtemp(agents->dir))
		return error_set(err, errno, "cannot make a directory for ssh-agent in /tmp");

	int result = start_agents(starter, agents, err);

	for (int which = 0; which < AGENT_COUNT && agents->paths[which]; which++) {
		(void)unlink(agents->paths[which]);
		free(take_ptr(&agents->paths[which]));
	}
	(void)rmdir(agents->dir);
	return result;
}

static int send_sockets(struct ssh_starter *starter, const struct agents *agents, struct error *err)
{
	auto_fd_list struct fd_list sockets = { 0 };

	for (int which = 0; which < AGENT_COUNT; which++) {
		int fd = connect_to(agents, which, err);

		TRY(fd);
		sockets.fds[sockets.len++] = fd;
	}

	int result = channel_send(&starter->proxy, NETWORK_SOCKETS, &agents->listing, &sockets);

	return result < 0 ? error_set(err, -result, "cannot pass on ssh-agent's sockets") : 0;
}

void ssh_starter_serve(struct ssh_starter *starter)
{
	struct agents agents = { .dir = "/tmp/sbsh-ssh-XXXXXX", .path_fds = { -1, -1 } };
	struct message request;
	struct error err;

	(void)prctl(PR_SET_NAME, "sbsh-ssh-keys");

	/* With no_new_privs, Debian's setgid ssh-agent also keeps its parent-death signal. */
	int started = filter_load(FILTER_SSH_AGENT, &err);

	if (channel_wait(&starter->proxy, NO_DEADLINE, &request) < 0)
		return;
	if (started == 0)
		started = start(starter, &agents, &err);
	do {
		if (started < 0 || send_sockets(starter, &agents, &err) < 0)
			(void)network_text_send(&starter->proxy, NETWORK_FAILED, err.text);
	} while (channel_wait(&starter->proxy, NO_DEADLINE, &request) == 0);
	buf_free(&agents.listing);
}
