/* The bytes of an archive, from a file, a pipe or Docker, for libarchive to read. */
#pragma once

#include <archive.h>
#include <sha2.h>

#include "container/docker/api.h"
#include "ctl/image/gzip_check.h"

#define DIGEST_PREFIX "sha256:"
#define DIGEST_SIZE (sizeof(DIGEST_PREFIX) + 2UL * SHA256_DIGEST_LENGTH)

/* Set fd or docker, and zero the rest. Reading moves the progress bar. */
struct stream {
	int fd;
	struct docker_reply *docker;
	SHA2_CTX *hash;   /* If set, gets all that is read. */
	bool checks_gzip; /* For what no digest covers. */
	struct gzip_check gzip;
	struct archive *archive;
	char block[64 * 1024];
};

/* Sets stream->archive to read tar, or one entry of raw bytes; compressed or not. */
int stream_open(struct stream *stream, int (*support_format)(struct archive *), struct error *err);
/* Reads what libarchive has left, so that the hash is whole and a writer is not cut off. */
int stream_drain(struct stream *stream, struct error *err);
void stream_close(struct stream *stream);

#define auto_stream __attribute__((cleanup(stream_close)))

/* Gives libarchive's last complaint, and returns a negative errno. */
int stream_fault(struct archive *archive, struct error *err);

/* Ends a hash, and writes it as images do. */
void digest_finish(SHA2_CTX *hash, char ret_digest[DIGEST_SIZE]);
