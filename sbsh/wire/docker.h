/* Docker's socket, and what the monitor says to sbsh-docker and sbsh-mounter. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define DOCKER_INIT "/run/sbsh-init"
#define DOCKER_INIT_SOCKET "/run/sbsh-init.socket"
/* Its name in the stage, which is a private directory of the host for what Docker mounts. */
#define DOCKER_STAGE_SOCKET "socket"
/* How long the engine, init or the mounter may stay silent over a request that takes work. */
#define DOCKER_PATIENCE_MS 180000

/* The uid and gid of sbsh-docker under root. useradd and systemd never allocate this number. */
#define DOCKER_CLIENT_ID 65535

/* The monitor asks, and `sbsh-docker ID SOCKET STAGE` answers. It has the monitor's channel, and
 * next the runner's config. */
enum docker_message {
	/* Whether the monitor is root, and init's path. Gives enum cgroup_driver. */
	DOCKER_PLAN = 300,
	DOCKER_START,        /* The parent cgroup, or "". Gives init's pid. */
	DOCKER_LIMIT_MEMORY, /* Bytes. */
	DOCKER_CHECK_IMAGE,  /* Gives whether the image's name still means the planned image. */
	DOCKER_CHECK_MEMORY, /* Gives whether the engine saw a process killed at the limit. */
	DOCKER_REMOVE,
	/* Before it answers, sbsh-docker asks for connections. Gives an errno, or 0 and a socket.
	 */
	DOCKER_CONNECT,
	DOCKER_DONE,   /* A number. */
	DOCKER_FAILED, /* In its place: a text. */
};

enum cgroup_driver {
	CGROUP_DRIVER_NONE,
	CGROUP_DRIVER_SYSTEMD,
	CGROUP_DRIVER_CGROUPFS,
};

/* sbsh-mounter asks, in this order. The answer is DOCKER_DONE, with an errno or 0. */
enum mounter_message {
	/* From the monitor: the uid, gid and groups that init has on the host. */
	MOUNTER_IDS = 320,
	MOUNTER_MAP_IDS,    /* The mounter has made a user namespace. */
	MOUNTER_IDMAP,      /* A detached mount, whose owners are to be remapped as init's are. */
	MOUNTER_ENTER,      /* Gives the container's root directory. */
	MOUNTER_MAKE_POINT, /* A path, S_IFDIR, S_IFREG or S_IFLNK, and a link's target. */
	MOUNTER_SEAL,       /* Makes the container's root read-only again. */
	MOUNTER_ATTACH,     /* A path, and a detached mount. */
	MOUNTER_FINISH,     /* Or at any time DOCKER_FAILED. */
};

/* The mounter's descriptors, counted from SPAWN_FIRST_FD. */
enum mounter_fd {
	MOUNTER_FD_MONITOR,
	MOUNTER_FD_CONFIG,    /* container/runner_config.h */
	MOUNTER_FD_STAGE,     /* A detached, empty tmpfs. */
	MOUNTER_FD_WORKSPACE, /* These three are as a runner's, and may be closed. */
	MOUNTER_FD_LAYER,
	MOUNTER_FD_PROXY,
	MOUNTER_FD_COUNT,
};

/* What the mounter needs to make the proxy's sockets and routes in the container's network. */
#define MOUNTER_NETWORK_CAPABILITIES \
	(CAPABILITY(CAP_NET_ADMIN) | CAPABILITY(CAP_NET_RAW) | CAPABILITY(CAP_NET_BIND_SERVICE))

/* The path that DOCKER_HOST gives as unix://PATH, else the usual one. It is not to be freed. */
int docker_socket(const char **ret_path, struct error *err);
/* Returns a non-blocking socket, or a negative errno: -EAGAIN if the engine's backlog is full. */
int docker_connect(const char *path);
