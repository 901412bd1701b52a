#include "init/docker_entry.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "wire/messages.h"

/* The gate rests on these, and another runtime than runc might pass over what it was asked. */
static int check_mounts(struct error *err)
{
	static const char *const read_only[] = { "/", "/proc" };
	struct statvfs fs;

	for (size_t i = 0; i < ARRAY_LEN(read_only); i++)
		if (statvfs(read_only[i], &fs) < 0 || !(fs.f_flag & ST_RDONLY))
			return error_msg(err,
			                 "Docker did not make %s read-only; make runc its runtime",
			                 read_only[i]);
	return 0;
}

static int enter(const char *workspace, struct error *err)
{
	umask(022);
	/* A session's /tmp may have the directory already, or be full. */
	if (mkdir(INSIDE_HOME, 0700) < 0 && errno != EEXIST && errno != ENOSPC)
		return error_set(err, errno, "cannot make " INSIDE_HOME);
	if (chdir(workspace) < 0)
		return error_set(err, errno, "cannot enter the workspace %s in the image",
		                 workspace);
	return 0;
}

int docker_entry(const char *socket_path, struct channel *ret_runner, struct error *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct message message;

	*ret_runner = channel_of(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path);
	if (ret_runner->fd < 0 ||
	    connect(ret_runner->fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    channel_wait(ret_runner, NO_DEADLINE, &message) < 0)
		return error_msg(err, "init cannot hear its runner");

	struct reader in = message_reader(&message);
	const char *workspace = reader_str(&in);

	if (message.type != MESSAGE_ENTER || !reader_finish(&in))
		return error_msg(err,
		                 "sbsh-init is of another version than its runner; reinstall sbsh");
	TRY(check_mounts(err));
	return enter(workspace, err);
}
