#include "launcher/identity.h"

#include <grp.h>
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

/* Without root the ids cannot change, and after newgrp the group is not the account's usual one. */
static void keep_own_group(struct account *account)
{
	if (account->gid == getegid())
		return;

	const struct group *group = getgrgid(getegid());
	char *usual = account->groups.items[0];

	account->gid = getegid();
	account->groups.items[0] = group ? xstrdup(group->gr_name) : xasprintf("%u", account->gid);
	strv_push(&account->groups, usual);
	account->gids = xreallocarray(account->gids, account->groups.len, sizeof(gid_t));
	account->gids[account->groups.len - 1] = account->gids[0];
	account->gids[0] = account->gid;
}

int identity_choose(const char *workspace, struct account *ret_account, struct error *err)
{
	struct stat owner = { .st_uid = geteuid(), .st_gid = getegid() };

	if (geteuid() == 0 && stat(workspace, &owner) < 0)
		return error_set(err, errno, "cannot examine the workspace %s", workspace);

	uid_t uid = owner.st_uid ? owner.st_uid : NOBODY;
	gid_t gid = geteuid() != 0 || (owner.st_uid && owner.st_gid) ? owner.st_gid : NOBODY;
	int result = account_by_uid(uid, ret_account, err);

	if (result == -ENOENT)
		make_up(uid, gid, workspace, ret_account);
	else if (result < 0)
		return result;
	else if (geteuid() != 0)
		keep_own_group(ret_account);
	return 0;
}
