/* sbsh-session: see session/session.h. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "base/signals.h"
#include "container/filter.h"
#include "session/session.h"

/* The agent's further requests wait. */
#define INSIDE_CLIENTS_MAX 8

enum {
	FROM_LISTENER,
	FROM_OWNER,
	FROM_SIGNALS,
	FROM_ACCOUNT_DIR,
	FROM_MOUNTS,
	FROM_INSIDE,
	FROM_SAVER,
	FROM_HOST,
	FROM_HOST_WHILE_IDLE,
	SOURCE_COUNT
};

static void accept_client(struct session *self, int listener_fd, enum client_state state)
{
	int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);

	if (fd >= 0)
		clients_add(self, fd, state);
}

/* Root's process speaks only when it is asked, so it is readable only when it has gone. */
static void list_sources(const struct session *self, struct pollfd *fds)
{
	fds[FROM_LISTENER].fd = self->about.name ? self->fds[SESSION_LISTENER_FD] : -1;
	fds[FROM_OWNER].fd = self->must_stop ? -1 : self->fds[SESSION_OWNER_FD];
	fds[FROM_ACCOUNT_DIR].fd = self->must_stop ? -1 : self->account_watch_fd;
	fds[FROM_SIGNALS].fd = self->must_stop ? -1 : self->signal_fd;
	fds[FROM_MOUNTS].fd = self->must_stop ? -1 : self->layer.mounts.root.fd;
	fds[FROM_HOST].fd = self->is_busy ? mirror_watch_fd(self->mirror) : -1;
	fds[FROM_HOST_WHILE_IDLE].fd = overlays_idle_watch_fd(self);
	fds[FROM_INSIDE].fd =
		clients_count_inside(self) < INSIDE_CLIENTS_MAX ? self->layer.listener_fd : -1;
	fds[FROM_SAVER].fd = self->saver.running.pid > 0 ? self->saver.running.channel.fd : -1;
	for (size_t i = 0; i < self->client_count; i++)
		fds[SOURCE_COUNT + i].fd =
			self->clients[i].is_asking ? -1 : self->clients[i].channel.fd;
	for (size_t i = 0; i < SOURCE_COUNT + self->client_count; i++)
		fds[i].events = POLLIN;
}

/* userdel and usermod refuse an account that has a process in the host's root directory. */
static void wait_for(const struct session *self, struct pollfd *fds, int timeout_ms)
{
	bool has_left = !self->is_busy && timeout_ms != 0 && chroot(".") == 0;

	poll(fds, SOURCE_COUNT + self->client_count, timeout_ms);
	if (has_left && (fchdir(self->root_fd) < 0 || chroot(".") < 0 || chdir(STAGE) < 0))
		_exit(STATUS_FAILED);
}

/* Returns whether a client is asking. */
static bool listen_to_all(struct session *self, int timeout_ms)
{
	size_t clients = self->client_count;
	auto_free struct pollfd *fds = xcalloc(SOURCE_COUNT + clients, sizeof(*fds));
	bool is_asked = false;

	list_sources(self, fds);
	wait_for(self, fds, timeout_ms);
	for (size_t i = 0; i < clients; i++) {
		if (fds[SOURCE_COUNT + i].revents)
			clients_hear(&self->clients[i]);
		is_asked |= self->clients[i].is_asking;
	}
	if (fds[FROM_LISTENER].revents)
		accept_client(self, fds[FROM_LISTENER].fd, CLIENT_NEW);
	if (fds[FROM_HOST].revents)
		mirror_mask_new(self->mirror);
	if (fds[FROM_HOST_WHILE_IDLE].revents)
		overlays_forget_early(self);
	if (fds[FROM_INSIDE].revents)
		accept_client(self, fds[FROM_INSIDE].fd, CLIENT_INSIDE);
	if (fds[FROM_SAVER].revents)
		saver_hear(self);
	if (fds[FROM_OWNER].revents || fds[FROM_SIGNALS].revents || fds[FROM_ACCOUNT_DIR].revents ||
	    fds[FROM_MOUNTS].revents)
		self->must_stop = true;
	return is_asked;
}

static void step(struct session *self)
{
	uint64_t deadline = self->is_busy ? self->next_usage_check : self->idle_until;

	/* All that happened before a question was asked is known before it is answered. */
	if (listen_to_all(self, clock_ms_until(MIN(deadline, saver_deadline(self)))))
		listen_to_all(self, 0);
	clients_forget_closed(self);
	lifetime_advance(self);
	answers_give(self);
	clients_forget_closed(self);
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

/* install/account-hook moves the directory when the account is deleted. */
static void watch_account_dir(struct session *self)
{
	auto_free char *path = xasprintf("/proc/self/fd/%d", SESSION_ACCOUNT_DIR_FD);
	bool is_roots = self->fds[SESSION_MOUNTS_FD] >= 0;

	self->account_watch_fd = is_roots && session_is_kept(self) ? inotify_init1(IN_CLOEXEC) : -1;
	if (self->account_watch_fd >= 0)
		inotify_add_watch(self->account_watch_fd, path, IN_MOVE_SELF);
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
	if ((self->root_fd = open("/", O_PATH | O_CLOEXEC)) < 0)
		return error_set(err, errno, "cannot open /");
	watch_account_dir(self);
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
	self.overlays.watch_fd = -1;
	self.hide_cache = HIDE_CACHE_NONE;
	self.hub.channel = channel_of(-1);
	self.log = logger_client_of(-1);
	self.idle_until = self.saver.next_save = NO_DEADLINE;
	self.storage = (struct storage){ .disk_fd = -1, .memory_fd = -1, .unsaved_fd = -1 };
	clients_add(&self, self.fds[SESSION_FIRST_FD], CLIENT_NEW);
	if (set_up(&self, &err) < 0) {
		client_fail(&self.clients[0], err.text);
		_exit(STATUS_FAILED);
	}
	while ((!self.why_leaving || self.is_busy) && (self.about.name || self.client_count > 0))
		step(&self);
	loopback_stop(&self.hub);
	lifetime_end(&self);
	_exit(0);
}
