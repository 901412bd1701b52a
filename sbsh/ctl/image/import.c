#include "ctl/image/import.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/image/store.h"
#include "ctl/image/manifest.h"
#include "ctl/image/progress.h"
#include "ctl/image/unpack.h"
#include "policy/file/fault.h"

#define ARCHIVE_DIR "archive"
#define PLAIN_LAYER "layer.tar"

struct workshop {
	int archive_fd;
	int root_fd;
	int plain_fd; /* The present layer, uncompressed, since it is read twice. */
};

static int make_directory(int tree_fd, const char *name, struct error *err)
{
	int fd = mkdirat(tree_fd, name, 0755) < 0 ? -errno : dir_open(tree_fd, name, O_PATH, 0);

	return fd < 0 ? error_set(err, -fd, "cannot make a directory in the store") : fd;
}

/* Starts a step of the progress bar that reads a file from its start. */
static void begin_reading(int fd, const char *verb, size_t index, size_t count)
{
	auto_free char *label = xasprintf("%s %zu/%zu", verb, index + 1, count);
	off_t size = lseek(fd, 0, SEEK_END);

	lseek(fd, 0, SEEK_SET);
	progress_begin(label, size > 0 ? (uint64_t)size : 0);
}

static int decompress(struct stream *stream, int out_fd, SHA2_CTX *hash, struct error *err)
{
	struct archive_entry *entry;
	const void *data;
	la_int64_t offset;
	size_t len;

	TRY(stream_open(stream, archive_read_support_format_raw, err));

	int status = archive_read_next_header(stream->archive, &entry);
	int result = ftruncate(out_fd, 0) < 0 || lseek(out_fd, 0, SEEK_SET) < 0 ? -errno : 0;

	while (result == 0 && status == ARCHIVE_OK &&
	       (status = archive_read_data_block(stream->archive, &data, &len, &offset)) ==
	               ARCHIVE_OK) {
		SHA256Update(hash, data, len);
		result = fd_write_all(out_fd, data, len);
	}
	if (result < 0)
		return error_set(err, -result, "cannot write to the store");
	return status == ARCHIVE_EOF ? stream_drain(stream, err)
	                             : stream_fault(stream->archive, err);
}

/* A layer has two digests: its name may state that of the file, and diff_id is that of the tar. */
static int check_layer(int fd, const char *path, const char *diff_id, int plain_fd,
                       struct error *err)
{
	char stated[DIGEST_SIZE];
	SHA2_CTX stored, plain;
	bool differ = manifest_stated_digest(path, stated) && !streq(stated, diff_id);
	auto_stream struct stream stream = { .fd = fd, .hash = differ ? &stored : NULL };

	SHA256Init(&stored);
	SHA256Init(&plain);
	TRY(decompress(&stream, plain_fd, &plain, err));
	if (differ)
		TRY(manifest_check_digest(path, &stored, stated, err));
	return manifest_check_digest(path, &plain, diff_id, err);
}

static int apply_layer(const struct workshop *shop, const struct strv *layers, size_t index,
                       const char *diff_id, struct error *err)
{
	auto_close int fd = manifest_open_blob(shop->archive_fd, layers->items[index], err);

	TRY(fd);
	begin_reading(fd, "checking", index, layers->len);
	TRY(check_layer(fd, layers->items[index], diff_id, shop->plain_fd, err));
	for (enum unpack_pass pass = UNPACK_REMOVALS; pass <= UNPACK_ADDITIONS; pass++) {
		auto_stream struct stream stream = { .fd = shop->plain_fd };

		begin_reading(stream.fd, "unpacking", index, layers->len);
		TRY(unpack(&stream, pass, shop->root_fd, err));
	}
	return 0;
}

static int apply_layers(int tree_fd, int archive_fd, const struct manifest *manifest,
                        struct error *err)
{
	const json_t *diff_ids =
		json_object_get(json_object_get(manifest->config, "rootfs"), "diff_ids");
	auto_close int root_fd = make_directory(tree_fd, STORE_ROOT, err);

	TRY(root_fd);
	if (json_array_size(diff_ids) != manifest->layers.len)
		return error_msg(err,
		                 "the image has %zu layers, but digests for %zu; save it again",
		                 manifest->layers.len, json_array_size(diff_ids));

	auto_close int plain_fd =
		openat(tree_fd, PLAIN_LAYER, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const struct workshop shop = { archive_fd, root_fd, plain_fd };

	if (plain_fd < 0 || unlinkat(tree_fd, PLAIN_LAYER, 0) < 0)
		return error_set(err, errno, "cannot write to the store");
	for (size_t i = 0; i < manifest->layers.len; i++)
		TRY(apply_layer(&shop, &manifest->layers, i,
		                json_string_value(json_array_get(diff_ids, i)) ?: "", err));
	return 0;
}

static int import_layers(int tree_fd, int archive_fd, const char *name, json_t *facts,
                         struct error *err)
{
	auto_manifest struct manifest manifest = { 0 };

	TRY(manifest_read(archive_fd, name, &manifest, err));
	TRY(apply_layers(tree_fd, archive_fd, &manifest, err));

	json_t *env = json_object_get(json_object_get(manifest.config, "config"), "Env");
	int result = dir_remove(tree_fd, ARCHIVE_DIR);

	json_object_set_new(facts, "id", json_string(manifest.id));
	if (json_is_array(env))
		json_object_set(facts, "env", env);
	return result < 0 ? error_set(err, -result, "cannot remove the unpacked archive") : 0;
}

int import_archive(struct stream *stream, const char *name, int tree_fd, json_t *facts,
                   struct error *err)
{
	auto_close int archive_fd = make_directory(tree_fd, ARCHIVE_DIR, err);
	auto_strv struct strv names = { 0 };
	char digest[DIGEST_SIZE];
	SHA2_CTX hash;

	TRY(archive_fd);
	SHA256Init(&hash);
	stream->hash = stream->docker ? NULL : &hash;

	/* Only its end may show what kind of archive it is, and a pipe cannot be read again. */
	int result = unpack(stream, UNPACK_ALL, archive_fd, err);

	stream->hash = NULL;
	TRY(result);
	if (dir_list(archive_fd, ".", &names) == 0 && names.len == 0)
		return error_msg(err, "the archive is empty");
	digest_finish(&hash, digest);
	json_object_set_new(facts, "id", json_string(digest));
	json_object_set_new(facts, "env", json_array());
	if (manifest_present(archive_fd))
		return import_layers(tree_fd, archive_fd, name, facts, err);
	if (renameat(tree_fd, ARCHIVE_DIR, tree_fd, STORE_ROOT) < 0)
		return error_set(err, errno, "cannot write to the store");
	return 0;
}
