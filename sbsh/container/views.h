/*
 * What the policy shows of the host: the workspace and `mounts`, each at its own path. They are
 * made by views_open() while the host is in reach, and attached by views_attach() once it is not,
 * so that no symlink on the way to a mount point can lead outside.
 */
#pragma once

#include "container/container.h"

struct view {
	char *path;        /* Canonical. */
	const char *alias; /* As the policy spells it. */
	int mount_fd;
};

/* What a view is mounted from. */
struct view_parts {
	const char *path;
	const char *alias; /* May be NULL. */
	int source_fd;
	const char *layer; /* What goes over a directory; NULL for a file. */
	const char *file;  /* For a file: path, or the copy that source_fd then is. */
};

struct views {
	struct view *items;
	size_t len;
	char *pnpm_store; /* See home_files_pnpm_store(). */
	/* If set, this makes each view's mount, and returns its descriptor or a negative errno. */
	int (*mount)(const struct view_parts *parts, void *context, struct error *err);
	void *context;
};

/* Whether a view at this canonical path would cover what the container is made of. */
bool views_is_reserved(const char *path);

/*
 * layers is an empty directory on a tmpfs. Call views_free() whatever happens. A MESSAGE_VIEW that
 * waits in the spec's kept_view_fd has the workspace's overlay, and a copy of that is sent back.
 */
int views_open(const struct container_spec *spec, const char *layers, struct views *views,
               struct error *err);
/* Takes over a detached mount. */
void views_add(struct views *views, const char *path, const char *alias, int mount_fd);
int views_attach(struct views *views, struct error *err);
void views_free(struct views *views);

#define auto_views __attribute__((cleanup(views_free)))

/* Says that the account cannot enter its workspace, and returns a negative errno. */
int views_no_workspace(const struct account *account, const struct profile *profile, int errnum,
                       struct error *err);
