/* Makes a container's programs trust the proxy's authority. Paths are below the working directory.
 */
#pragma once

#include "policy/profile.h"
#include "wire/network.h"

/* Writes the stores that the proxy has made. */
int trust_lay_out(const struct trust_report *stores, bool is_imported, struct error *err);
/* mount_bind(), or what takes its place. */
typedef int trust_bind(const char *source, const char *target, uint64_t attributes,
                       struct error *err);

/* Mounts them over the image's and the toolchains' own, once the container has all of those. */
int trust_cover_stores(const struct profile *profile, trust_bind *bind, struct error *err);

/* Adds NAME=value for each variable by which some library finds the certificates to trust. */
void trust_add_variables(struct strv *env);
