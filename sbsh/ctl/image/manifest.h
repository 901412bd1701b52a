/* Which image of an unpacked `docker save` or OCI archive is meant, and what it is made of. */
#pragma once

#include "base/strv.h"
#include "ctl/image/stream.h"

struct manifest {
	char id[DIGEST_SIZE]; /* The digest of the configuration, by which Docker knows an image. */
	json_t *config;
	struct strv layers; /* Paths within the archive, lowest first. */
};

/* Whether the directory holds such an archive rather than a root file system. */
bool manifest_present(int dir_fd);

/*
 * Finds the image for this machine; of several, the one that is tagged with name. The manifest
 * starts zeroed, and is to be freed whatever the result.
 */
int manifest_read(int dir_fd, const char *name, struct manifest *manifest, struct error *err);
void manifest_free(struct manifest *manifest);

#define auto_manifest __attribute__((cleanup(manifest_free)))

/* Opens a file of the archive. */
int manifest_open_blob(int dir_fd, const char *path, struct error *err);
/* Whether the name of a file of the archive states a digest; if so, which. */
bool manifest_stated_digest(const char *path, char ret_digest[DIGEST_SIZE]);
/* Fails unless the hash of a file of the archive comes to that digest. */
int manifest_check_digest(const char *path, SHA2_CTX *hash, const char *digest, struct error *err);
