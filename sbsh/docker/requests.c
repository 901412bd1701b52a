#include "docker/requests.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/spawn.h"
#include "base/text.h"
#include "container/apparmor.h"
#include "container/docker/api.h"
#include "container/runner_config.h"
#include "docker/config.h"
#include "docker/stage.h"

#define CHECK_PATIENCE_MS 2000
#define BUSY_PATIENCE_MS 20000
#define BUSY_PAUSE_MS 50
#define WITHOUT_ROOT "run this as root, or use an image that `sbshctl image import` has imported"

static int get(const struct docker *docker, const char *path, json_t **ret_json, struct error *err)
{
	return docker_call(&(struct docker_request){ docker->socket, "GET", path, NULL, 0 },
	                   ret_json, err);
}

static int post(const struct docker *docker, const char *action, const json_t *body,
                json_t **ret_json, struct error *err)
{
	auto_free char *path = xasprintf("/containers/sbsh-%s/%s", docker->id, action);

	return docker_call(&(struct docker_request){ docker->socket, "POST", path, body, 0 },
	                   ret_json, err);
}

static int create(const struct docker *docker, const json_t *config, struct error *err)
{
	auto_free char *path = xasprintf("/containers/create?name=sbsh-%s", docker->id);

	return docker_call(&(struct docker_request){ docker->socket, "POST", path, config, 0 },
	                   NULL, err);
}

static const char *text_of(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* A field of the container's state, as a number. */
static int get_state(const struct docker *docker, const char *key, struct error *err)
{
	auto_free char *path = xasprintf("/containers/sbsh-%s/json", docker->id);
	json_auto_t *facts = NULL;

	TRY(get(docker, path, &facts, err));

	const json_t *value = json_object_get(json_object_get(facts, "State"), key);

	return json_is_true(value) ? 1 : (int)(json_integer_value(value) & INT32_MAX);
}

static int unpack_plan(struct docker *docker, struct reader *in, struct error *err)
{
	static struct runner_config config;

	docker->has_root = reader_u32(in);
	docker->init_path = xstrdup(reader_str(in));
	TRY(runner_config_load(SPAWN_FIRST_FD + 1, &config, err));
	docker->spec = runner_config_container(&config);
	if (docker->has_root && docker->spec.account->uid == DOCKER_CLIENT_ID)
		return error_msg(err, "uid %d is sbsh-docker's; give the account another",
		                 DOCKER_CLIENT_ID);
	return 0;
}

static int find_image(struct docker *docker, const char *name, struct error *err)
{
	json_auto_t *image = NULL;

	if (streq(name, HOST_IMAGE))
		return error_msg(err, "Docker cannot run the image " HOST_IMAGE "; name one of its "
		                      "own, or set backend = namespace");
	TRY(docker_inspect_image(docker->socket, name, &image, err));

	json_t *volumes = json_object_get(json_object_get(image, "Config"), "Volumes");

	if (json_object_size(volumes) > 0)
		return error_msg(
			err,
			"the image %s declares a volume at %s, where a command could write to "
			"the disk; build it without VOLUME, or use `sbshctl image import`",
			name, json_object_iter_key(json_object_iter(volumes)));
	docker->image = xstrdup(text_of(image, "Id"));
	return 0;
}

static bool remaps_users(const json_t *info)
{
	const json_t *options = json_object_get(info, "SecurityOptions");

	for (size_t i = 0; i < json_array_size(options); i++) {
		const char *option = json_string_value(json_array_get(options, i));

		if (option && (streq(option, "name=userns") || streq(option, "name=rootless")))
			return true;
	}
	return false;
}

/* Only root can idmap a workspace, or put something into a container that Docker has made. */
static int check_without_root(const struct docker *docker, struct error *err)
{
	const struct profile *profile = docker->spec.profile;
	const mode_t open_to_all = S_IROTH | S_IXOTH;
	bool writes = profile->options->writes != WRITES_NONE;
	json_auto_t *info = NULL;
	struct stat st;

	if (writes || network_needs_proxy(&profile->network))
		return error_msg(err, "under Docker, `%s` takes root; " WITHOUT_ROOT,
		                 writes ? "writes" : "network");
	if (stat(profile->workspace, &st) < 0 || (st.st_mode & open_to_all) == open_to_all)
		return 0;
	TRY(get(docker, "/info", &info, err));
	if (!remaps_users(info))
		return 0;
	return error_msg(
		err,
		"Docker remaps users here (userns-remap), so without root a container reads "
		"only what everyone may read, and %s is not open to all; " WITHOUT_ROOT,
		profile->workspace);
}

static int find_cgroup_driver(const struct docker *docker, struct error *err)
{
	json_auto_t *info = NULL;

	TRY(get(docker, "/info", &info, err));
	if (streq(text_of(info, "CgroupDriver"), "systemd"))
		return CGROUP_DRIVER_SYSTEMD;
	return streq(text_of(info, "CgroupDriver"), "cgroupfs") ? CGROUP_DRIVER_CGROUPFS
	                                                        : CGROUP_DRIVER_NONE;
}

static int plan(struct docker *docker, struct reader *in, struct error *err)
{
	TRY(unpack_plan(docker, in, err));

	const struct profile *profile = docker->spec.profile;

	TRY(find_image(docker, profile->image, err));
	if (!docker->has_root)
		TRY(check_without_root(docker, err));

	int has_profile = apparmor_offers(APPARMOR_DOCKER_PROFILE, profile->apparmor_required, err);

	TRY(has_profile);
	docker->apparmor = has_profile;
	/* Only root can limit the account's cgroup. */
	return docker->has_root ? find_cgroup_driver(docker, err) : CGROUP_DRIVER_NONE;
}

static int start(const struct docker *docker, const char *cgroup_parent, struct error *err)
{
	auto_free char *socket = xasprintf("%s/" DOCKER_STAGE_SOCKET, docker->stage);
	/* Docker takes a path, so after an upgrade it is the new init that runs. */
	json_auto_t *mounts = json_pack("[o,o]", docker_bind(socket, DOCKER_INIT_SOCKET),
	                                docker_bind(docker->init_path, DOCKER_INIT));

	if (!mounts)
		return error_msg(err, "Docker cannot be given %s; reinstall sbsh",
		                 docker->init_path);
	if (!docker->has_root)
		TRY(docker_stage_fill(docker->stage, &docker->spec, mounts, err));

	json_auto_t *config = docker_config(docker, cgroup_parent, mounts);

	if (!config)
		out_of_memory();
	TRY(create(docker, config, err));
	TRY(post(docker, "start", NULL, NULL, err));
	return get_state(docker, "Pid", err);
}

static int limit_memory(const struct docker *docker, json_int_t bytes, struct error *err)
{
	json_auto_t *limits = json_pack("{s:I,s:I}", "Memory", bytes, "MemorySwap", bytes);

	return post(docker, "update", limits, NULL, err);
}

static int check_image(const struct docker *docker, struct error *err)
{
	auto_free char *path = xasprintf("/images/%s/json", docker->spec.profile->image);
	const struct docker_request request = { docker->socket, "GET", path, NULL,
		                                CHECK_PATIENCE_MS };
	json_auto_t *image = NULL;

	TRY(docker_call(&request, &image, err));
	return streq(text_of(image, "Id"), docker->image);
}

static int check_memory(const struct docker *docker, struct error *err)
{
	json_auto_t *exit = NULL;

	/* The reply's head comes at once, and its body when the engine has seen the end. */
	TRY(post(docker, "wait", NULL, &exit, err));
	return get_state(docker, "OOMKilled", err);
}

/* Returns whether it was this call that removed the container. */
static int remove_container(const struct docker *docker, const json_t *container, struct error *err)
{
	auto_free char *path = xasprintf("/containers/%s?force=1&v=1", text_of(container, "Id"));

	if (!streq(text_of(json_object_get(container, "Labels"), DOCKER_LABEL), docker->id))
		return 0;

	int result = docker_call(
		&(struct docker_request){ docker->socket, "DELETE", path, NULL, 0 }, NULL, err);

	if (result == -ENOENT || result == -EBUSY)
		return 0;
	return result < 0 ? result : 1;
}

/* Returns how many it has removed. */
static int remove_labelled(const struct docker *docker, struct error *err)
{
	/* The filter is {"label":["LABEL=ID"]}. */
	auto_free char *path =
		xasprintf("/containers/json?all=1&filters="
	                  "%%7B%%22label%%22:%%5B%%22" DOCKER_LABEL "=%s%%22%%5D%%7D",
	                  docker->id);
	json_auto_t *found = NULL;
	int count = 0;

	TRY(get(docker, path, &found, err));
	for (size_t i = 0; i < json_array_size(found); i++) {
		int removed = remove_container(docker, json_array_get(found, i), err);

		TRY(removed);
		count += removed;
	}
	return count;
}

/*
 * A container that the engine is still making is in no list, and shows only as a conflict over its
 * name. So this asks for another of that name, with an option that the engine rejects just after it
 * has checked the name. Should an engine accept the option, the label has the container removed.
 */
static int name_is_taken(const struct docker *docker, struct error *err)
{
	json_auto_t *config =
		json_pack("{s:[s],s:{s:s},s:{s:[s]}}", "Cmd", DOCKER_INIT, "Labels", DOCKER_LABEL,
	                  docker->id, "HostConfig", "SecurityOpt", "sbsh-only-checks-the-name");
	int result = create(docker, config, err);

	if (result == 0 || result == -EBUSY)
		return 1;
	return result == -EREMOTEIO || result == -ENOENT ? 0 : result;
}

/* The engine goes on making or removing a container for a client that has been killed. */
static int remove_when_ready(const struct docker *docker, struct error *err)
{
	uint64_t deadline = clock_deadline(BUSY_PATIENCE_MS);

	do {
		int removed = remove_labelled(docker, err);
		int is_left = removed == 0 ? name_is_taken(docker, err) : MIN(removed, 0);

		if (is_left <= 0)
			return is_left;
		poll(NULL, 0, BUSY_PAUSE_MS);
	} while (clock_ms_until(deadline) > 0);
	return error_msg(
		err, "Docker is still busy with the container sbsh-%s; see `journalctl -u docker`",
		docker->id);
}

static int remove_all(const struct docker *docker, struct error *err)
{
	docker_stage_remove_socket(docker->stage);
	TRY(docker_ping(docker->socket, err));
	TRY(remove_when_ready(docker, err));
	/* Only now: the stage holds the whiteouts of a container that might still run. */
	return docker_stage_remove(docker->stage, err);
}

int docker_handle(struct docker *docker, uint32_t type, struct reader *in, struct error *err)
{
	if (type == DOCKER_PLAN)
		return plan(docker, in, err);
	if (type == DOCKER_START && docker->image)
		return start(docker, reader_str(in), err);
	if (type == DOCKER_LIMIT_MEMORY)
		return limit_memory(docker, (json_int_t)reader_u64(in), err);
	if (type == DOCKER_CHECK_IMAGE && docker->image)
		return check_image(docker, err);
	if (type == DOCKER_CHECK_MEMORY)
		return check_memory(docker, err);
	if (type == DOCKER_REMOVE)
		return remove_all(docker, err);
	return error_msg(err, "sbsh-docker was restarted in mid-command; try again");
}
