#include "container/image/etc_copy.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/credentials.h"
#include "container/hide/hide.h"
#include "container/image/host_fingerprint.h"
#include "container/image/image.h"
#include "container/image/package_digests.h"

#define DPKG_STATUS "/var/lib/dpkg/status"
#define UCF_DIGESTS "/var/lib/ucf/hashfile"
#define DATABASE_BYTES_MAX (256UL * 1024 * 1024)
#define FILE_BYTES_MAX (16UL * 1024 * 1024)
#define DEPTH_MAX 12

/*
 * These are copied whatever they hold: they are generated, or programs fail without them after an
 * administrator's change. None describes the host's users or network, or is meant for a credential.
 */
static const char *const named[] = {
	"/etc/alternatives",
	"/etc/chromium.d/default-flags",
	"/etc/fonts",
	"/etc/fpc-*.cfg",
	"/etc/inputrc",
	"/etc/java-*/logging.properties",
	"/etc/java-*/security/java.security",
	"/etc/ld.so.cache",
	"/etc/localtime",
	"/etc/mime.types",
	"/etc/os-release",
	"/etc/papersize",
	"/etc/perl/XML/SAX/ParserDetails.ini",
	"/etc/protocols",
	"/etc/python3/debian_config",
	"/etc/services",
	"/etc/sgml/*.cat",
	"/etc/shells",
	"/etc/ssl/certs",
	"/etc/ssl/openssl.cnf",
	"/etc/texmf/web2c/texmf.cnf",
	"/etc/timezone",
	"/etc/xml/*.xml",
	"/etc/xml/catalog",
};

/* Only here do ucf's digests count. Elsewhere they cover the answers given at an installation. */
static const char *const managed_by_ucf[] = { "/etc/php", "/etc/R", "/etc/libreoffice",
	                                      "/etc/texmf" };

/*
 * The policy, and the lists of the host's services. ssh refuses settings whose owner is not root,
 * and root has no id inside.
 */
static const char *const left_out[] = { "/etc/sbsh", "/etc/ssh", "/etc/rc?.d", "/etc/systemd/*/*" };

struct copy {
	int root_fd;
	const struct strv *hidden;
	struct hide_stamps *stamps;
	struct package_digests digests;
	struct strv links; /* These wait until it is known which files are copied. */
};

static void copy_free(struct copy *copy)
{
	package_digests_free(&copy->digests);
	strv_free(&copy->links);
}

static bool is_among(const char *path, const char *const *globs, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(globs[i], path, FNM_PATHNAME) == 0)
			return true;
	return false;
}

/* What has just been removed or closed is left out. Any other failure would leave a gap. */
static int unless_gone(int result)
{
	return hide_is_dead_end(-result) || result == -EFBIG ? 0 : result;
}

static int read_digests(struct copy *copy)
{
	auto_buf struct buf status = { 0 };
	auto_buf struct buf hashfile = { 0 };

	hide_stamps_add(copy->stamps, DPKG_STATUS, -1);
	hide_stamps_add(copy->stamps, UCF_DIGESTS, -1);
	TRY(unless_gone(file_read(AT_FDCWD, DPKG_STATUS, DATABASE_BYTES_MAX, &status)));
	TRY(unless_gone(file_read(AT_FDCWD, UCF_DIGESTS, DATABASE_BYTES_MAX, &hashfile)));
	package_digests_add_dpkg(&copy->digests, buf_str(&status));
	for (size_t i = 0; i < ARRAY_LEN(managed_by_ucf); i++)
		package_digests_add_ucf(&copy->digests, buf_str(&hashfile), managed_by_ucf[i]);
	package_digests_sort(&copy->digests);
	return 0;
}

static int make_parent(const struct copy *copy, const char *path)
{
	auto_free char *parent = xstrndup(path + 1, (size_t)(path_name(path) - path) - 2);

	return dir_create(copy->root_fd, parent, 0755);
}

static int write_file(const struct copy *copy, const char *path, mode_t mode, struct bytes content)
{
	TRY(make_parent(copy, path));

	auto_close int fd =
		openat(copy->root_fd, path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	return fd < 0 ? -errno : fd_write_all(fd, content.data, content.len);
}

/* The bytes that are checked are the bytes that are copied. */
static int copy_file(const struct copy *copy, const char *path, bool is_named)
{
	auto_buf struct buf text = { 0 };
	struct stat st;

	hide_stamps_add(copy->stamps, path, -1);

	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	if (!S_ISREG(st.st_mode) || !(st.st_mode & S_IROTH))
		return 0;
	TRY(fd_read_all(fd, FILE_BYTES_MAX, &text));

	const struct bytes content = buf_bytes(&text);

	if ((!is_named && !package_digests_match(&copy->digests, path, content)) ||
	    credential_judge(NAME_KEY_LIKE, content))
		return 0;
	return write_file(copy, path, st.st_mode & S_IXOTH ? 0755 : 0644, content);
}

static int copy_link(const struct copy *copy, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) < 0)
		return -errno;
	TRY(make_parent(copy, path));
	return symlinkat(target, copy->root_fd, path + 1) < 0 ? -errno : 0;
}

static bool leads_to_shown(const struct copy *copy, const char *link)
{
	auto_free char *target = xrealpath(link);

	return target && (image_shows(target) ||
	                  (path_below(target, "/etc") &&
	                   faccessat(copy->root_fd, target + 1, F_OK, AT_SYMLINK_NOFOLLOW) == 0));
}

/* The time zone goes by the target of its link. A named link that leads elsewhere is followed. */
static bool leads_into_usr(const char *link)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       (text_after(target, "/usr/") || text_after(target, "../usr/"));
}

static int copy_entry(struct copy *copy, const char *path, unsigned depth, bool is_in_named);

static int copy_directory(struct copy *copy, const char *path, unsigned depth, bool is_named)
{
	auto_strv struct strv names = { 0 };

	TRY(dir_list(AT_FDCWD, path, &names));
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *entry = xasprintf("%s/%s", path, names.items[i]);

		TRY(unless_gone(copy_entry(copy, entry, depth + 1, is_named)));
	}
	return 0;
}

static int copy_entry(struct copy *copy, const char *path, unsigned depth, bool is_in_named)
{
	bool is_named = is_in_named || is_among(path, named, ARRAY_LEN(named));
	bool follows = is_named && !is_in_named && !leads_into_usr(path);
	struct stat st;

	if (depth > DEPTH_MAX || is_among(path, left_out, ARRAY_LEN(left_out)) ||
	    hide_covers(copy->hidden, path))
		return 0;
	if (fstatat(AT_FDCWD, path, &st, follows ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	if (S_ISLNK(st.st_mode) && is_named)
		return copy_link(copy, path);
	if (S_ISLNK(st.st_mode))
		strv_add(&copy->links, path);
	if (S_ISREG(st.st_mode) && (is_named || package_digests_name(&copy->digests, path)))
		return copy_file(copy, path, is_named);
	if (!S_ISDIR(st.st_mode))
		return 0;
	hide_stamps_add(copy->stamps, path, -1);
	return st.st_mode & S_IXOTH ? copy_directory(copy, path, depth, is_named) : 0;
}

static int copy_all(struct copy *copy)
{
	TRY(read_digests(copy));
	TRY(dir_create(copy->root_fd, "etc", 0755));
	TRY(copy_entry(copy, "/etc", 0, false));
	for (size_t i = 0; i < copy->links.len; i++)
		if (leads_to_shown(copy, copy->links.items[i]))
			TRY(unless_gone(copy_link(copy, copy->links.items[i])));
	return 0;
}

int etc_copy_make(int root_fd, const struct strv *hidden, struct hide_stamps *stamps,
                  struct error *err)
{
	__attribute__((cleanup(copy_free))) struct copy copy = { .root_fd = root_fd,
		                                                 .hidden = hidden,
		                                                 .stamps = stamps };
	int result = copy_all(&copy);

	return result < 0 ? error_set(err, -result, "cannot copy the packages' files in /etc") : 0;
}

int etc_copy_fingerprint(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_LEN(named); i++)
		if (!strchr(named[i], '*'))
			TRY(fingerprint_times(named[i], out));
	return fingerprint_times(DPKG_STATUS, out);
}
