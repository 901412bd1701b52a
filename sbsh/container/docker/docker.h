/*
 * A container that Docker makes, with sbsh-init as its first process. Only the monitor talks to
 * the engine: docker_plan(), a note of what it planned, docker_start(), docker_fit(), and after the
 * command docker_stop() and docker_remove(). The runner gets init's channel by docker_adopt().
 */
#pragma once

#include <sys/socket.h>

#include "container/container.h"

#define DOCKER_LABEL "sbsh.command"
#define DOCKER_INIT "/run/sbsh-init"
#define DOCKER_INIT_SOCKET "/run/sbsh-init.socket"

struct docker {
	const char *socket; /* NULL under the other backend. */
	const char *id;     /* The command's. */
	char *image_name;
	char *image;         /* Its digest, which a rebuild does not change. */
	char *stage;         /* A private directory for what Docker mounts. */
	bool apparmor;       /* Whether it gets our profile. */
	struct ucred init;   /* As the host sees it, which under userns-remap is not the account. */
	char *cgroup_parent; /* The account's cgroup, or NULL: container/docker/cgroup.h. */
	struct strv placeholders; /* Empty cgroups that keep the account's in existence. */
	int pidfd;
	int channel_fd;
};

#define DOCKER_NONE ((struct docker){ .pidfd = -1, .channel_fd = -1 })

/* Checks the engine and the image, and changes nothing. id must outlast the struct. */
int docker_plan(const struct profile *profile, const char *id, struct docker *docker,
                struct error *err);

/* Whether the image's name still means the one that was planned. */
bool docker_has_current_image(const struct docker *docker);

/* Returns once init is waiting. The workspace is the profile's, whatever spec says. */
int docker_start(struct docker *docker, const struct container_spec *spec, struct error *err);
int docker_limit_memory(const struct docker *docker, uint64_t bytes, struct error *err);

/* In place of container_start(). It needs no privilege and takes over the descriptors.
 */
int docker_adopt(const struct docker *docker, const char *workspace,
                 struct container *ret_container, struct error *err);

/* Ends the container's processes, if there are any. Its cgroup goes with them. */
void docker_stop(struct docker *docker);
/* After docker_stop(): whether the engine saw a process killed at the memory limit. */
bool docker_ran_out_of_memory(const struct docker *docker);

/* Removes the containers that carry this command's label, their volumes, and the stage. */
int docker_remove(const char *socket, const char *id, const char *stage, struct error *err);

void docker_free(struct docker *docker);
