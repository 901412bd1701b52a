/*
 * Root's part of the Docker backend: docker_plan(), docker_cgroup_plan(), a record of what they
 * planned, docker_cgroup_prepare(), docker_start() and docker_mount(); after the command,
 * docker_stop() and docker_remove(). sbsh-docker speaks to the engine, and sbsh-mounter makes the
 * mounts.
 */
#pragma once

#include <sys/socket.h>

#include "base/spawn.h"
#include "container/cgroup.h"
#include "wire/channel.h"
#include "wire/docker.h"

struct docker {
	const char *socket;
	const char *id; /* The command's. */
	int config_fd;  /* The runner's config, which root passes on unread. */
	char *stage;
	pid_t client_pid; /* Of sbsh-docker, while it runs. */
	struct channel client;
	char *cgroup_parent;      /* The account's cgroup, or NULL. */
	struct strv placeholders; /* Empty cgroups that keep the account's in existence. */
	struct ucred init; /* As the host sees it, which under userns-remap is not the account. */
	int pidfd;         /* Init's, like channel_fd. */
	int channel_fd;
};

#define DOCKER_NONE \
	((struct docker){ .config_fd = -1, .client.fd = -1, .pidfd = -1, .channel_fd = -1 })

/* Returns the number that sbsh-docker answers, or a negative errno. body may be NULL. */
int docker_ask(struct docker *docker, enum docker_message type, const struct buf *body,
               struct error *err);
/* The text of a DOCKER_FAILED, as an error. */
int docker_failure(const struct message *message, struct error *err);

/*
 * Checks the engine and the image, and changes nothing. Returns the enum cgroup_driver. id and
 * config_fd are borrowed.
 */
int docker_plan(struct docker *docker, const char *id, int config_fd, struct error *err);
/* Returns once init is waiting. */
int docker_start(struct docker *docker, struct error *err);
/* Ends the container's processes and sbsh-docker. The container's cgroup goes with them. */
void docker_stop(struct docker *docker);
/* Removes the containers that carry this command's label, their volumes, and the stage. */
int docker_remove(const char *socket, const char *id, const char *stage, struct error *err);
void docker_free(struct docker *docker);

/* Names the account's cgroup, which becomes the container's parent, and changes nothing. */
void docker_cgroup_plan(struct docker *docker, enum cgroup_driver driver, const char *name);
/*
 * account is from cgroup_account_limits(). The caller removes each placeholder with cgroup_remove()
 * once the container has gone, whatever the result.
 */
int docker_cgroup_prepare(const struct docker *docker, const struct limits *account,
                          struct error *err);

struct docker_mounts {
	struct user_ids account;
	int workspace_fd; /* Any of these may be -1. */
	int layer_fd;
	int proxy_fd;
};

/* As root: runs sbsh-mounter, and attaches what that makes to the container, where init waits. */
int docker_mount(const struct docker *docker, const struct docker_mounts *mounts,
                 struct error *err);
