/*
 * Stands in for sbsh-mounter. It makes the requests that STEPS names, and then fails with its own
 * ids and capabilities, and the errno of each answer.
 */
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "wire/channel.h"
#include "wire/docker.h"

#define STEPS "/srv/mounter-steps"

static const struct {
	const char *name;
	enum mounter_message type;
} steps[] = {
	{ "map", MOUNTER_MAP_IDS }, { "enter", MOUNTER_ENTER },   { "point", MOUNTER_MAKE_POINT },
	{ "seal", MOUNTER_SEAL },   { "finish", MOUNTER_FINISH },
};

static bool ask(struct channel *monitor, enum mounter_message type, struct buf *report)
{
	auto_buf struct buf body = { 0 };
	struct message answer;

	pack_str(&body, "/made");
	pack_u32(&body, S_IFDIR);
	if (channel_send(monitor, type, &body, NULL) < 0 ||
	    channel_wait(monitor, NO_DEADLINE, &answer) < 0)
		return false;

	auto_fd_list struct fd_list fds = channel_take_fds(monitor, &answer);
	struct reader in = message_reader(&answer);

	buf_printf(report, " %u", reader_u32(&in));
	return true;
}

int main(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { 0 };
	auto_channel struct channel monitor = channel_of(SPAWN_FIRST_FD + MOUNTER_FD_MONITOR);
	auto_buf struct buf report = { 0 };
	auto_buf struct buf body = { 0 };
	struct message ids;
	char word[16];

	if (syscall(SYS_capget, &header, sets) < 0 || !freopen(STEPS, "re", stdin))
		return 1;
	buf_printf(&report, "uid %u, capabilities %x, answers", geteuid(), sets[0].permitted);
	if (channel_wait(&monitor, NO_DEADLINE, &ids) < 0 || unshare(CLONE_NEWUSER) < 0)
		return 1;
	while (scanf("%15s", word) == 1)
		for (size_t i = 0; i < ARRAY_LEN(steps); i++)
			if (strcmp(word, steps[i].name) == 0 &&
			    !ask(&monitor, steps[i].type, &report))
				return 1;
	pack_str(&body, buf_str(&report));
	return channel_send(&monitor, DOCKER_FAILED, &body, NULL) < 0;
}
