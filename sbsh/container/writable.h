/* The places of a container that take writes, from the tree that layer_share() gave, if any. */
#pragma once

#include "container/container.h"

/* Puts the tree within reach of the functions below, until the host's root is let go of. */
int writable_stage(const struct container_spec *spec, struct error *err);

/* A detached mount of a canonical path's writable overlay, or a negative errno. */
int writable_view(const struct container_spec *spec, const char *path, struct error *err);

/* Mounts /tmp, /dev/shm and what `sbsh diff` needs, beneath the working directory. */
int writable_lay_out(const struct container_spec *spec, struct error *err);
/* The part of that which comes from the tree. */
int writable_lay_out_layer(const struct container_spec *spec, struct error *err);
