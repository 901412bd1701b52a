/* Apart from homes.c, so that a static program, which has no name service, can replace it. */
#include <errno.h>
#include <pwd.h>

#include "container/hide/homes.h"

const char *homes_look_up(uid_t uid)
{
	errno = 0;

	const struct passwd *user = getpwuid(uid);

	if (!user)
		die_if_short(errno);
	return user ? user->pw_dir : NULL;
}
