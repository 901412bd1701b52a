#include "container/userns.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "base/fd.h"
#include "container/apparmor.h"

int userns_failure(int errnum, struct error *err)
{
	int result = error_set(err, errnum, "cannot make the container's namespaces");

	if (errnum == EAGAIN || errnum == ENOMEM)
		error_advise(err, "the host is short of processes or memory; try again");
	else if (apparmor_restricts_namespaces())
		error_advise(err,
		             "AppArmor keeps them from programs without a profile: as root, "
		             "`make install`, which loads one for the installed agent-sandbox");
	else
		error_advise(err,
		             "allow unprivileged user namespaces: see the sysctls "
		             "user.max_user_namespaces, kernel.unprivileged_userns_clone and "
		             "kernel.apparmor_restrict_unprivileged_userns, and leave any chroot");
	return result;
}

static int map_id(const char *file, unsigned id)
{
	auto_free char *map = xasprintf("%u %u 1", id, id);

	return file_write(AT_FDCWD, file, map);
}

static int write_maps(const struct account *account)
{
	/* The files below belong to root while this process is not dumpable. */
	if (prctl(PR_SET_DUMPABLE, 1) < 0)
		return -errno;
	TRY(file_write(AT_FDCWD, "/proc/self/setgroups", "deny"));
	TRY(map_id("/proc/self/uid_map", account->uid));
	return map_id("/proc/self/gid_map", account->gid);
}

/* The account keeps its own ids, and its other groups go on granting access, unmapped. */
int userns_map_ids(const struct account *account, struct error *err)
{
	int result = write_maps(account);

	return result < 0 ? userns_failure(-result, err) : 0;
}
