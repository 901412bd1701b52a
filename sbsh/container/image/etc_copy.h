/*
 * What the image `host` has of the host's /etc: files that are as their Debian package shipped
 * them, a short list of named files, and the symlinks that lead to either or into /usr. Everyone on
 * the host can read all of it. It is a copy, so no later change by an administrator shows through.
 */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "container/hide/stamps.h"

/*
 * Makes etc/ in the directory root_fd, without what the absolute globs of hidden cover. Adds all
 * that it has read to stamps.
 */
int etc_copy_make(int root_fd, const struct strv *hidden, struct hide_stamps *stamps,
                  struct error *err);

/* Appends the facts of dpkg's database and of the named files, as fingerprint_take() does. */
int etc_copy_fingerprint(struct buf *out);
