#include "launcher/repository.h"

#include "base/text.h"
#include "container/hide/homes.h"
#include "container/views.h"
#include "container/worktree.h"

/* Such a repository holds dot-files or settings, and the workspace is no part of its project. */
static bool is_private(const char *top, uid_t owner)
{
	struct homes homes = { 0 };
	bool is_home = homes_include(&homes, top, owner);

	homes_free(&homes);
	return is_home || streq(top, "/home") || views_is_reserved(top);
}

void repository_offer(struct policy *policy, const char *workspace)
{
	auto_free char *top = worktree_find_top(workspace);
	struct stat own;
	struct stat st;

	if (top && !streq(top, workspace) && stat(top, &st) == 0 && stat(workspace, &own) == 0 &&
	    st.st_uid == own.st_uid && !is_private(top, st.st_uid))
		policy_offer_repository(policy, top);
}
