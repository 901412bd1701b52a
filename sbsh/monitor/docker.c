/* Runs sbsh-docker, connects Docker's socket for it, and meets the container's init. */
#include "monitor/docker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/socket_file.h"

#define STOP_PATIENCE_MS 2000

static int start_client(struct docker *docker, struct error *err)
{
	auto_channel struct channel inner = channel_of(-1);

	if (channel_pair(&docker->client, &inner) < 0)
		return error_set(err, errno, "cannot make a socket for sbsh-docker");

	const char *argv[] = { "sbsh-docker", docker->id, docker->socket, docker->stage, NULL };
	const struct spawn request = { .argv = (char *const *)argv,
		                       .user = { .uid = DOCKER_CLIENT_ID, .gid = DOCKER_CLIENT_ID },
		                       .fds = (int[]){ inner.fd, docker->config_fd },
		                       .fd_count = 2 };

	return docker->client_pid = spawn(&request, err);
}

static void stop_client(struct docker *docker)
{
	channel_close(&docker->client);
	spawn_stop(&docker->client_pid);
}

/* The path is the monitor's own choice. No other process is given such a connection. */
static int give_connection(struct docker *docker)
{
	int fd = docker_connect(docker->socket);
	auto_fd_list struct fd_list fds = { { fd }, fd >= 0 };
	auto_buf struct buf body = { 0 };

	pack_u32(&body, fd < 0 ? (uint32_t)-fd : 0);
	return channel_send(&docker->client, DOCKER_DONE, &body, &fds);
}

int docker_failure(const struct message *message, struct error *err)
{
	struct reader in = message_reader(message);

	return error_msg(err, "%s", reader_str(&in));
}

int docker_ask(struct docker *docker, enum docker_message type, const struct buf *body,
               struct error *err)
{
	struct message message;

	if (docker->client_pid <= 0)
		TRY(start_client(docker, err));
	for (int sent = channel_send(&docker->client, type, body, NULL);
	     sent == 0 && channel_wait(&docker->client, NO_DEADLINE, &message) == 0;
	     sent = give_connection(docker)) {
		struct reader in = message_reader(&message);

		if (message.type == DOCKER_DONE)
			return (int)(reader_u32(&in) & INT32_MAX);
		if (message.type != DOCKER_CONNECT)
			return docker_failure(&message, err);
	}
	stop_client(docker);
	return error_msg(err, "sbsh-docker has died; try again");
}

int docker_plan(struct docker *docker, const char *id, int config_fd, struct error *err)
{
	auto_free char *init = helper_path("sbsh-init");
	auto_buf struct buf body = { 0 };

	TRY(docker_socket(&docker->socket, err));
	docker->id = id;
	docker->config_fd = config_fd;
	/* A service's /tmp may be private, and the engine has to see this. */
	docker->stage = xasprintf("%s/sbsh-docker-%s", geteuid() == 0 ? DAEMON_DIR : "/tmp", id);
	pack_u32(&body, geteuid() == 0);
	pack_str(&body, init ? init : "");

	int result = docker_ask(docker, DOCKER_PLAN, &body, err);

	if (result < 0)
		stop_client(docker);
	return result;
}

/* The stage keeps others out. Init may be any user, and reaches the socket through a mount. */
static int listen_for_init(const char *stage, struct error *err)
{
	if (geteuid() == 0)
		mkdir(DAEMON_DIR, 0755);

	auto_close int dir =
		mkdir(stage, 0700) < 0 ? -1 : open(stage, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	int fd = dir < 0 ? -errno : socket_file_listen(dir, DOCKER_STAGE_SOCKET, 0666);

	return fd < 0 ? error_set(err, -fd, "cannot listen in %s", stage) : fd;
}

/* Takes one connection, which must be from the process that the engine names. */
static bool meet_init(struct docker *docker, int listener, pid_t pid)
{
	auto_close int pidfd = pidfd_open(pid, 0);
	struct pollfd fds[] = { { listener, POLLIN, 0 }, { pidfd, POLLIN, 0 } };
	socklen_t size = sizeof(docker->init);

	if (pidfd < 0 || TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), DOCKER_PATIENCE_MS)) <= 0 ||
	    fds[1].revents)
		return false;

	auto_close int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &docker->init, &size) < 0 ||
	    docker->init.pid != pid)
		return false;
	docker->pidfd = take_fd(&pidfd);
	docker->channel_fd = take_fd(&fd);
	return true;
}

/*
 * From Linux 6.16, dumps that go to a socket heed no limit. Docker has no setting for this filter,
 * and the container's /proc is read-only. Under userns-remap, only root may write it.
 */
static int keep_memory_out_of_dumps(pid_t init, struct error *err)
{
	auto_free char *path = xasprintf("/proc/%d/coredump_filter", init);
	int result = file_write(AT_FDCWD, path, "0");

	if (result == 0 || result == -ENOENT || (result == -EACCES && geteuid() != 0))
		return 0;
	return error_set(err, -result, "cannot switch core dumps off");
}

int docker_start(struct docker *docker, struct error *err)
{
	auto_close int listener = listen_for_init(docker->stage, err);
	auto_buf struct buf body = { 0 };

	TRY(listener);
	pack_str(&body, docker->cgroup_parent ? docker->cgroup_parent : "");

	pid_t pid = docker_ask(docker, DOCKER_START, &body, err);

	TRY(pid);
	if (!meet_init(docker, listener, pid))
		return error_msg(err,
		                 "sbsh-init did not start in Docker's container; raise `memory` "
		                 "and `pids` if they are small, and see `journalctl -u docker`");
	return keep_memory_out_of_dumps(pid, err);
}

void docker_stop(struct docker *docker)
{
	stop_client(docker);
	if (docker->pidfd < 0)
		return;
	pidfd_send_signal(docker->pidfd, SIGKILL, NULL, 0);
	/* Without root the signal may be refused, and init then exits at this. */
	shutdown(docker->channel_fd, SHUT_RDWR);
	poll(&(struct pollfd){ docker->pidfd, POLLIN, 0 }, 1, STOP_PATIENCE_MS);
	fd_close(&docker->pidfd);
	fd_close(&docker->channel_fd);
}

int docker_remove(const char *socket, const char *id, const char *stage, struct error *err)
{
	auto_free char *path = xasprintf("%s/" DOCKER_STAGE_SOCKET, stage);
	struct docker docker = DOCKER_NONE;

	docker.socket = socket;
	docker.id = id;
	docker.stage = xstrdup(stage);
	/* First, so that the engine fails a request to make the container that it has yet to begin.
	 */
	if (geteuid() == 0)
		unlink(path);

	int result = docker_ask(&docker, DOCKER_REMOVE, NULL, err);

	docker_free(&docker);
	TRY(result);
	/* Root's stage had only the socket. Any other user's has gone by now. */
	if (geteuid() == 0 && rmdir(stage) < 0 && errno != ENOENT)
		return error_set(err, errno, "cannot remove %s", stage);
	return 0;
}

void docker_free(struct docker *docker)
{
	stop_client(docker);
	free(docker->stage);
	free(docker->cgroup_parent);
	strv_free(&docker->placeholders);
	fd_close(&docker->pidfd);
	fd_close(&docker->channel_fd);
	*docker = DOCKER_NONE;
}
