#include "ctl/image/stream.h"

#include <stdio.h>
#include <unistd.h>

#include "ctl/image/progress.h"

static la_ssize_t read_block(struct archive *archive, void *context, const void **ret_block)
{
	struct stream *stream = context;
	struct error err;
	ssize_t len;

	if (stream->docker)
		len = docker_read(stream->docker, stream->block, sizeof(stream->block), &err);
	else if ((len = read(stream->fd, stream->block, sizeof(stream->block))) < 0)
		error_format(&err, errno, "reading failed");
	if (len < 0 || (stream->checks_gzip &&
	                gzip_check_add(&stream->gzip, stream->block, (size_t)len, &err) < 0)) {
		archive_set_error(archive, EIO, "%s", err.text);
		return -1;
	}
	if (stream->hash)
		SHA256Update(stream->hash, (const uint8_t *)stream->block, (size_t)len);
	progress_add((uint64_t)len);
	*ret_block = stream->block;
	return len;
}

int stream_fault(struct archive *archive, struct error *err)
{
	return error_msg(err,
	                 "cannot read the archive: %s; it must be a whole tar file, plain or "
	                 "compressed with gzip, bzip2, xz or zstd",
	                 archive_error_string(archive) ?: "it is damaged");
}

int stream_open(struct stream *stream, int (*support_format)(struct archive *), struct error *err)
{
	/* Not all that libarchive knows, since it starts other programs for some. */
	static int (*const supports[])(struct archive *) = {
		archive_read_support_filter_gzip,  archive_read_support_filter_bzip2,
		archive_read_support_filter_xz,    archive_read_support_filter_zstd,
		archive_read_support_format_empty,
	};

	stream->archive = archive_read_new();
	if (!stream->archive)
		out_of_memory();
	for (size_t i = 0; i < ARRAY_LEN(supports); i++)
		supports[i](stream->archive);
	support_format(stream->archive);
	if (archive_read_open(stream->archive, stream, NULL, read_block, NULL) != ARCHIVE_OK)
		return stream_fault(stream->archive, err);
	return 0;
}

int stream_drain(struct stream *stream, struct error *err)
{
	const void *block;
	la_ssize_t len;

	while ((len = read_block(stream->archive, stream, &block)) > 0)
		continue;
	return len < 0 ? stream_fault(stream->archive, err) : 0;
}

void stream_close(struct stream *stream)
{
	archive_read_free(take_ptr(&stream->archive));
	gzip_check_free(&stream->gzip);
}

void digest_finish(SHA2_CTX *hash, char ret_digest[DIGEST_SIZE])
{
	char hex[SHA256_DIGEST_STRING_LENGTH];

	snprintf(ret_digest, DIGEST_SIZE, DIGEST_PREFIX "%s", SHA256End(hash, hex));
}
