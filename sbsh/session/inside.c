/* `sbsh diff`, `sync`, `reset`, `jobs` and `kill`, which come from the agent: wire/inside.h. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "session/save/diff_request.h"
#include "session/session.h"
#include "wire/inside.h"

/* The agent may never read the answer, so a child sends it. Returns true in that child. */
static bool fork_answerer(struct session *self, struct client *client, int *ret_fd)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid != 0) {
		if (pid > 0)
			client->answerer = pid;
		else
			channel_close(&client->channel);
		client->state = CLIENT_ANSWERED;
		return false;
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(0);
	prctl(PR_SET_NAME, "sbsh-answer");
	*ret_fd = take_fd(&client->channel.fd);
	clients_close_all(self);
	fd_close(&self->fds[SESSION_DIR_FD]);
	return true;
}

static void refuse(struct client *client, const char *text)
{
	auto_free char *line = said(text);
	auto_buf struct buf notes = { 0 };

	buf_add_str(&notes, line);
	inside_answer(client->channel.fd, STATUS_FAILED, NULL, &notes);
	channel_close(&client->channel);
}

void inside_on_diff(struct session *self, struct client *client)
{
	struct reader in = message_reader(&client->question);
	struct error err;

	if (mirror_read_lazy_bases(self->mirror, &err) < 0) {
		refuse(client, err.text);
		return;
	}
	client->flags = reader_u32(&in);
	client->awaited_save = saver_start_thorough(self, DOUBT_IF_SMALL);
	client->state = CLIENT_AWAITING_DIFF;
}

void inside_send_diff(struct session *self, struct client *client)
{
	auto_free char *apply = session_command(&self->about, "apply");
	const struct diff_request request = {
		.flags = client->flags,
		.workspace = self->about.workspace,
		.apply_command = apply,
		.loss = self->about.loss,
		.failure = self->storage.is_outdated ? self->storage.failure : NULL,
	};
	int fd;

	if (!fork_answerer(self, client, &fd))
		return;
	diff_request_serve(fd, storage_work_fd(self), &request);
	_exit(0);
}

void inside_on_sync(struct session *self, struct client *client)
{
	auto_buf struct buf notes = { 0 };
	struct error err;
	int fd;

	saver_wait(self);

	int status = mirroring_sync(self, &notes, &err);
	auto_free char *failure = status < 0 ? said(err.text) : NULL;

	if (!fork_answerer(self, client, &fd))
		return;
	buf_add_str(&notes, failure ? failure : "");
	inside_answer(fd, status < 0 ? STATUS_FAILED : status, NULL, &notes);
	_exit(0);
}

void inside_on_reset(struct session *self, struct client *client)
{
	lifetime_reset(self);
	inside_answer(client->channel.fd, 0, NULL, NULL);
	channel_close(&client->channel);
}

static void answer_no_such_job(int fd, uint32_t id)
{
	auto_buf struct buf notes = { 0 };

	buf_printf(&notes, "sbsh: this session has no job %u; `sbsh jobs` lists them\n", id);
	inside_answer(fd, 1, NULL, &notes);
}

void inside_on_jobs(struct session *self, struct client *client)
{
	struct reader in = message_reader(&client->question);
	uint32_t id = reader_u32(&in);
	struct buf notes = { 0 };
	struct buf out = { 0 };
	int fd;

	if (!fork_answerer(self, client, &fd))
		return;
	if (id == 0)
		jobs_list(self, &out);
	if (id == 0 || jobs_show(self, id, &out, &notes))
		inside_answer(fd, 0, &out, &notes);
	else
		answer_no_such_job(fd, id);
	_exit(0);
}

void inside_on_kill(struct session *self, struct client *client)
{
	struct reader in = message_reader(&client->question);

	client->awaited_job = reader_u32(&in);
	client->state = CLIENT_AWAITING_KILL;
	if (jobs_end(self, client->awaited_job, "the job was ended by `sbsh kill`"))
		return;
	answer_no_such_job(client->channel.fd, client->awaited_job);
	channel_close(&client->channel);
}
