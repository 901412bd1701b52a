#include "container/docker/docker.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/apparmor.h"
#include "container/docker/api.h"
#include "container/docker/config.h"
#include "container/docker/stage.h"
#include "wire/messages.h"

#define SOCKET_NAME "socket"
#define CHECK_PATIENCE_MS 2000

/* Docker would give each a writable directory on disk. */
static int refuse_volumes(const char *name, const json_t *image, struct error *err)
{
	json_t *volumes = json_object_get(json_object_get(image, "Config"), "Volumes");

	if (json_object_size(volumes) == 0)
		return 0;
	return error_msg(err,
	                 "the image %s declares a volume at %s, where a command could write to the "
	                 "disk; build it without VOLUME, or use `sbshctl image import`",
	                 name, json_object_iter_key(json_object_iter(volumes)));
}

/* Only root can put something into a container that Docker has made. */
static int refuse_without_root(const struct profile *profile, struct error *err)
{
	bool writes = profile->options->writes != WRITES_NONE;

	if (geteuid() == 0 || (!writes && !network_needs_proxy(&profile->network)))
		return 0;
	return error_msg(err,
	                 "under Docker, `%s` takes root; run this as root, or use an image that "
	                 "`sbshctl image import` has imported",
	                 writes ? "writes" : "network");
}

int docker_plan(const struct profile *profile, const char *id, struct docker *docker,
                struct error *err)
{
	json_auto_t *image = NULL;
	const char *socket = NULL;
	int result;

	/* Jansson would leave out of the container's settings what it has no memory for. */
	json_set_alloc_funcs(xmalloc, free);
	if (streq(profile->image, HOST_IMAGE))
		return error_msg(err, "Docker cannot run the image " HOST_IMAGE "; name one of its "
		                      "own, or set backend = namespace");
	if ((result = docker_socket(&socket, err)) < 0 ||
	    (result = docker_inspect_image(socket, profile->image, &image, err)) < 0 ||
	    (result = refuse_volumes(profile->image, image, err)) < 0 ||
	    (result = refuse_without_root(profile, err)) < 0 ||
	    (result = apparmor_offers(APPARMOR_DOCKER_PROFILE, profile->apparmor_required, err)) <
	            0)
		return result;
	docker->apparmor = result > 0;
	docker->socket = socket;
	docker->id = id;
	docker->image_name = xstrdup(profile->image);
	docker->image = xstrdup(json_string_value(json_object_get(image, "Id")) ?: profile->image);
	/* A service's /tmp may be private, and the engine has to see this. */
	docker->stage = xasprintf("%s/sbsh-docker-%s", geteuid() == 0 ? DAEMON_DIR : "/tmp", id);
	return 0;
}

bool docker_has_current_image(const struct docker *docker)
{
	auto_free char *path = xasprintf("/images/%s/json", docker->image_name);
	json_auto_t *image = NULL;
	struct error ignored;

	return docker_call(&(struct docker_request){ docker->socket, "GET", path, NULL,
	                                             CHECK_PATIENCE_MS },
	                   &image, &ignored) == 0 &&
	       streq(json_string_value(json_object_get(image, "Id")) ?: "", docker->image);
}

static int call(const struct docker *docker, const char *method, const char *action,
                json_t **ret_json, struct error *err)
{
	auto_free char *path = xasprintf("/containers/sbsh-%s/%s", docker->id, action);

	return docker_call(&(struct docker_request){ docker->socket, method, path, NULL, 0 },
	                   ret_json, err);
}

/* The stage keeps others out. Init may be anyone, and meets the socket through a mount. */
static int listen_for_init(const struct docker *docker, json_t *mounts, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/" SOCKET_NAME, docker->stage);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(address.sun_path, 0666) < 0 || listen(fd, 1) < 0)
		return error_set(err, errno, "cannot listen at %s", address.sun_path);
	json_array_append_new(mounts, docker_bind(address.sun_path, DOCKER_INIT_SOCKET));
	return take_fd(&fd);
}

/* Docker takes a path, so after an upgrade it is the new file that runs. */
static int add_init(int init_fd, json_t *mounts, struct error *err)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", init_fd);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) < 0)
		return error_set(err, errno, "cannot find sbsh-init through /proc");

	char *mark = strstr(path_name(path), " (deleted)");

	if (mark)
		*mark = '\0';
	if (access(path, F_OK) == 0 &&
	    json_array_append_new(mounts, docker_bind(path, DOCKER_INIT)) == 0)
		return 0;
	return error_msg(err, "Docker cannot be given %s; reinstall sbsh", path);
}

static int create_and_start(const struct docker *docker, const struct container_spec *spec,
                            json_t *mounts, struct error *err)
{
	auto_free char *path = xasprintf("/containers/create?name=sbsh-%s", docker->id);
	json_auto_t *config = docker_config(docker, spec, mounts);

	if (!config)
		out_of_memory();
	return docker_call(&(struct docker_request){ docker->socket, "POST", path, config, 0 },
	                   NULL, err)
	               ?: call(docker, "POST", "start", NULL, err);
}

static int no_init(struct error *err)
{
	return error_msg(err, "sbsh-init did not start in Docker's container; raise `memory` and "
	                      "`pids` if they are small, and see `journalctl -u docker`");
}

/* Takes one connection, which must be from the process that the engine names. */
static int meet_init(struct docker *docker, int listener, struct error *err)
{
	json_auto_t *facts = NULL;
	socklen_t size = sizeof(docker->init);
	int result = call(docker, "GET", "json", &facts, err);
	pid_t pid =
		(pid_t)json_integer_value(json_object_get(json_object_get(facts, "State"), "Pid"));

	if (result < 0)
		return result;

	auto_close int pidfd = pidfd_open(pid, 0);
	struct pollfd fds[] = { { listener, POLLIN, 0 }, { pidfd, POLLIN, 0 } };

	if (pidfd < 0 || TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), DOCKER_PATIENCE_MS)) <= 0 ||
	    fds[1].revents)
		return no_init(err);

	auto_close int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &docker->init, &size) < 0 ||
	    docker->init.pid != pid)
		return no_init(err);
	docker->pidfd = take_fd(&pidfd);
	docker->channel_fd = take_fd(&fd);
	return 0;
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

int docker_start(struct docker *docker, const struct container_spec *spec, struct error *err)
{
	bool is_root = geteuid() == 0;
	json_auto_t *mounts = json_array();
	int result = docker_stage_make(docker->stage, err);
	auto_close int listener = result < 0 ? result : listen_for_init(docker, mounts, err);

	if (listener < 0)
		return listener;
	if ((result = add_init(spec->init_fd, mounts, err)) < 0 ||
	    (!is_root && (result = docker_stage_fill(docker->stage, spec, mounts, err)) < 0) ||
	    (result = create_and_start(docker, spec, mounts, err)) < 0 ||
	    (result = meet_init(docker, listener, err)) < 0 ||
	    (result = keep_memory_out_of_dumps(docker->init.pid, err)) < 0)
		return result;
	return is_root ? 0 : docker_stage_check(docker, spec, err);
}

int docker_limit_memory(const struct docker *docker, uint64_t bytes, struct error *err)
{
	auto_free char *path = xasprintf("/containers/sbsh-%s/update", docker->id);
	json_auto_t *limits = json_pack("{s:I,s:I}", "Memory", (json_int_t)bytes, "MemorySwap",
	                                (json_int_t)bytes);

	return docker_call(&(struct docker_request){ docker->socket, "POST", path, limits, 0 },
	                   NULL, err);
}

int docker_adopt(const struct docker *docker, const char *workspace,
                 struct container *ret_container, struct error *err)
{
	auto_buf struct buf body = { 0 };

	*ret_container = (struct container){ .pidfd = docker->pidfd,
		                             .channel = channel_of(docker->channel_fd),
		                             .adopted = true };
	pack_str(&body, workspace);
	/* If this fails, init has died, as the next read will show. */
	channel_send(&ret_container->channel, MESSAGE_ENTER, &body, NULL);
	return apparmor_leave_daemon("runner", err);
}

void docker_stop(struct docker *docker)
{
	struct container container = { .pidfd = take_fd(&docker->pidfd),
		                       .channel = channel_of(take_fd(&docker->channel_fd)),
		                       .adopted = true };

	if (container.pidfd >= 0)
		container_stop(&container);
	channel_close(&container.channel);
}

bool docker_ran_out_of_memory(const struct docker *docker)
{
	json_auto_t *exit = NULL;
	json_auto_t *facts = NULL;
	struct error ignored;

	/* The reply's head comes at once, and its body when the engine has seen the end. */
	return docker->socket && call(docker, "POST", "wait", &exit, &ignored) == 0 &&
	       call(docker, "GET", "json", &facts, &ignored) == 0 &&
	       json_is_true(json_object_get(json_object_get(facts, "State"), "OOMKilled"));
}

static int remove_container(const char *socket, const json_t *container, struct error *err)
{
	const char *id = json_string_value(json_object_get(container, "Id"));
	auto_free char *path = xasprintf("/containers/%s?force=1&v=1", id ?: "");
	int result =
		docker_call(&(struct docker_request){ socket, "DELETE", path, NULL, 0 }, NULL, err);

	return result == -ENOENT ? 0 : result;
}

int docker_remove(const char *socket, const char *id, const char *stage, struct error *err)
{
	/* The filter is {"label":["LABEL=ID"]}. */
	auto_free char *path =
		xasprintf("/containers/json?all=1&filters="
	                  "%%7B%%22label%%22:%%5B%%22" DOCKER_LABEL "=%s%%22%%5D%%7D",
	                  id);
	json_auto_t *found = NULL;
	int result = docker_ping(socket, err);

	if (result == 0)
		result = docker_call(&(struct docker_request){ socket, "GET", path, NULL, 0 },
		                     &found, err);
	for (size_t i = 0; i < json_array_size(found) && result == 0; i++) {
		const json_t *container = json_array_get(found, i);
		const char *label = json_string_value(
			json_object_get(json_object_get(container, "Labels"), DOCKER_LABEL));

		if (label && streq(label, id))
			result = remove_container(socket, container, err);
	}
	/* Only now: the stage holds the whiteouts of a container that might still run. */
	return result < 0 ? result : docker_stage_remove(stage, err);
}

void docker_free(struct docker *docker)
{
	free(docker->image_name);
	free(docker->image);
	free(docker->stage);
	free(docker->cgroup_parent);
	strv_free(&docker->placeholders);
	fd_close(&docker->pidfd);
	fd_close(&docker->channel_fd);
	*docker = DOCKER_NONE;
}
