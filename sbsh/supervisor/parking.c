#include "supervisor/parking.h"
#include "supervisor/kept.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "audit/approval_store.h"
#include "audit/files.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "container/image/host_fingerprint.h"
#include "container/image/image.h"
#include "container/network.h"
#include "container/overlay.h"
#include "supervisor/warm.h"
#include "supervisor/withhold.h"

enum {
	FROM_DAEMON,
	FROM_RUNNER,
	FROM_SESSION,
	FROM_SIGNALS,
	FROM_HOST,
	SOURCE_COUNT
};

/* It never waits: a request that is lost costs the next command some time. */
static int tell_daemon(const struct engine *engine, enum message_type type, const struct buf *body)
{
	struct channel daemon = channel_of(engine->park_request_fd);

	return channel_send(&daemon, type, body, NULL);
}

static bool is_worth_repeating(const struct job *job)
{
	uint32_t ending = job->outcome.ending;

	return job->started_at ? ending != ENDING_FAILED && ending != ENDING_STOPPED
	                       : job->was_refused;
}

static bool keeps_files(const struct job *job)
{
	return job->profile->options->writes == WRITES_KEEP;
}

void park_request_send(const struct job *job)
{
	auto_buf struct buf body = { 0 };

	if (job->engine->park_request_fd < 0 || !is_worth_repeating(job) ||
	    job->profile->parked == 0)
		return;
	pack_u32(&body, (uint32_t)job->profile->parked);
	pack_str(&body, job->session);
	pack_u32(&body, keeps_files(job));
	pack_bytes(&body, job->expected_env.data, job->expected_env.len);
	tell_daemon(job->engine, MESSAGE_PARK_REQUEST, &body);
}

bool park_request_unpack(const struct message *message, struct park_request *ret_park_request)
{
	struct reader in = message_reader(message);

	ret_park_request->parked_max = reader_u32(&in);
	ret_park_request->session = reader_str(&in);
	ret_park_request->keeps_files = reader_u32(&in);
	ret_park_request->expected_env = reader_bytes(&in);
	return reader_finish(&in) && message->type == MESSAGE_PARK_REQUEST &&
	       strlen(ret_park_request->session) <= SESSION_BYTES_MAX;
}

/* This supervisor must not go on with a logger whose files others no longer use. */
static int fingerprint_log(const char *log_path, struct buf *out)
{
	auto_free char *dir = audit_state_dir(log_path);
	auto_free char *head = xasprintf("%s/" AUDIT_HEAD_FILE, dir);
	auto_free char *grants = approval_grants_path(log_path);

	TRY(fingerprint_file(grants, out)); /* A granted host needs sockets in the container. */
	TRY(fingerprint_identity(dir, out));
	return fingerprint_identity(head, out);
}

static int fingerprint_job(const struct job *job, const struct hide_spec *hide, struct buf *out)
{
	TRY(fingerprint_log(job->engine->log_path, out));
	TRY(fingerprint_take(job->profile, hide, out));
	TRY(image_fingerprint(job->profile, out));
	return network_fingerprint(&job->profile->network, out);
}

bool parking_prepare(struct monitor_client *monitor, const struct account *account,
                     const struct park_request *park_request, struct parking *ret_parking)
{
	struct job *job = &ret_parking->job;
	struct error ignored; /* The next command will meet it again, and has someone to tell. */

	*ret_parking =
		(struct parking){ .mounts_fd = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC) };
	job_init(job, monitor, account, account->name);
	job->is_ahead = true;
	job->session = xstrdup(park_request->session);
	buf_add(&job->expected_env, park_request->expected_env.data,
	        park_request->expected_env.len);
	/*
	 * The fingerprint comes first, so that it misses no change that the container has missed.
	 * A view that holds a mount has a skeleton (container/split.h), which would miss changes.
	 */
	return ret_parking->mounts_fd >= 0 && job_resolve(job, &ignored) == 0 &&
	       job->profile->parked > 0 &&
	       fingerprint_job(job, &job->hide, &ret_parking->fingerprint) == 0 &&
	       fingerprint_list_views(job->profile, &ret_parking->views) == 0 &&
	       !overlay_any_has_mounts(&ret_parking->views) && kept_prepare(job, &ignored) == 0 &&
	       job_configure(job, &ignored) == 0 && logger_reconnect(&job->logger, &ignored) == 0 &&
	       job_start(job, &ignored) == 0;
}

static bool has_fingerprint(const struct parking *parking, const struct hide_spec *hide)
{
	auto_buf struct buf now = { 0 };

	return fingerprint_job(&parking->job, hide, &now) == 0 &&
	       buf_equal(&now, &parking->fingerprint);
}

/* A change that the container has taken in would not show later, if the host undid it. */
static bool announce(struct parking *parking)
{
	struct job *job = &parking->job;
	struct message message;

	if (channel_wait(&job->runner, 0, &message) < 0 || message.type != MESSAGE_READY ||
	    !has_fingerprint(parking, &job->hide))
		return false;
	session_client_settle(&job->session_client);
	monitor_client_prepare_seal();
	json_object_seed(0); /* The first record would have to. */
	return tell_daemon(job->engine, MESSAGE_READY, NULL) == 0 &&
	       prctl(PR_SET_NAME, "sbsh-parked") == 0;
}

/* Returns whether the runner has spoken, and nobody else. */
static bool hears_runner(struct pollfd *sources, uint64_t deadline)
{
	return TEMP_FAILURE_RETRY(poll(sources, SOURCE_COUNT, clock_ms_until(deadline))) == 1 &&
	       sources[FROM_RUNNER].revents;
}

int parking_await(struct parking *parking, struct channel *daemon)
{
	struct job *job = &parking->job;
	uint64_t deadline = clock_deadline(job->profile->park_for_ms);
	auto_close int signal_fd = signals_open((const int[]){ SIGTERM, 0 });
	struct pollfd sources[] = { [FROM_DAEMON] = { daemon->fd, POLLIN, 0 },
		                    [FROM_RUNNER] = { job->runner.fd, POLLIN, 0 },
		                    [FROM_SESSION] = { job->session_client.channel.fd, POLLIN, 0 },
		                    [FROM_SIGNALS] = { signal_fd, POLLIN, 0 },
		                    [FROM_HOST] = { warm_view_watch_fd(), POLLIN, 0 } };
	struct message message;

	if (signal_fd >= 0 && hears_runner(sources, deadline) && announce(parking))
		hears_runner(sources, deadline);
	/* From here on sbshd cannot send a client, but it may have done so just now. */
	shutdown(daemon->fd, SHUT_RD);
	if (channel_wait(daemon, 0, &message) < 0 || message.fd_count != 1)
		return -1;
	return channel_take_fds(daemon, &message).fds[0];
}

static bool has_news(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 0) != 0;
}

/* A runner that has anything to say before its request is lost, and so is a proxy before GO. */
static bool is_lost(const struct parking *parking)
{
	return (!parking->has_head_start && has_news(parking->job.runner.fd)) ||
	       has_news(parking->job.proxy_client.channel.fd);
}

void parking_give_head_start(struct parking *parking, struct channel *client)
{
	struct job *job = &parking->job;

	parking->has_head_start = job->keyring.len == 0 && job->session_client.channel.fd < 0 &&
	                          !is_lost(parking) &&
	                          client_request_forward_unread(client, &job->runner);
}

static bool has_fingerprint_still(const struct parking *parking)
{
	const struct job *job = &parking->job;
	auto_hide_spec struct hide_spec hide = { 0 };
	struct error ignored;

	if (withhold_is_current(job->engine, job->profile, &job->hide))
		return has_fingerprint(parking, &job->hide);
	return withhold_search(job->engine, job->profile, false, &hide, &ignored) == 0 &&
	       has_fingerprint(parking, &hide);
}

bool parking_is_current(const struct parking *parking, const struct account *account)
{
	const struct job *job = &parking->job;

	return !warm_view_is_stale() && account_equal(account, job->account) &&
	       has_fingerprint_still(parking) &&
	       !overlay_gained_mount(parking->mounts_fd, &parking->views) &&
	       (job_backend(job)->image_is_on_host ||
	        monitor_client_check(job->monitor, MONITOR_CHECK_IMAGE));
}

static bool is_for(const struct parking *parking, const char *session)
{
	return !keeps_files(&parking->job) || streq(session, parking->job.session);
}

/* The container's limit on memory allows for the files that were kept when it was made. */
static bool takes_layer(struct job *job)
{
	uint64_t kept = job->session_client.bytes_kept;

	return session_client_begin(&job->session_client) == 0 &&
	       job->session_client.bytes_kept == kept;
}

bool parking_offer(struct parking *parking, struct client_request *client_request)
{
	struct job *job = &parking->job;
	struct error ignored;

	if (client_request_check(client_request, &ignored) < 0 || is_lost(parking) ||
	    !is_for(parking, client_request->request.session) || !takes_layer(job) ||
	    job_take_slot(job, client_request->request.line, &ignored) < 0)
		return false;
	job->client_request = client_request;
	if (!parking->has_head_start)
		client_request_pass_on(client_request, &job->keyring, &job->runner);
	return true;
}

void parking_free(struct parking *parking)
{
	job_free(&parking->job);
	buf_free(&parking->fingerprint);
	strv_free(&parking->views);
	fd_close(&parking->mounts_fd);
}
