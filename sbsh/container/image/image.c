#include "container/image/image.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"
#include "container/image/etc_copy.h"
#include "container/image/home_files.h"
#include "container/image/host_fingerprint.h"
#include "container/image/image_mount.h"
#include "container/image/store.h"
#include "container/mount.h"
#include "container/overlay.h"

#define EMPTY_LAYER STAGE "/empty"
#define OWN_ETC_COPY STAGE "/etc-copy"
#define SYS_FILE_BYTES_MAX 4096
#define HELP_FILE "/run/sbsh/help"

static const char *const host_paths[] = { "/usr", "/bin", "/sbin", "/lib", "/lib64" };

/* Copies of these are all of /sys. Allocators and thread pools size themselves by them. */
static const char *const sys_files[] = {
	"/sys/devices/system/cpu/kernel_max",
	"/sys/devices/system/cpu/online",
	"/sys/devices/system/cpu/possible",
	"/sys/devices/system/cpu/present",
	"/sys/kernel/mm/transparent_hugepage/enabled",
	"/sys/kernel/mm/transparent_hugepage/hpage_pmd_size",
};

/* Owners and inode numbers differ inside, which git takes for a threat and for a change. */
#define GIT_SETTINGS "[safe]\n\tdirectory = *\n[core]\n\tcheckStat = minimal\n"
/* `git lfs install` puts these where the container does not look. */
#define GIT_LFS_SETTINGS "[filter \"lfs\"]\n\tprocess = git-lfs filter-process\n\trequired = true\n"

static const struct made_file {
	const char *path;
	mode_t mode;
	const char *text;
} made_files[] = {
	{ "/etc/hostname", 0644, INSIDE_HOST "\n" },
	{ "/etc/hosts", 0644, "127.0.0.1 localhost " INSIDE_HOST "\n::1 localhost\n" },
	{ INSIDE_SBSH, 0755,
	  "#!/bin/bash\n"
	  "case ${1-help} in\n"
	  "help | -h | --help) printf '%s\\n' \"$(<" HELP_FILE ")\" ;;\n"
	  "diff | sync | reset | write) [[ -e " INSIDE_DIFF " ]] && exec " INSIDE_DIFF " \"$@\"\n"
	  "  [[ $1 != write ]] || exec tee \"$4\"\n"
	  "  [[ $1 == reset ]] ||\n"
	  "  echo 'sbsh: the workspace is read-only (writes = none), so nothing has changed' >&2 "
	  ";;\n"
	  "jobs | kill) [[ -e " INSIDE_DIFF " ]] && exec " INSIDE_DIFF " \"$@\"\n"
	  "  echo 'sbsh: there are no jobs without background = keep' >&2; [[ $1 == jobs ]] ;;\n"
	  "mcp) echo 'sbsh: `sbsh mcp` must be the whole command' >&2; exit 125 ;;\n"
	  "--version) echo 'sbsh " SBSH_VERSION "' ;;\n"
	  "*) printf 'sbsh: there is no `sbsh %q`; try `sbsh help`\\n' \"$1\" >&2; exit 125 ;;\n"
	  "esac\n" },
};

bool image_shows(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(host_paths); i++)
		if (path_below(path, host_paths[i]))
			return true;
	return false;
}

static int overlay_directory(const char *path, struct error *err)
{
	auto_close int source_fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (source_fd < 0)
		return error_set(err, errno, "cannot open %s", path);

	auto_close int fd = overlay_new(path, source_fd, EMPTY_LAYER, err);

	return fd < 0 ? fd : mount_attach(fd, path + 1, err);
}

/* Whether the kernel takes no overlay of it, or there is no directory to take one of. */
static bool needs_bind(int result)
{
	return result == -EINVAL || result == -ENOTDIR || result == -ELOOP || result == -ENOENT ||
	       result == -EACCES;
}

/*
 * A socket or FIFO is live through a bind mount, and dead through an overlay. An overlay takes no
 * tree that holds a mount, so such a tree is bound, and each directory in it that can have one
 * does.
 */
static int show_programs(const char *path, struct error *err)
{
	auto_free char *pattern = xasprintf("%s/*", path);
	auto_strv struct strv parts = { 0 };
	int result = overlay_directory(path, err);

	if (!needs_bind(result))
		return result;
	TRY(mount_bind(path, path + 1, MOUNT_READ_ONLY, err));
	glob_add(pattern, 0, &parts);
	for (size_t i = 0; i < parts.len; i++)
		if (!needs_bind(result = overlay_directory(parts.items[i], err)))
			TRY(result);
	return 0;
}

/* A link into /usr is copied as a link, which costs less than a mount and keeps its name. */
static int show_host_path(const char *path, struct error *err)
{
	char link[PATH_MAX] = "";
	int result;

	if (readlink(path, link, sizeof(link) - 1) < 0)
		die_if_short(errno);
	if (text_after(link, "usr/") || text_after(link, "/usr/"))
		return symlink(link, path + 1) < 0 ? error_set(err, errno, "cannot link %s", path)
		                                   : 0;
	result = show_programs(path, err);
	return result == -ENOENT || result == -EACCES ? 0 : result;
}

static int make_file(const struct made_file *file, struct error *err)
{
	int result = file_create(AT_FDCWD, file->path + 1, file->mode, file->text);

	return result < 0 ? error_set(err, -result, "cannot make the container's %s", file->path)
	                  : 0;
}

static int make_files(const struct made_file *files, size_t count, struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++)
		result = make_file(&files[i], err);
	return result;
}

/* Without the filter, a checkout would put pointers in place of the files of Git LFS. */
static const char *git_settings(const struct container_spec *spec)
{
	bool has_lfs = spec->layer_fd >= 0 && (access("/usr/bin/git-lfs", F_OK) == 0 ||
	                                       access("/usr/local/bin/git-lfs", F_OK) == 0);

	return has_lfs ? GIT_SETTINGS GIT_LFS_SETTINGS : GIT_SETTINGS;
}

/* Every other owner appears as nobody, since only the account's ids are mapped. */
static int make_account_files(const struct container_spec *spec, struct error *err)
{
	const struct account *account = spec->account;
	auto_free char *passwd = xasprintf(
		"root:x:0:0::/root:/bin/bash\n%s:x:%u:%u:Agent:" INSIDE_HOME ":/bin/bash\n%s",
		account->name, account->uid, account->gid,
		account->uid == NOBODY ? "" : "nobody:x:65534:65534::/:/usr/sbin/nologin\n");
	auto_free char *group =
		xasprintf("root:x:0:\n%s:x:%u:\n%s", account->groups.items[0], account->gid,
	                  account->gid == NOBODY ? "" : "nogroup:x:65534:\n");
	/* With no resolver to ask, a name fails for good, and programs do not try again. */
	auto_free char *nsswitch = xasprintf("passwd: files\ngroup: files\nhosts: files%s\n",
	                                     spec->proxy_fd < 0 ? "" : " dns");
	const struct made_file files[] = {
		{ "/etc/nsswitch.conf", 0644, nsswitch },
		{ "/etc/passwd", 0644, passwd },
		{ "/etc/group", 0644, group },
		{ "/etc/gitconfig", 0644, git_settings(spec) },
		{ HELP_FILE, 0644, spec->help },
	};

	return make_files(files, ARRAY_LEN(files), err);
}

static int copy_sys_files(struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(sys_files); i++) {
		auto_buf struct buf text = { 0 };
		int result = file_read(AT_FDCWD, sys_files[i], SYS_FILE_BYTES_MAX, &text);

		die_if_short(-result);
		if (result < 0)
			continue;
		if ((result = make_parents(sys_files[i] + 1)) < 0)
			return error_set(err, -result, "cannot make the container's /sys");
		TRY(make_file(&(struct made_file){ sys_files[i], 0444, buf_str(&text) }, err));
	}
	return 0;
}

int image_furnish(const struct container_spec *spec, struct error *err)
{
	int result = dir_create(AT_FDCWD, &INSIDE_BIN[1], 0755);

	if (result < 0)
		return error_set(err, -result, "cannot make the container's " INSIDE_BIN);
	TRY(make_files(made_files, ARRAY_LEN(made_files), err));
	TRY(make_account_files(spec, err));
	TRY(copy_sys_files(err));
	return home_files_lay_out(spec, err);
}

int image_hold(const struct container_spec *spec, struct error *err)
{
	const char *root = spec->profile->image_root ?: spec->profile->etc_root;

	if (root)
		return image_mount_hold(root, err);

	/* There is no cache, so this container gets a copy of its own. */
	auto_close int fd =
		mkdir(OWN_ETC_COPY, 0755) < 0 ? -1 : open(OWN_ETC_COPY, O_PATH | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "cannot make the container's /etc");
	TRY(etc_copy_make(fd, &spec->hide->globs, &(struct hide_stamps){ 0 }, err));
	return image_mount_hold(OWN_ETC_COPY, err);
}

int image_lay_out(const struct container_spec *spec, struct error *err)
{
	if (mkdir("etc", 0755) < 0 || symlink("/proc/self/mounts", "etc/mtab") < 0)
		return error_set(err, errno, "cannot make the container's /etc");
	if (mkdir(EMPTY_LAYER, 0755) < 0)
		return error_set(err, errno, "cannot make a layer for /usr");
	for (size_t i = 0; i < ARRAY_LEN(host_paths) && !spec->profile->image_root; i++)
		TRY(show_host_path(host_paths[i], err));
	return image_furnish(spec, err);
}

int image_fingerprint(const struct profile *profile, struct buf *out)
{
	home_files_fingerprint(profile, out);
	if (!backend_traits[profile->backend].image_is_on_host)
		return 0;
	if (!streq(profile->image, HOST_IMAGE)) {
		auto_free char *tree = store_find(profile->image);

		return tree ? fingerprint_identity(tree, out) : -ENOENT;
	}

	/* A preloaded bash is stale if bash or a locale changes. Its libraries change with
	 * ld.so.cache. */
	TRY(fingerprint_file("/bin/bash", out));
	TRY(fingerprint_times("/usr/lib/locale", out));
	TRY(fingerprint_file("/usr/lib/locale/locale-archive", out));
	for (size_t i = 0; i < ARRAY_LEN(host_paths); i++)
		TRY(fingerprint_file(host_paths[i], out));
	return etc_copy_fingerprint(out);
}
