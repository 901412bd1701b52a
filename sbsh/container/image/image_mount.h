/*
 * An imported image joins the container's tree last, wherever that has nothing yet. So no file is
 * made and nothing is mounted through one of the image's symlinks, and the image needs no mount
 * points. Both functions work on the tree in the working directory.
 *
 * A mount within a large directory of the image, such as /usr/bin, slows each start, since every
 * other entry there is then bound singly.
 */
#pragma once

#include "base/error.h"

/*
 * Keeps the image within reach once the host is not, by a mount at proc/ that is to be covered.
 * Returns its descriptor or a negative errno.
 */
int image_mount_hold(const char *image_root, struct error *err);

/* Needs /proc, and the tree still writable. */
int image_mount_fill(int image_fd, struct error *err);
