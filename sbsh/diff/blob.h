/* The content of a file or a symlink, as git sees it. A zeroed struct blob is an absent one. */
#pragma once

#include <stdio.h>

#include "base/pack.h"

#define BLOB_ID_SIZE 65

struct blob {
	struct bytes bytes;
	unsigned mode;
};

/* Returns 0 or a negative errno. */
int blob_open(int top_fd, const char *path, unsigned mode, struct blob *ret_blob);
void blob_close(struct blob *blob);

bool blob_equal(const struct blob *one, const struct blob *other);
/* Text that is too long to compare by line counts too. */
bool blob_is_binary(const struct blob *blob);
/* Git's name for it, in hex. */
void blob_id(const struct blob *blob, bool sha256, char ret_id[BLOB_ID_SIZE]);
/* Writes it as one hunk of a binary patch. */
void blob_write_literal(const struct blob *blob, FILE *out);
