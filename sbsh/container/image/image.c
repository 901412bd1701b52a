#include "container/image/image.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"
#include "container/image/host_fingerprint.h"
#include "container/image/store.h"
#include "container/mount.h"
#include "container/overlay.h"

#define EMPTY_LAYER STAGE "/empty"
#define JAVA_DIRS "/etc/java-*-openjdk"
#define HELP_FILE "/run/sbsh/help"

/*
 * What the host has of these globs is shown. Nothing here describes the host's users or network, or
 * is meant for a credential, as Maven's settings.xml and Java's management/ are.
 */
static const char *const host_paths[] = {
	"/usr",
	"/bin",
	"/sbin",
	"/lib",
	"/lib64",
	"/etc/alternatives",
	"/etc/chromium.d/default-flags",
	"/etc/fonts",
	(JAVA_DIRS "/logging.properties"),
	(JAVA_DIRS "/security"),
	"/etc/ld.so.cache",
	"/etc/localtime",
	"/etc/maven/logging",
	"/etc/maven/m2.conf",
	"/etc/mime.types",
	"/etc/os-release",
	"/etc/protocols",
	"/etc/services",
	"/etc/ssl/certs",
	"/etc/ssl/openssl.cnf",
};

static const struct made_file {
	const char *path;
	mode_t mode;
	const char *text;
} made_files[] = {
	{ "/etc/hostname", 0644, INSIDE_HOST "\n" },
	{ "/etc/hosts", 0644, "127.0.0.1 localhost " INSIDE_HOST "\n::1 localhost\n" },
	{ "/etc/nsswitch.conf", 0644, "passwd: files\ngroup: files\nhosts: files dns\n" },
	/* Owners and inode numbers differ inside, which git takes for a threat and for a change. */
	{ "/etc/gitconfig", 0644, "[safe]\n\tdirectory = *\n[core]\n\tcheckStat = minimal\n" },
	{ INSIDE_SBSH, 0755,
	  "#!/bin/bash\n"
	  "case ${1-help} in\n"
	  "help | -h | --help) printf '%s\\n' \"$(<" HELP_FILE ")\" ;;\n"
	  "diff | sync | reset | write) [[ -e " INSIDE_DIFF " ]] && exec " INSIDE_DIFF " \"$@\"\n"
	  "  [[ $1 != write ]] || exec tee \"$3\"\n"
	  "  [[ $1 == reset ]] ||\n"
	  "  echo 'sbsh: the workspace is read-only (writes = none), so nothing has changed' >&2 "
	  ";;\n"
	  "mcp) echo 'sbsh: `sbsh mcp` must be the whole command' >&2; exit 125 ;;\n"
	  "--version) echo 'sbsh " SBSH_VERSION "' ;;\n"
	  "*) printf 'sbsh: there is no `sbsh %q`; try `sbsh help`\\n' \"$1\" >&2; exit 125 ;;\n"
	  "esac\n" },
};

bool image_shows(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(host_paths); i++)
		if (fnmatch(host_paths[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
			return true;
	return false;
}

/* Some of the paths may not exist. Every parked command comes here, so /etc is listed only once. */
static void list_host_paths(struct strv *paths)
{
	auto_strv struct strv java_dirs = { 0 };

	glob_add(JAVA_DIRS, 0, &java_dirs);
	for (size_t i = 0; i < ARRAY_LEN(host_paths); i++) {
		const char *in_java = text_after(host_paths[i], JAVA_DIRS);

		if (!in_java)
			strv_add(paths, host_paths[i]);
		for (size_t j = 0; in_java && j < java_dirs.len; j++)
			strv_push(paths, xasprintf("%s%s", java_dirs.items[j], in_java));
	}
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
	if (text_after(link, "usr/") || text_after(link, "/usr/") || text_after(link, "../usr/"))
		return make_parents(path + 1) < 0 || symlink(link, path + 1) < 0
		               ? error_set(err, errno, "cannot link %s", path)
		               : 0;
	result = path_below(path, "/etc") ? mount_bind(path, path + 1, MOUNT_READ_ONLY, err)
	                                  : show_programs(path, err);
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

/* Every other owner appears as nobody, since only the account's ids are mapped. */
static int make_account_files(const struct container_spec *spec, struct error *err)
{
	const struct account *account = spec->account;
	auto_free char *passwd = xasprintf(
		"root:x:0:0::/root:/bin/bash\n%s:x:%u:%u::" INSIDE_HOME ":/bin/bash\n%s",
		account->name, account->uid, account->gid,
		account->uid == NOBODY ? "" : "nobody:x:65534:65534::/:/usr/sbin/nologin\n");
	auto_free char *group =
		xasprintf("root:x:0:\n%s:x:%u:\n%s", account->groups.items[0], account->gid,
	                  account->gid == NOBODY ? "" : "nogroup:x:65534:\n");
	const struct made_file files[] = {
		{ "/etc/passwd", 0644, passwd },
		{ "/etc/group", 0644, group },
		{ HELP_FILE, 0644, spec->help },
	};

	return make_files(files, ARRAY_LEN(files), err);
}

int image_furnish(const struct container_spec *spec, struct error *err)
{
	int result = dir_create(AT_FDCWD, &INSIDE_BIN[1], 0755);

	if (result < 0)
		return error_set(err, -result, "cannot make the container's " INSIDE_BIN);
	result = make_files(made_files, ARRAY_LEN(made_files), err);
	return result < 0 ? result : make_account_files(spec, err);
}

int image_lay_out(const struct container_spec *spec, struct error *err)
{
	auto_strv struct strv paths = { 0 };
	int result = 0;

	if (mkdir("etc", 0755) < 0 || symlink("/proc/self/mounts", "etc/mtab") < 0)
		return error_set(err, errno, "cannot make the container's /etc");
	if (mkdir(EMPTY_LAYER, 0755) < 0)
		return error_set(err, errno, "cannot make a layer for /usr");
	if (!spec->profile->image_root)
		list_host_paths(&paths);
	for (size_t i = 0; i < paths.len && result == 0; i++)
		result = show_host_path(paths.items[i], err);
	return result < 0 ? result : image_furnish(spec, err);
}

int image_fingerprint(const struct profile *profile, struct buf *out)
{
	if (!backend_traits[profile->backend].image_is_on_host)
		return 0;
	if (!streq(profile->image, HOST_IMAGE)) {
		auto_free char *tree = store_find(profile->image);

		return tree ? fingerprint_identity(tree, out) : -ENOENT;
	}

	/* A preloaded bash is stale if bash changes. Its libraries change with ld.so.cache. */
	int result = fingerprint_file("/bin/bash", out);
	auto_strv struct strv paths = { 0 };

	list_host_paths(&paths);
	for (size_t i = 0; i < paths.len && result == 0; i++)
		result = fingerprint_file(paths.items[i], out);
	return result;
}
