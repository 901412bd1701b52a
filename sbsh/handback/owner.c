#include "handback/owner.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"

/* A number without an account is common in containers and on copied trees. */
static int find_account(const struct stat *workspace, struct account *account, struct error *err)
{
	int result = account_by_uid(workspace->st_uid, account, err);

	if (result != -ENOENT)
		return result;
	*account = (struct account){ .name = xasprintf("%u", workspace->st_uid),
		                     .uid = workspace->st_uid,
		                     .gid = workspace->st_gid ?: NOBODY };
	return 0;
}

int owner_find(const char *workspace, struct owner *owner, struct error *err)
{
	struct stat st;

	owner->workspace_fd =
		dir_open(AT_FDCWD, workspace, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS);
	if (owner->workspace_fd < 0 || fstat(owner->workspace_fd, &st) < 0)
		return error_set(err, owner->workspace_fd < 0 ? -owner->workspace_fd : errno,
		                 "cannot open the workspace %s", workspace);
	if (st.st_uid == 0)
		return error_msg(err,
		                 "the workspace %s is root's, and apply never writes as root; give "
		                 "it another owner, or take the patch from sbshctl diff",
		                 workspace);
	TRY(find_account(&st, &owner->account, err));
	if (geteuid() != 0 && geteuid() != st.st_uid)
		return error_msg(err,
		                 "only %s can apply to %s; give them the patch from sbshctl diff",
		                 owner->account.name, workspace);
	owner->workspace_mode = st.st_mode;

	int result = fd_lock(owner->workspace_fd, LOCK_EX);

	return result < 0 ? error_set(err, -result, "cannot lock %s", workspace) : 0;
}

static int become(const struct owner *owner, struct error *err)
{
	const struct account *account = &owner->account;

	if (geteuid() != 0)
		return 0;
	if (setgroups(account->groups.len, account->gids) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0 ||
	    setresuid(account->uid, account->uid, account->uid) < 0 || chdir("/") < 0)
		return error_set(err, errno, "cannot become %s", account->name);
	/* Root's own umask says nothing of the owner's habits, but their directory does. */
	umask(owner->workspace_mode & S_IWGRP && !(owner->workspace_mode & S_IWOTH) ? 002 : 022);
	return 0;
}

static int confirm(void *context, const struct apply_report *report, struct error *err)
{
	struct channel *channel = context;
	auto_buf struct buf body = { 0 };
	struct message answer;

	apply_report_pack(report, &body);
	if (channel_send(channel, OWNER_REPORT, &body, NULL) < 0 ||
	    channel_wait(channel, NO_DEADLINE, &answer) < 0)
		return error_msg(err, "the apply was not recorded");
	return 0;
}

static int serve(const struct owner *owner, const struct owner_task *task, struct channel *channel,
                 struct error *err)
{
	struct apply_request request = task->request;
	int kept[] = { owner->workspace_fd, channel->fd, request.cancel_fd, request.work->data_fd };
	int result = fd_close_others(kept, ARRAY_LEN(kept));

	if (result < 0)
		return error_set(err, -result, "cannot close the caller's files");
	TRY(become(owner, err));
	if (task->recovers)
		return apply_recover(owner->workspace_fd, task->was_confirmed, err);
	request.workspace_fd = owner->workspace_fd;
	request.confirm = confirm;
	request.context = channel;
	return apply_work(&request, err);
}

pid_t owner_start(const struct owner *owner, const struct owner_task *task,
                  struct channel *ret_channel, struct error *err)
{
	auto_channel struct channel theirs = channel_of(-1);
	auto_buf struct buf text = { 0 };
	pid_t pid = channel_pair(ret_channel, &theirs) < 0 ? -1 : fork();

	if (pid != 0)
		return pid < 0 ? error_set(err, errno, "cannot start the merge") : pid;

	int result = serve(owner, task, &theirs, err);

	pack_str(&text, result < 0 ? err->text : "");
	channel_send(&theirs, result < 0 ? OWNER_FAILED : OWNER_DONE, &text, NULL);
	_exit(0);
}
