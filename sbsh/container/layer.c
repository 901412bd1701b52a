#include "container/layer.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sha2.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"
#include "container/container.h"
#include "container/hide_layer.h"
#include "container/mount.h"
#include "container/overlay_rights.h"

/* Within the working directory, which is STAGE. */
#define STORE "store"     /* The tmpfs that lasts. */
#define SCRATCH "scratch" /* What lasts as long as the overlays. */
#define TREE SCRATCH "/tree"
#define CHANGES TREE "/" LAYER_CHANGES

#define BYTES_PER_FILE 4096
/* For a small layer to be of use, and for an overlay to be mounted on a full one. */
#define SPARE_FILES 256
#define MOUNT_INERT (MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC)

char *layer_view_name(const char *path)
{
	char *name = xmalloc(SHA256_DIGEST_STRING_LENGTH);

	SHA256Data((const uint8_t *)path, strlen(path), name);
	return name;
}

static int enter_namespaces(const struct layer *layer, struct error *err)
{
	if (unshare(CLONE_NEWNS | (layer->by_root ? 0 : CLONE_NEWUSER)) < 0)
		return container_no_namespace(errno, err);

	int result = layer->by_root ? 0 : container_map_ids(layer->account, err);

	/* What the host mounts and unmounts later shows here too, where the host shares it. */
	if (result == 0 &&
	    (prctl(PR_SET_DUMPABLE, 0) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0))
		return error_set(err, errno, "cannot part the layer's mounts from the host's");
	return result;
}

static int make_own_dir(const struct layer *layer, const char *path, mode_t mode)
{
	if (mkdir(path, mode) < 0 || chmod(path, mode) < 0 ||
	    chown(path, layer->account->uid, layer->account->gid) < 0)
		return -errno;
	return 0;
}

static int make_store(struct layer *layer, struct error *err)
{
	const unsigned long flags = MS_NOSUID | MS_NODEV;
	/* Only root may ask for noswap, from Linux 6.4 on. Otherwise that is the cgroups' job. */
	int result =
		layer->by_root ? mount_new("tmpfs", STORE, flags, "mode=700,noswap", err) : -EPERM;

	layer->is_unswapped = result == 0;
	if (result < 0 && (result = mount_new("tmpfs", STORE, flags, "mode=700", err)) < 0)
		return result;
	if ((result = make_own_dir(layer, STORE "/tmp", 01777)) < 0 ||
	    (result = make_own_dir(layer, STORE INSIDE_HOME, 0700)) < 0)
		return error_set(err, -result, "cannot make the layer's /tmp");
	return 0;
}

static uint64_t count_files(void)
{
	struct statfs fs;

	return statfs(STORE, &fs) < 0 ? 0 : fs.f_files - fs.f_ffree;
}

static int copy_program(const char *from, const char *to, struct error *err)
{
	auto_close int in = open(from, O_RDONLY | O_CLOEXEC);
	auto_close int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
	ssize_t sent = out < 0 ? -1 : 1;

	while (sent > 0)
		sent = sendfile(out, in, NULL, INT32_MAX);
	return sent < 0 ? error_set(err, errno, "cannot copy %s", from) : 0;
}

int layer_open(const struct account *account, const char *diff, bool is_kept,
               struct layer *ret_layer, struct error *err)
{
	struct layer layer = { .account = account, .by_root = geteuid() == 0, .loan = LOAN_NONE };
	struct stat reset;
	int result;

	umask(022);
	if ((result = enter_namespaces(&layer, err)) < 0 ||
	    (result = mount_new("tmpfs", STAGE, MS_NOSUID | MS_NODEV, "mode=700", err)) < 0)
		return result;
	if (chdir(STAGE) < 0 || mkfifo("reset", 0600) < 0 ||
	    chown("reset", account->uid, account->gid) < 0 ||
	    (layer.reset_fd = open("reset", O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0 ||
	    fstat(layer.reset_fd, &reset) < 0 || mkdir(CHANGES_TRAIL, 0711) < 0 ||
	    (layer.trail.fd = open(CHANGES_TRAIL, O_PATH | O_CLOEXEC)) < 0 ||
	    (layer.mounts_fd = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC)) < 0)
		return error_set(err, errno, "cannot prepare the layer");
	if ((result = is_kept ? copy_program(diff, LAYER_DIFF, err)
	                      : mount_bind(diff, LAYER_DIFF, MOUNT_READ_ONLY, err)) < 0 ||
	    (result = make_store(&layer, err)) < 0)
		return result;
	layer.began = reset.st_ctim;
	layer.own_files = count_files();
	*ret_layer = layer;
	return 0;
}

/* It fails, to no harm, where the layer holds more already. Most kernels want noswap said again. */
static int set_limit(const struct layer *layer, const char *option, uint64_t value)
{
	auto_free char *options =
		xasprintf("%s=%" PRIu64 "%s", option, value, layer->is_unswapped ? ",noswap" : "");

	return mount(NULL, STORE, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, options) < 0 ? -errno
	                                                                                : 0;
}

int layer_limit(const struct layer *layer, uint64_t bytes)
{
	struct statfs fs;

	if (statfs(STORE, &fs) < 0)
		return -errno;

	uint64_t block = (uint64_t)fs.f_bsize;
	uint64_t allowed = howmany(MIN(bytes, layer->size), block);
	/* To the kernel, 0 is no limit. */
	uint64_t blocks = MAX(allowed, MAX(fs.f_blocks - fs.f_bfree, 1));

	return blocks == fs.f_blocks ? 0 : set_limit(layer, "nr_blocks", blocks);
}

/* A directory of the host that is to take writes. */
struct source {
	char *path; /* Canonical. */
	int fd;
	int shown_fd; /* The same, or its idmapped mount. */
	char *name;
};

static void source_free(struct source *source)
{
	free(source->path);
	free(source->name);
	if (source->shown_fd != source->fd)
		fd_close(&source->shown_fd);
	fd_close(&source->fd);
}

#define auto_source __attribute__((cleanup(source_free)))

static struct source source_open(const char *spelled)
{
	char *path = realpath(spelled, NULL);

	if (!path)
		return (struct source){ .fd = -errno, .shown_fd = -1 };

	int fd = dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

	return (struct source){ path, fd, fd, fd < 0 ? NULL : layer_view_name(path) };
}

/* The top of an overlay is its upper directory, which is the account's whoever owns the real one.
 */
static int make_upper(const struct layer *layer, const struct source *source, const char *upper,
                      const char *work)
{
	struct stat st;

	if (mkdir(work, 0700) < 0)
		return errno == EEXIST ? 0 : -errno;
	if (fstat(source->fd, &st) < 0)
		return -errno;

	int result = make_own_dir(layer, upper, (st.st_mode & ALLPERMS) | S_IRWXU);

	utimensat(AT_FDCWD, upper, (const struct timespec[]){ st.st_atim, st.st_mtim }, 0);
	return result;
}

static int attach(int mount_fd, const char *target, struct error *err)
{
	auto_close int fd = mount_fd;

	return fd < 0 ? fd : mount_attach(fd, target, err);
}

/* Where a view's read-only overlay goes. The workspace, which is the first, and root's have one. */
static char *base_of(size_t index, const char *name)
{
	return index == 0 ? xstrdup(CHANGES "/" CHANGES_BASE) : xasprintf(SCRATCH "/%s.base", name);
}

/* Taking writes needs power over every owner's files, so that overlay sees only the base. */
static int mount_over_base(const struct layer *layer, const struct overlay_spec *overlay,
                           const char *hiding, const char *base, struct error *err)
{
	auto_close int base_fd = open(base, O_PATH | O_CLOEXEC);
	struct overlay_spec stacked = *overlay;

	if (base_fd < 0)
		return error_set(err, errno, "cannot open %s", overlay->source);
	stacked.source_fd = base_fd;
	stacked.hiding_fd = -1;

	int result = overlay_mount(&stacked, err);

	if (result != -EINVAL)
		return result;

	/* The source is an overlay itself, and they stack only two deep. */
	auto_free char *original = xasprintf("/proc/self/fd/%d", overlay->source_fd);
	auto_free char *copy = xasprintf("%s.source", hiding);

	return mount_bind(original, copy, 0, err)
	               ?: overlay_mount_contained(layer->account, overlay, hiding, copy, err);
}

static int mount_view(struct layer *layer, const struct source *source,
                      const struct hide_spec *hide, struct error *err)
{
	bool is_workspace = layer->views.len == 0;
	auto_strv struct strv hidden = { 0 };
	auto_free char *base = base_of(layer->views.len, source->name);
	auto_free char *hiding = xasprintf(SCRATCH "/%s", source->name);
	auto_free char *upper = xasprintf(STORE "/%s", source->name);
	auto_free char *work = xasprintf(STORE "/%s.work", source->name);
	auto_free char *target = xasprintf(TREE "/%s", source->name);
	auto_close int hiding_fd = mkdir(hiding, 0700) < 0 ? -1 : open(hiding, O_PATH | O_CLOEXEC);
	struct overlay_spec overlay = { .source = source->path,
		                        .source_fd = source->shown_fd,
		                        .hiding_fd = hiding_fd,
		                        .by_root = layer->by_root };
	int result = hiding_fd < 0 ? -errno : make_upper(layer, source, upper, work);

	if (result < 0)
		return error_set(err, -result, "cannot make a layer for %s", source->path);
	/* For root the kernel would show what a mount covers. */
	if (layer->by_root && (result = overlay_refuse_mounts(source->path, err)) < 0)
		return result;
	if ((result = hide_find(hide, source->path, source->fd, &hidden, err)) < 0 ||
	    (result = hide_fill_layer(&hidden, source->path, source->shown_fd, hiding_fd, err)) < 0)
		return result;
	if ((is_workspace || layer->by_root) &&
	    (result = attach(layer->by_root ? overlay_mount_as(layer->account, &overlay, err)
	                                    : overlay_mount(&overlay, err),
	                     base, err)) < 0)
		return result;
	if (is_workspace &&
	    (result = mount_bind(upper, CHANGES "/" CHANGES_UPPER, MOUNT_INERT, err)) < 0)
		return result;
	overlay.upper = upper;
	overlay.work = work;
	strv_add(&layer->views, source->path);
	return attach(layer->by_root ? mount_over_base(layer, &overlay, hiding, base, err)
	                             : overlay_mount(&overlay, err),
	              target, err);
}

/* Where the kernel cannot lend, a workspace that anyone may write needs no loan. */
static int borrow_rights(struct layer *layer, const char *spelled, struct source *source,
                         struct error *err)
{
	const struct account *account = layer->account;
	struct stat st;

	if (fstat(source->fd, &st) < 0 || st.st_uid == account->uid)
		return 0;
	if (!layer->by_root)
		return error_msg(err,
		                 "%s is not yours, and only root can make another's workspace take "
		                 "writes; use sbshd, or a copy of your own",
		                 spelled);

	int result = attach(lend_directory(&layer->loan, spelled, source->fd, account, err),
	                    SCRATCH "/lent", err);

	if (result == -EOPNOTSUPP && (st.st_mode & S_IWOTH))
		return 0;
	if (result == 0 && (source->shown_fd = open(SCRATCH "/lent", O_PATH | O_CLOEXEC)) < 0)
		return error_set(err, errno, "cannot open %s", spelled);
	return result;
}

static int describe(const struct layer *layer, const char *workspace, const struct hide_spec *hide,
                    struct error *err)
{
	auto_close int fd = open(CHANGES "/" CHANGES_ABOUT, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
	auto_strv struct strv within = { 0 };
	auto_buf struct buf about = { 0 };

	hide_list_globs(hide, workspace, &within);
	pack_str(&about, workspace);
	pack_u64(&about, (uint64_t)layer->began.tv_sec);
	pack_u64(&about, (uint64_t)layer->began.tv_nsec);
	pack_strv(&about, &within);

	int result = fd < 0 ? -errno : fd_write_all(fd, about.data, about.len);

	return result < 0 ? error_set(err, -result, "cannot describe the layer") : 0;
}

/* What fails to open here, or is no directory, is left to the container to show or to refuse. */
static int mount_others(struct layer *layer, const struct layer_spec *spec, const char *workspace,
                        struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < spec->mounts.len && result == 0; i++) {
		auto_source struct source source = source_open(spec->mounts.items[i]);

		if (source.fd < 0 || path_below(source.path, workspace) ||
		    strv_contains(&layer->views, source.path))
			continue;
		result = mount_view(layer, &source, &spec->hide, err);
	}
	return result;
}

static int mount_views(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	auto_source struct source workspace = source_open(spec->workspace);
	int result;

	if (workspace.fd < 0) {
		result = error_set(err, -workspace.fd, "cannot open the workspace %s",
		                   spec->workspace);
		error_advise(err, "name a directory that exists, with `workspace` or --dir");
		return result;
	}
	if ((result = borrow_rights(layer, spec->workspace, &workspace, err)) < 0 ||
	    (result = mount_view(layer, &workspace, &spec->hide, err)) < 0 ||
	    (result = describe(layer, workspace.path, &spec->hide, err)) < 0)
		return result;
	return mount_others(layer, spec, workspace.path, err);
}

static int mount_fixtures(struct error *err)
{
	int result;

	if ((result = mount_new("tmpfs", SCRATCH, MS_NOSUID | MS_NODEV, "mode=755", err)) < 0 ||
	    (result = mount_bind(STORE "/tmp", TREE "/" LAYER_TMP, 0, err)) < 0 ||
	    (result = mount_bind(LAYER_DIFF, TREE "/" LAYER_DIFF, MOUNT_READ_ONLY, err)) < 0 ||
	    (result = mount_bind(CHANGES_TRAIL, CHANGES "/" CHANGES_TRAIL, MOUNT_INERT, err)) < 0)
		return result;
	return mount_bind("reset", CHANGES "/" CHANGES_RESET, MOUNT_INERT, err);
}

int layer_mount(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	uint64_t files = count_files();
	uint64_t files_max = spec->size / BYTES_PER_FILE + SPARE_FILES;

	if (layer->by_root && setgroups(spec->gid_count, spec->gids) < 0)
		return error_set(err, errno, "cannot take on the groups of %s",
		                 layer->account->name);
	layer->size = spec->size;
	layer->trail.looked = (struct timespec){ 0 };
	set_limit(layer, "nr_inodes", files_max + SPARE_FILES);

	int result = mount_fixtures(err);

	if (result == 0)
		result = mount_views(layer, spec, err);
	set_limit(layer, "nr_inodes", files_max);
	layer->own_files += count_files() - files;
	if (result == 0 && (result = layer_limit(layer, layer->size)) < 0)
		error_format(err, -result, "cannot limit the size of the layer");
	if (result < 0)
		layer_unmount(layer);
	return result;
}

int layer_share(struct error *err)
{
	return mount_copy(TREE, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
}

bool layer_forget(const struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++) {
		auto_free char *name = layer_view_name(layer->views.items[i]);
		auto_free char *view = xasprintf(TREE "/%s", name);
		auto_free char *base = base_of(i, name);

		/* The view goes first, since what it remembers is in use in the base. */
		if (overlay_forget(view, false) < 0 ||
		    ((i == 0 || layer->by_root) && overlay_forget(base, true) < 0))
			return false;
	}
	return true;
}

bool layer_gained_mount(const struct layer *layer)
{
	return overlay_gained_mount(layer->mounts_fd, &layer->views);
}

void layer_note_edits(struct layer *layer)
{
	auto_close int upper_fd = open(CHANGES "/" CHANGES_UPPER, O_PATH | O_CLOEXEC);
	auto_close int base_fd = open(CHANGES "/" CHANGES_BASE, O_PATH | O_CLOEXEC);

	if (upper_fd >= 0 && base_fd >= 0)
		trail_extend(&layer->trail, layer->views.items[0], upper_fd, base_fd);
}

void layer_unmount(struct layer *layer)
{
	umount2(SCRATCH, MNT_DETACH);
	strv_free(&layer->views);
}

struct layer_usage layer_usage(const struct layer *layer)
{
	struct statfs fs = { 0 };

	statfs(STORE, &fs);

	uint64_t files = fs.f_files - fs.f_ffree;

	return (struct layer_usage){ (fs.f_blocks - fs.f_bfree) * (uint64_t)fs.f_bsize,
		                     files > layer->own_files ? files - layer->own_files : 0 };
}
