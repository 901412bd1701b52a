/*
 * An NSS module that stands for a directory service, in which `agent` is in the group `remote`.
 * For sbshd it fails while one file exists, and hangs while another does.
 */
#include <errno.h>
#include <grp.h>
#include <nss.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define DOWN_FILE "/run/test/directory-down"
#define HANGS_FILE "/run/test/directory-hangs"
#define GID 7000

nss_getgrgid_r by_number __asm__("_nss_directory_getgrgid_r");
nss_getgrnam_r by_name __asm__("_nss_directory_getgrnam_r");
nss_initgroups_dyn add_groups __asm__("_nss_directory_initgroups_dyn");

static enum nss_status consult(bool has_it, int *error)
{
	bool is_sbshd = strcmp(program_invocation_short_name, "sbshd") == 0;

	/* Whatever limit the caller has set on its wait is spared the test. */
	if (is_sbshd && access(HANGS_FILE, F_OK) == 0 && alarm(0) > 0)
		alarm(1);
	while (is_sbshd && access(HANGS_FILE, F_OK) == 0)
		usleep(10000);
	if (is_sbshd && access(DOWN_FILE, F_OK) == 0) {
		*error = ECONNREFUSED;
		return NSS_STATUS_UNAVAIL;
	}
	return has_it ? NSS_STATUS_SUCCESS : NSS_STATUS_NOTFOUND;
}

enum nss_status by_number(gid_t gid, struct group *group, char *room, size_t size, int *error)
{
	static char *members[] = { "agent", NULL };

	(void)room, (void)size;
	*group = (struct group){ "remote", "x", GID, members };
	return consult(gid == GID, error);
}

enum nss_status by_name(const char *name, struct group *group, char *room, size_t size, int *error)
{
	return by_number(strcmp(name, "remote") == 0 ? GID : 0, group, room, size, error);
}

enum nss_status add_groups(const char *user, gid_t primary, long *count, long *room, gid_t **gids,
                           long limit, int *error)
{
	enum nss_status status = consult(strcmp(user, "agent") == 0 && *count < *room, error);

	(void)primary, (void)limit;
	if (status == NSS_STATUS_SUCCESS)
		(*gids)[(*count)++] = GID;
	return status;
}
