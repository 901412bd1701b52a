/*
 * Tar entries into a directory that no one else can change. An entry that leads outside it is
 * refused. Owners, extended attributes, special files, setuid bits and the right of others to write
 * are dropped.
 */
#pragma once

#include "ctl/image/stream.h"

enum unpack_pass {
	UNPACK_ALL,       /* An archive that is no layer, and so has no whiteouts. */
	UNPACK_REMOVALS,  /* What a layer takes from those below, wherever in it that is said. */
	UNPACK_ADDITIONS, /* The rest of that layer. */
};

/* Opens the stream and reads it to its end. */
int unpack(struct stream *stream, enum unpack_pass pass, int root_fd, struct error *err);
