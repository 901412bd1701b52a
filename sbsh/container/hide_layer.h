/* The layer of whiteouts that lies above a real directory and makes paths absent. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

/*
 * Fills the empty directory layer_fd so that it hides paths, a list from hide_find(). shown_fd is
 * the directory source as the overlay will have it, which under an idmapped mount has other owners.
 */
int hide_fill_layer(const struct strv *paths, const char *source, int shown_fd, int layer_fd,
                    struct error *err);
