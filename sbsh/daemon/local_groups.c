#include "daemon/local_groups.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/image/host_fingerprint.h"

#define NSSWITCH "/etc/nsswitch.conf"
#define NSSWITCH_BYTES_MAX (64UL * 1024)
#define USERDB_SERVICES "/run/systemd/userdb"
/* A file's times cannot show two changes within one tick of the clock. */
#define SETTLE_SECONDS 1

static const char *const sources[] = { NSSWITCH, "/etc/group", USERDB_SERVICES };

/* nss-systemd also takes memberships from these. */
static const char *const userdb_dirs[] = { "/etc/userdb",      "/run/userdb",
	                                   "/run/host/userdb", "/usr/local/lib/userdb",
	                                   "/usr/lib/userdb",  "/lib/userdb" };

static bool is_absent(const char *path)
{
	return faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) < 0 && errno == ENOENT;
}

static bool line_is_local(char *line)
{
	char *rest;

	line[strcspn(line, "#")] = '\0';

	const char *database = strtok_r(line, ": \t", &rest);

	if (!database ||
	    (strcasecmp(database, "group") != 0 && strcasecmp(database, "initgroups") != 0))
		return true;
	for (const char *word; (word = strtok_r(NULL, ": \t", &rest));)
		if (!text_lists("files systemd [SUCCESS=merge]", word))
			return false;
	return true;
}

static bool modules_are_local(void)
{
	auto_buf struct buf text = { 0 };

	if (file_read(AT_FDCWD, NSSWITCH, NSSWITCH_BYTES_MAX, &text) < 0)
		return false;
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (!line_is_local(line))
			return false;
	return true;
}

/* These services give their users no groups but the primary one. */
static bool services_know_no_members(void)
{
	auto_strv struct strv names = { 0 };

	if (dir_list(AT_FDCWD, USERDB_SERVICES, &names) < 0)
		return is_absent(USERDB_SERVICES);
	for (size_t i = 0; i < names.len; i++)
		if (!text_lists("io.systemd.DynamicUser io.systemd.Machine", names.items[i]))
			return false;
	return true;
}

static bool sources_have_settled(void)
{
	struct stat st;

	for (size_t i = 0; i < ARRAY_LEN(sources); i++)
		if (stat(sources[i], &st) == 0 && st.st_ctime + SETTLE_SECONDS >= time(NULL))
			return false;
	return true;
}

static bool take_fingerprint(struct buf *out)
{
	for (size_t i = 0; i < ARRAY_LEN(sources); i++)
		if (fingerprint_times(sources[i], out) < 0)
			return false;
	for (size_t i = 0; i < ARRAY_LEN(userdb_dirs); i++)
		if (!is_absent(userdb_dirs[i]))
			return false;
	return true;
}

void local_groups_fingerprint(struct buf *out)
{
	if (!take_fingerprint(out) || !sources_have_settled() || !modules_are_local() ||
	    !services_know_no_members())
		buf_free(out);
}

bool local_groups_are_unchanged(const struct buf *fingerprint)
{
	auto_buf struct buf now = { 0 };

	return fingerprint->len > 0 && take_fingerprint(&now) && buf_equal(&now, fingerprint);
}
