/* Starts sbsh-loopback (session/loopback/hub.h), and passes each command on to it. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "container/filter.h"
#include "session/loopback/hub.h"
#include "session/session.h"
#include "wire/loopback.h"

/* userdel and usermod refuse an account that has a process in the host's root directory. */
static _Noreturn void be_hub(struct channel session)
{
	struct error ignored;

	prctl(PR_SET_NAME, "sbsh-loopback");
	if (fd_close_others(&session.fd, 1) < 0 || chroot(".") < 0 || capabilities_hold("=") < 0 ||
	    filter_load(FILTER_LOOPBACK, &ignored) < 0)
		_exit(STATUS_FAILED);
	hub_run(session);
}

static int start_hub(struct loopback_hub *hub)
{
	auto_channel struct channel inner = channel_of(-1);

	loopback_stop(hub);
	TRY(channel_pair(&hub->channel, &inner));
	if ((hub->pid = fork()) == 0)
		be_hub(inner);
	return hub->pid < 0 ? -errno : 0;
}

void loopback_stop(struct loopback_hub *hub)
{
	channel_close(&hub->channel);
	if (hub->pid > 0 && kill(hub->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(hub->pid, NULL, 0));
	hub->pid = 0;
}

static int pass_on(struct loopback_hub *hub, struct client *client)
{
	auto_fd_list struct fd_list fds = channel_take_fds(&client->channel, &client->question);
	auto_buf struct buf body = { 0 };

	buf_add(&body, client->question.body.data, client->question.body.len);
	if (hub->pid > 0 && channel_send(&hub->channel, LOOPBACK_JOIN, &body, &fds) == 0)
		return 0;
	TRY(start_hub(hub));
	return channel_send(&hub->channel, LOOPBACK_JOIN, &body, &fds);
}

void loopback_on_join(struct session *self, struct client *client)
{
	client_reply(client, (uint32_t)-pass_on(&self->hub, client), "");
}
