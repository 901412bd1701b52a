#include "audit/actor.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "policy/account.h"

/* The kernel keeps the uid that logged in, through su and sudo. */
static uid_t find_actor(void)
{
	auto_buf struct buf text = { 0 };
	const char *sudo_uid = getuid() == 0 ? getenv("SUDO_UID") : NULL;

	file_read(AT_FDCWD, "/proc/self/loginuid", 16, &text);

	uid_t uid = text.len ? (uid_t)strtoul(text.data, NULL, 10) : (uid_t)-1;

	if (uid != (uid_t)-1)
		return uid;
	return sudo_uid ? (uid_t)strtoul(sudo_uid, NULL, 10) : getuid();
}

char *actor_name(void)
{
	auto_account struct account account = { 0 };
	uid_t uid = find_actor();
	struct error ignored;

	if (account_by_uid(uid, &account, &ignored) < 0)
		return xasprintf("%u", uid);
	return xstrdup(account.name);
}
