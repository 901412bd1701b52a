#include "launcher/identity.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"

/* A number without an account is common in containers and on copied trees. */
static void make_up(uid_t uid, gid_t gid, const char *home, struct account *ret_account)
{
	*ret_account = (struct account){ .name = xasprintf("%u", uid),
		                         .home = xstrdup(home),
		                         .shell = xstrdup(""),
		                         .uid = uid,
		                         .gid = gid,
		                         .gids = xmalloc(sizeof(gid_t)) };
	ret_account->gids[0] = gid;
	strv_push(&ret_account->groups, xasprintf("%u", gid));
}

int identity_choose(const char *workspace, struct account *ret_account, struct error *err)
{
	struct stat owner = { .st_uid = geteuid(), .st_gid = getegid() };

	if (geteuid() == 0 && stat(workspace, &owner) < 0)
		return error_set(err, errno, "cannot examine the workspace %s", workspace);

	uid_t uid = owner.st_uid ? owner.st_uid : NOBODY;
	gid_t gid = geteuid() != 0 || (owner.st_uid && owner.st_gid) ? owner.st_gid : NOBODY;
	/* Without root the ids cannot change, and after newgrp they are not the usual ones. */
	int result = geteuid() == 0 ? account_by_uid(uid, ret_account, err)
	                            : account_of_process(ret_account, err);

	if (result == -ENOENT)
		make_up(uid, gid, workspace, ret_account);
	return result == -ENOENT ? 0 : result;
}
