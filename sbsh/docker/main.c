/*
 * sbsh-docker: speaks to the Docker Engine for the monitor, over connections that the monitor
 * makes. Under root it has a uid of its own, and hears from nobody but the monitor and the engine.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/spawn.h"
#include "container/docker/api.h"
#include "container/filter.h"
#include "docker/requests.h"
#include "wire/channel.h"

static struct channel monitor;

static int connect_by_monitor(const char *path)
{
	struct message answer;

	(void)path;
	TRY(channel_send(&monitor, DOCKER_CONNECT, NULL, NULL));
	TRY(channel_wait(&monitor, NO_DEADLINE, &answer));

	struct reader in = message_reader(&answer);

	TRY(-(int)reader_u32(&in));
	return answer.fd_count == 1 ? channel_take_fds(&monitor, &answer).fds[0] : -EPROTO;
}

static void reply(int result, const struct error *err)
{
	auto_buf struct buf body = { 0 };

	if (result < 0)
		pack_str(&body, err->text);
	else
		pack_u32(&body, (uint32_t)result);
	channel_send(&monitor, result < 0 ? DOCKER_FAILED : DOCKER_DONE, &body, NULL);
}

static void serve(struct docker *docker)
{
	struct message request;
	struct error err;

	while (channel_wait(&monitor, NO_DEADLINE, &request) == 0) {
		/* The monitor's next message, with a connection, would overwrite the body. */
		auto_buf struct buf body = { 0 };

		buf_add(&body, request.body.data, request.body.len);

		struct reader in = reader_of(body.data, body.len);

		reply(docker_handle(docker, request.type, &in, &err), &err);
	}
}

static int confine(struct error *err)
{
	TRY(spawn_begin("sbsh-docker", 0, err));
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return error_set(err, errno, "cannot tie sbsh-docker to its monitor");
	return filter_load(FILTER_DOCKER, err);
}

int main(int argc, char **argv)
{
	static struct docker docker;
	struct error err;

	if (argc != 4) {
		say("sbsh-docker is started by sbshd and agent-sandbox, and is no command");
		return STATUS_FAILED;
	}
	docker = (struct docker){ .id = argv[1], .socket = argv[2], .stage = argv[3] };
	monitor = channel_of(SPAWN_FIRST_FD);
	docker_connect_by(connect_by_monitor);
	/* Jansson would leave out of the container's settings what it has no memory for. */
	json_set_alloc_funcs(xmalloc, free);
	umask(022);
	if (confine(&err) < 0)
		reply(-EPERM, &err);
	else
		serve(&docker);
	_exit(0);
}
