#include "container/layer/overlay_rights.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "container/userns.h"
#include "wire/messages.h"

/* Neither call tells of a failure, but each returns the id in force. */
static bool meet_files_as(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
	return (gid_t)setfsgid(gid) == gid && (uid_t)setfsuid(uid) == uid;
}

bool file_ids_assume(const struct file_ids *ids)
{
	return setgroups(ids->group_count, ids->groups) == 0 && meet_files_as(ids->uid, ids->gid);
}

void file_ids_restore(void)
{
	meet_files_as(0, 0);
}

static int no_rights(uid_t uid, struct error *err)
{
	return error_set(err, EPERM, "cannot take on the rights of user %u", uid);
}

/* setfsuid() does this by itself for every id but 0. The right to mount stays. */
static bool drop_file_capabilities(cap_t held)
{
	const cap_value_t over_files[] = { CAP_CHOWN,  CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH,
		                           CAP_FOWNER, CAP_FSETID,       CAP_MKNOD };
	cap_t fewer = cap_dup(held);
	bool dropped = fewer &&
	               cap_set_flag(fewer, CAP_EFFECTIVE, ARRAY_LEN(over_files), over_files,
	                            CAP_CLEAR) == 0 &&
	               cap_set_proc(fewer) == 0;

	cap_free(fewer);
	return dropped;
}

int overlay_mount_as(const struct file_ids *ids, const struct overlay_spec *spec, struct error *err)
{
	cap_t held = cap_get_proc();
	int result = held && file_ids_assume(ids) && drop_file_capabilities(held)
	                     ? overlay_mount(spec, err)
	                     : no_rights(ids->uid, err);

	file_ids_restore();
	if (held)
		cap_set_proc(held);
	cap_free(held);
	return result;
}

static int enter_namespaces(int namespace_fd, struct error *err)
{
	if (setns(namespace_fd, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
		return userns_failure(errno, err);
	return 0;
}

/* An overlay takes only layers that were opened in its maker's mount namespace. */
static int mount_inside(const struct account *account, struct overlay_spec spec, const char *hiding,
                        const char *source, struct error *err)
{
	const char *const paths[] = { hiding, source, spec.upper, spec.work };
	int fds[ARRAY_LEN(paths)];

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if ((fds[i] = open(paths[i], O_PATH | O_CLOEXEC)) < 0)
			return error_set(err, errno, "cannot open the layers of %s", spec.source);

	auto_free char *upper = xasprintf("/proc/self/fd/%d", fds[2]);
	auto_free char *work = xasprintf("/proc/self/fd/%d", fds[3]);

	spec = (struct overlay_spec){ spec.source, fds[1], fds[0], upper, work, .by_root = false };
	return meet_files_as(account->uid, account->gid) ? overlay_mount(&spec, err)
	                                                 : no_rights(account->uid, err);
}

static int receive_mount(struct channel *maker, struct error *err)
{
	struct message message;
	struct answer failure;
	int result = channel_wait(maker, NO_DEADLINE, &message);

	if (result == 0 && message.fd_count == 1)
		return channel_take_fds(maker, &message).fds[0];
	if (result == 0 && answer_unpack(&message, &failure))
		return error_msg(err, "%s", failure.reason);
	return error_msg(err, "the process that makes an overlay has died");
}

int overlay_mount_contained(const struct account *account, const struct overlay_spec *spec,
                            const char *hiding, const char *source, struct error *err)
{
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);
	auto_close int namespace_fd = idmap_identity(account);
	auto_close int work_fd = open(spec->work, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (namespace_fd < 0)
		return userns_failure(-namespace_fd, err);
	/* What an overlay of root's has left there is beyond the account's power to clear. */
	if (work_fd < 0 || fchown(work_fd, account->uid, account->gid) < 0 ||
	    dir_remove(work_fd, "work") < 0)
		return error_msg(err, "cannot make a layer for %s", spec->source);

	pid_t pid = channel_pair(&outer, &inner) < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start a process to mount %s", spec->source);
	if (pid == 0) {
		int fd = enter_namespaces(namespace_fd, err)
		                 ?: mount_inside(account, *spec, hiding, source, err);

		_exit(fd < 0 ? failure_send(&inner, MESSAGE_FAILED, err->text)
		             : channel_send(&inner, MESSAGE_FINISHED, NULL,
		                            &(struct fd_list){ { fd }, 1 }));
	}
	channel_close(&inner);

	int result = receive_mount(&outer, err);

	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return result;
}
