/* The MD5 digests of configuration files as their packages ship them. Nothing here touches the
 * system. */
#pragma once

#include "base/pack.h"

/* A zeroed one is empty. Add to it, call package_digests_sort(), and then ask. */
struct package_digests {
	struct strv entries; /* The path, a space and the digest. */
};

/* For the text of dpkg's `status`. */
void package_digests_add_dpkg(struct package_digests *digests, const char *status);
/* For that of ucf's `hashfile`. Only paths that match the glob, or lie below a match, are taken. */
void package_digests_add_ucf(struct package_digests *digests, const char *hashfile,
                             const char *glob);
void package_digests_sort(struct package_digests *digests);

bool package_digests_name(const struct package_digests *digests, const char *path);
bool package_digests_match(const struct package_digests *digests, const char *path,
                           struct bytes content);
void package_digests_free(struct package_digests *digests);
