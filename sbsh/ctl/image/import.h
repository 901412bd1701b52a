/* From an archive to a tree of the store. */
#pragma once

#include "ctl/image/stream.h"

/*
 * Fills STORE_ROOT in the private directory tree_fd, and adds "id" and "env" to facts. name picks
 * one of several images. What a failure leaves is the caller's to remove.
 */
int import_archive(struct stream *stream, const char *name, int tree_fd, json_t *facts,
                   struct error *err);
