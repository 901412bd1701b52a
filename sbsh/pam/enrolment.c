#include "pam/enrolment.h"

#include <grp.h>
#include <pwd.h>
#include <security/pam_modutil.h>
#include <stdbool.h>
#include <string.h>

#include "base/contract.h"

static bool is_sbsh(const char *shell)
{
	const char *slash = shell ? strrchr(shell, '/') : NULL;

	return slash && strcmp(slash + 1, SBSH_SHELL) == 0;
}

/*
 * Unlike getgrouplist(), which waits for every source, this stops at the one that has the group.
 * So it sees only the primary group, and the members that the group lists.
 */
static bool is_listed(pam_handle_t *pam, const struct passwd *account)
{
	const struct group *group = pam_modutil_getgrnam(pam, SBSH_GROUP);

	if (!group)
		return false;
	for (char **member = group->gr_mem; member && *member; member++)
		if (strcmp(*member, account->pw_name) == 0)
			return true;
	return group->gr_gid == account->pw_gid;
}

enum enrolment enrolment_of(pam_handle_t *pam, const char *user)
{
	const struct passwd *account =
		strcmp(user, "root") ? pam_modutil_getpwnam(pam, user) : NULL;

	if (!account || account->pw_uid == 0)
		return ENROLMENT_NONE;
	if (!is_sbsh(account->pw_shell))
		return is_listed(pam, account) ? ENROLMENT_GROUP_ONLY : ENROLMENT_NONE;
	/* A directory may know an account's groups and yet not list a group's members. */
	return pam_modutil_user_in_group_nam_nam(pam, user, SBSH_GROUP) ? ENROLMENT_WHOLE
	                                                                : ENROLMENT_SHELL_ONLY;
}
