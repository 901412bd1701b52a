/* The overlays of a layer, for layer.c alone. */
#pragma once

#include "container/layer/layer.h"
#include "container/mount.h"

/* Within the working directory, which is STAGE. */
#define SCRATCH "scratch" /* Lower layers that last as long as the overlays. */
#define MOUNTS "mounts"   /* A tmpfs that holds all mounts of the overlays. */
#define TREE MOUNTS "/tree"
#define CHANGES TREE "/" LAYER_CHANGES

#define MOUNT_INERT (MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC)

/* Mounts an overlay of the workspace and of each of `mounts` in TREE. */
int layer_views_mount(struct layer *layer, const struct layer_spec *spec, struct error *err);
int layer_views_update(struct layer *layer, const struct layer_spec *spec, struct error *err);
void layer_views_free(struct layer *layer);

/* Makes a directory with exactly this mode. */
int layer_make_dir(const char *path, mode_t mode);
