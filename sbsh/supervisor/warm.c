#include "supervisor/warm.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/socket_file.h"
#include "container/image/host_fingerprint.h"
#include "sessions/directory.h"
#include "supervisor/withhold.h"
#include "verdict/tracing.h"
#include "wire/messages.h"
#include "wire/session.h"

/* A session that takes longer is at other work, and a search may be quicker. */
#define SESSION_WAIT_MS 200

static struct {
	struct hide_cache cache;
	struct hide_cache_facts facts; /* Of the cache, if the job goes by it. */
	int publish_fd;
	struct kept_view view;
	int container_fd; /* The container sends a copy of its overlay here. */
	bool keeps_view;
	bool reuses_view;
} warm = { .cache = { -1, -1 }, .publish_fd = -1, .view.fd = -1, .container_fd = -1 };

void warm_inherit(struct hide_cache cache, struct kept_view view, int publish_fd)
{
	warm.cache = cache;
	warm.view = view;
	warm.publish_fd = publish_fd;
}

static int connect_to_session(const struct job *job)
{
	const struct engine *engine = job->engine;
	auto_free char *workspace = xrealpath(job->profile->workspace);

	if (!workspace || !engine->sessions_dir || !engine->session)
		return -ENOENT;

	auto_free char *name = session_dir_name(workspace, engine->session);
	auto_free char *path = xasprintf("%s/%s", engine->sessions_dir, name);
	auto_close int dir_fd = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return dir_fd < 0 ? -errno : socket_file_connect(dir_fd, SESSION_SOCKET);
}

/* Root does not take the word of a session, which runs as the account. */
static void ask_session(const struct job *job)
{
	if (job->profile->options->writes != WRITES_KEEP || geteuid() != job->account->uid)
		return;

	auto_channel struct channel session = channel_of(connect_to_session(job));
	struct message answer;

	if (session.fd < 0 || channel_send(&session, SESSION_GET_HIDE_CACHE, NULL, NULL) < 0 ||
	    channel_wait(&session, clock_deadline(SESSION_WAIT_MS), &answer) < 0)
		return;

	auto_fd_list struct fd_list fds = channel_take_fds(&session, &answer);
	struct reader in = message_reader(&answer);

	if (fds.len == 2)
		warm.cache = (struct hide_cache){ take_fd(&fds.fds[0]), take_fd(&fds.fds[1]) };
	if (reader_u32(&in))
		warm.publish_fd = take_fd(&session.fd);
}

/* A person may mend a script before approving it, and a kept view would run the old one. */
static bool may_keep_view(const struct job *job)
{
	return job->monitor->is_remote && job->profile->options->writes == WRITES_NONE &&
	       job->profile->backend == BACKEND_NAMESPACE && !tracing_may_ask(job->profile->rules);
}

static void make_cache(struct job *job)
{
	struct channel holder = channel_of(warm.publish_fd);
	const struct hide_cache *cache = &warm.cache;
	auto_buf struct buf body = { 0 };

	hide_cache_close(&warm.cache);
	warm.facts = hide_cache_make(&job->hide, may_keep_view(job), &warm.cache);
	if (!warm.facts.id)
		return;
	pack_u64(&body, warm.facts.id);
	pack_u64(&body, job->profile->park_for_ms);
	channel_send(&holder, job->monitor->is_remote ? MESSAGE_HIDE_CACHE : SESSION_PUT_HIDE_CACHE,
	             &body, &(struct fd_list){ { cache->results_fd, cache->watch_fd }, 2 });
}

int warm_search(struct job *job, struct error *err)
{
	if (!job->monitor->is_remote)
		ask_session(job);

	/* Where a container will be parked, the making is left to it, for which nobody waits. */
	bool makes_cache = warm.publish_fd >= 0 &&
	                   (job->is_ahead || !job->monitor->is_remote || job->profile->parked == 0);

	warm.facts =
		withhold_load(job->engine, job->profile, job->is_ahead, &warm.cache, &job->hide);
	if (warm.facts.id)
		return 0;
	TRY(withhold_search(job->engine, job->profile, job->is_ahead || makes_cache, &job->hide,
	                    err));
	if (makes_cache)
		make_cache(job);
	return 0;
}

static void take_view_back(void)
{
	auto_channel struct channel container = channel_of(take_fd(&warm.container_fd));
	struct message message;

	if (container.fd >= 0 && channel_wait(&container, 0, &message) == 0 &&
	    message.fd_count == 1)
		warm.view.fd = channel_take_fds(&container, &message).fds[0];
}

/* An overlay reads the host's files with the ids of whoever mounted it. */
static bool tag_view(const struct job *job, struct view_tag *ret_tag)
{
	const struct account *account = job->account;
	auto_buf struct buf facts = { 0 };
	SHA2_CTX context;

	pack_u32(&facts, account->uid);
	pack_u32(&facts, account->gid);
	pack_bytes(&facts, account->gids, account->groups.len * sizeof(gid_t));
	if (fingerprint_take(job->profile, &job->hide, &facts) < 0)
		return false;
	ret_tag->cache_id = warm.facts.id;
	SHA256Init(&context);
	SHA256Update(&context, (const uint8_t *)facts.data, facts.len);
	SHA256Final(ret_tag->digest, &context);
	return true;
}

bool warm_plan_view(const struct job *job)
{
	struct view_tag tag = { 0 };

	take_view_back();
	warm.keeps_view = warm.facts.watches_tree && may_keep_view(job) && tag_view(job, &tag);
	if (!warm.keeps_view || memcmp(&tag, &warm.view.tag, sizeof(tag)) != 0)
		fd_close(&warm.view.fd);
	warm.view.tag = tag;
	return warm.keeps_view;
}

void warm_send_view(struct job *job)
{
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);

	take_view_back();
	warm.reuses_view = warm.view.fd >= 0;
	if (!warm.keeps_view)
		return;
	if (channel_pair(&outer, &inner) == 0 && warm.reuses_view)
		channel_send(&outer, MESSAGE_VIEW, NULL, &(struct fd_list){ { warm.view.fd }, 1 });
	fd_close(&warm.view.fd);
	channel_send(&job->runner, MESSAGE_VIEW, NULL,
	             &(struct fd_list){ { inner.fd }, inner.fd >= 0 });
	warm.container_fd = take_fd(&outer.fd);
}

int warm_view_watch_fd(void)
{
	return warm.reuses_view ? warm.cache.watch_fd : -1;
}

bool warm_view_is_stale(void)
{
	return warm.reuses_view && !tree_watch_is_quiet(warm.cache.watch_fd);
}

void warm_seal(void)
{
	hide_cache_close(&warm.cache);
	fd_close(&warm.publish_fd);
}

void warm_return_view(const struct job *job)
{
	struct channel daemon = channel_of(job->engine->park_request_fd);
	auto_buf struct buf body = { 0 };

	take_view_back();
	if (!warm.keeps_view || warm.view.fd < 0)
		return;
	buf_add(&body, &warm.view.tag, sizeof(warm.view.tag));
	channel_send(&daemon, MESSAGE_VIEW, &body, &(struct fd_list){ { warm.view.fd }, 1 });
	fd_close(&warm.view.fd);
}
