/* The image `host`: the host's programs and libraries, and a part of its /etc. */
#pragma once

#include "container/container.h"

/* image_mount_hold() for an imported image, or for what `host` has of /etc. */
int image_hold(const struct container_spec *spec, struct error *err);
/*
 * Lays it out in the working directory, while absolute paths still lead to the host. For an
 * imported image, that is the made-up files alone.
 */
int image_lay_out(const struct container_spec *spec, struct error *err);
/* The part of that which any image needs: sbsh's own files, in run/, sys/ and an existing etc/. */
int image_furnish(const struct container_spec *spec, struct error *err);

/* Whether the image shows this path of the host as it is. */
bool image_shows(const char *path);

/* Appends what a container takes from the host as its image, as fingerprint_take() does. */
int image_fingerprint(const struct profile *profile, struct buf *out);
