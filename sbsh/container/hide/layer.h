/* The layer above a real directory, with whiteouts for hidden paths and git's replaced files. */
#pragma once

#include "container/hide/git_view.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

struct hide_layer_spec {
	const struct hide_spec *hide;
	const char *source; /* Canonical. */
	int source_fd;
	/*
	 * Only for an overlay that hide_update.h may change, and else NULL: the relative paths that
	 * it hides already. Such a layer always has a .git that the source has, since an overlay
	 * would miss the replacement of a file there while a command has that directory in use.
	 */
	const struct strv *still_hidden;
};

/*
 * Makes the layer at a free path, and returns its descriptor or a negative errno. Fills git, which
 * the caller frees whatever the result.
 */
int hide_layer_make(const struct hide_layer_spec *spec, const char *path, struct git_view *git,
                    struct error *err);
