/* sbsh-session: see session/session.h. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/filter.h"
#include "session/session.h"
#include "sessions/directory.h"

enum {
	FROM_LISTENER,
	FROM_OWNER,
	FROM_SIGNALS,
	FROM_MOUNTS,
	FROM_RESET,
	FROM_HOST,
	SOURCE_COUNT
};

static void accept_client(struct session *self)
{
	int fd = accept4(self->fds[SESSION_LISTENER_FD], NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		clients_add(self, fd);
}

/* Root's process speaks only when it is asked, so it is readable only when it has gone. */
static void list_sources(const struct session *self, struct pollfd *fds)
{
	fds[FROM_LISTENER].fd = self->name ? self->fds[SESSION_LISTENER_FD] : -1;
	fds[FROM_OWNER].fd = self->must_stop ? -1 : self->fds[SESSION_OWNER_FD];
	fds[FROM_SIGNALS].fd = self->must_stop ? -1 : self->signal_fd;
	fds[FROM_MOUNTS].fd = self->must_stop ? -1 : self->layer.mounts.root.fd;
	fds[FROM_HOST].fd = self->is_busy ? mirror_watch_fd(self->mirror) : -1;
	fds[FROM_RESET].fd = self->layer.reset_fd;
	for (size_t i = 0; i < self->client_count; i++)
		fds[SOURCE_COUNT + i].fd =
			self->clients[i].is_asking ? -1 : self->clients[i].channel.fd;
	for (size_t i = 0; i < SOURCE_COUNT + self->client_count; i++)
		fds[i].events = POLLIN;
}

/* Returns whether a client is asking. */
static bool listen_to_all(struct session *self, int timeout_ms)
{
	size_t clients = self->client_count;
	auto_free struct pollfd *fds = xcalloc(SOURCE_COUNT + clients, sizeof(*fds));
	bool is_asked = false;

	list_sources(self, fds);
	poll(fds, SOURCE_COUNT + clients, timeout_ms);
	for (size_t i = 0; i < clients; i++) {
		if (fds[SOURCE_COUNT + i].revents)
			clients_hear(&self->clients[i]);
		is_asked |= self->clients[i].is_asking;
	}
	if (fds[FROM_LISTENER].revents)
		accept_client(self);
	if (fds[FROM_HOST].revents)
		mirror_mask_new(self->mirror);
	if (fds[FROM_RESET].revents)
		lifetime_leave(self, "reset");
	if (fds[FROM_OWNER].revents || fds[FROM_SIGNALS].revents || fds[FROM_MOUNTS].revents)
		self->must_stop = true;
	return is_asked;
}

static void step(struct session *self)
{
	uint64_t deadline = self->is_busy ? self->next_usage_check : self->idle_until;

	/* All that happened before a question was asked is known before it is answered. */
	if (listen_to_all(self, clock_ms_until(deadline)))
		listen_to_all(self, 0);
	clients_forget_closed(self);
	lifetime_advance(self);
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].is_asking && self->clients[i].channel.fd >= 0)
			answers_give(self, &self->clients[i]);
	lifetime_advance(self);
	if (!self->why_leaving)
		overlays_refresh_early(self);
}

/* It comes before anything is opened, which could take the number of a closed descriptor. */
static void take_descriptors(struct session *self)
{
	for (int fd = 0; fd < SESSION_FD_END; fd++)
		self->fds[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
}

static int set_up(struct session *self, struct error *err)
{
	TRY(spawn_begin("sbsh-session", 0, err));
	if ((self->signal_fd = signals_open((const int[]){ SIGTERM, 0 })) < 0)
		return error_set(err, -self->signal_fd, "the session cannot watch for signals");
	/* The working directory is all that comes along into a new mount namespace. */
	if (self->fds[SESSION_WORKSPACE_FD] >= 0 && fchdir(self->fds[SESSION_WORKSPACE_FD]) < 0)
		return error_set(err, errno, "cannot enter the workspace");
	fd_close(&self->fds[SESSION_WORKSPACE_FD]);
	TRY(layer_open(self->fds[SESSION_MOUNTS_FD], self->fds[SESSION_DIFF_FD], &self->layer,
	               err));
	fd_close(&self->fds[SESSION_DIFF_FD]);
	if (session_is_kept(self))
		unlinkat(self->fds[SESSION_DIR_FD], SESSION_USAGE, 0);
	return filter_load(FILTER_SESSION, err);
}

int main(void)
{
	static struct session self; /* It is never released. */
	struct error err;

	take_descriptors(&self);
	if (self.fds[SESSION_FIRST_FD] < 0) {
		say("sbsh-session is started by sbshd and agent-sandbox, not by hand");
		return STATUS_FAILED;
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	self.log = logger_client_of(-1);
	self.idle_until = NO_DEADLINE;
	clients_add(&self, self.fds[SESSION_FIRST_FD]);
	if (set_up(&self, &err) < 0) {
		client_fail(&self.clients[0], err.text);
		_exit(STATUS_FAILED);
	}
	while ((!self.why_leaving || self.is_busy) && (self.name || self.client_count > 0))
		step(&self);
	lifetime_end(&self);
	_exit(0);
}
