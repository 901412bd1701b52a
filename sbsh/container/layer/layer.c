#include "container/layer/layer.h"

#include <fcntl.h>
#include <sha2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/socket_file.h"
#include "container/hide/update.h"
#include "container/layer/closed_dirs.h"
#include "container/layer/views.h"
#include "container/overlay.h"
#include "wire/inside.h"

#define BYTES_PER_FILE 4096
/* For a small layer to be of use, and for an overlay to be mounted on a full one. */
#define SPARE_FILES 256

char *layer_view_name(const char *path)
{
	char *name = xmalloc(SHA256_DIGEST_STRING_LENGTH);

	SHA256Data((const uint8_t *)path, strlen(path), name);
	return name;
}

static uint64_t count_files(void)
{
	struct statfs fs;

	return statfs(STORE, &fs) < 0 ? 0 : fs.f_files - fs.f_ffree;
}

static int copy_program(int path_fd, const char *to, struct error *err)
{
	auto_free char *from = xasprintf("/proc/self/fd/%d", path_fd);
	auto_close int in = open(from, O_RDONLY | O_CLOEXEC);
	auto_close int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
	ssize_t sent = out < 0 ? -1 : 1;

	while (sent > 0)
		sent = sendfile(out, in, NULL, INT32_MAX);
	return sent < 0 ? error_set(err, errno, "cannot copy %s", to) : 0;
}

int layer_open(int root_fd, int diff_fd, struct layer *ret_layer, struct error *err)
{
	struct layer layer = { 0 };

	umask(022);
	TRY(mounts_open(root_fd, &layer.mounts, err));

	auto_close int dir_fd = open(".", O_PATH | O_CLOEXEC);

	if ((layer.listener_fd = socket_file_listen(dir_fd, CHANGES_SOCKET, 0666)) < 0 ||
	    (layer.mounts_fd = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC)) < 0 ||
	    layer_make_dir(STORE "/tmp", 01777) < 0 ||
	    layer_make_dir(STORE INSIDE_HOME, 0700) < 0 ||
	    layer_make_dir(STORE "/" LAYER_VAR_TMP, 01777) < 0)
		return error_set(err, errno, "cannot prepare the layer");
	TRY(copy_program(diff_fd, LAYER_DIFF, err));
	layer.own_files = count_files();
	*ret_layer = layer;
	return 0;
}

int layer_limit(struct layer *layer, uint64_t bytes)
{
	struct statfs fs;

	if (statfs(STORE, &fs) < 0)
		return -errno;

	layer->allowed = bytes;

	uint64_t block = (uint64_t)fs.f_bsize;
	uint64_t allowed =
		bytes ? howmany(MIN(bytes, layer->size) + layer->copied.bytes, block) : 0;
	/* To the kernel, 0 is no limit. */
	uint64_t blocks = MAX(allowed, MAX(fs.f_blocks - fs.f_bfree, 1));

	return blocks == fs.f_blocks ? 0 : mounts_limit(&layer->mounts, STORE_BLOCKS, blocks);
}

static int mount_fixtures(struct error *err)
{
	if (mkdir(SCRATCH, 0755) < 0)
		return error_set(err, errno, "cannot prepare the session's mounts");
	TRY(mount_new("tmpfs", MOUNTS, MS_NOSUID | MS_NODEV, "mode=755", err));
	TRY(mount_bind(STORE "/tmp", TREE "/" LAYER_TMP, 0, err));
	TRY(mount_bind(STORE "/" LAYER_VAR_TMP, TREE "/" LAYER_VAR_TMP, 0, err));
	TRY(mount_bind(LAYER_DIFF, TREE "/" LAYER_DIFF, MOUNT_READ_ONLY, err));
	return mount_bind(CHANGES_SOCKET, CHANGES "/" CHANGES_SOCKET, MOUNT_INERT, err);
}

static int limit_files(struct layer *layer, uint64_t more)
{
	uint64_t allowed = layer->size / BYTES_PER_FILE + layer->copied.files;

	return mounts_limit(&layer->mounts, STORE_FILES,
	                    MAX(allowed + SPARE_FILES, count_files()) + more);
}

void layer_make_room(struct layer *layer, struct layer_usage room)
{
	struct statfs fs;

	if (statfs(STORE, &fs) == 0)
		mounts_limit(&layer->mounts, STORE_BLOCKS,
		             fs.f_blocks + room.bytes / (uint64_t)fs.f_bsize + SPARE_FILES);
	limit_files(layer, room.files + SPARE_FILES);
}

void layer_set_copied(struct layer *layer, struct layer_usage copied)
{
	layer->copied = copied;
	layer->has_extra_room = limit_files(layer, 0) < 0 || layer_limit(layer, layer->allowed) < 0;
}

int layer_take_room_back(struct layer *layer, struct error *err)
{
	if (layer->has_extra_room)
		layer_set_copied(layer, layer->copied);
	return layer->has_extra_room
	               ? error_msg(err, "cannot limit the size of the layer; try again")
	               : 0;
}

int layer_mount(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	hide_update_undo(STORE, &layer->whiteouts);
	git_marks_retire(&layer->git_marks);

	uint64_t files = count_files();

	layer->size = spec->size;
	limit_files(layer, SPARE_FILES);

	int result = mount_fixtures(err);

	if (result == 0)
		result = layer_views_mount(layer, spec, err);
	limit_files(layer, 0);
	layer->own_files += count_files() - files;
	if (result == 0 && (result = layer_limit(layer, layer->size)) < 0)
		error_format(err, -result, "cannot limit the size of the layer");
	if (result < 0)
		layer_unmount(layer);
	return result;
}

int layer_update(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	limit_files(layer, SPARE_FILES);

	int result = layer_views_update(layer, spec, err);

	limit_files(layer, 0);
	return result;
}

void layer_mark_indexes(struct layer *layer, bool is_idle)
{
	git_marks_apply(&layer->git_marks, TREE, STORE, is_idle);
}

int layer_share(struct error *err)
{
	return mount_copy(TREE, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
}

bool layer_shows_mounts(const struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++)
		if (layer->sources[i].host.has_mounts)
			return true;
	return false;
}

bool layer_gained_mount(const struct layer *layer)
{
	return overlay_gained_mount(layer->mounts_fd, &layer->views);
}

bool layer_has_closed_dir(const struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++) {
		const struct layer_source *source = &layer->sources[i];
		auto_close int upper_fd =
			source->scope ? -1 : open(source->upper, O_PATH | O_CLOEXEC);

		if (!source->scope && closed_dirs_exist(upper_fd, source->host.fd))
			return true;
	}
	return false;
}

void layer_unmount(struct layer *layer)
{
	umount2(MOUNTS, MNT_DETACH);
	layer_views_free(layer);
	mounts_release(&layer->mounts);
	dir_remove(AT_FDCWD, SCRATCH);
}

struct layer_usage layer_usage(const struct layer *layer)
{
	struct statfs fs = { 0 };

	statfs(STORE, &fs);

	uint64_t bytes = (fs.f_blocks - fs.f_bfree) * (uint64_t)fs.f_bsize;
	uint64_t files = fs.f_files - fs.f_ffree;

	return (struct layer_usage){ bytes - MIN(bytes, layer->copied.bytes),
		                     files - MIN(files, layer->own_files + layer->copied.files) };
}
