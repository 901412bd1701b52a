/* All that a job reads of root's files, and the configs that it makes of them. */
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/image/etc_cache.h"
#include "container/image/host_fingerprint.h"
#include "container/image/store.h"
#include "container/runner_config.h"
#include "container/workspace_path.h"
#include "supervisor/job.h"
#include "supervisor/warm.h"

/* NSS takes a source that fails for one without the entry, so one "no" is not believed. */
static void choose_user(const char *name, uid_t *ret_uid, gid_t *ret_gid)
{
	const struct passwd *user = getpwnam(name);

	errno = 0;
	if (!user && !(user = getpwnam(name)))
		die_if_short(errno);
	*ret_uid = user ? user->pw_uid : NOBODY;
	*ret_gid = user ? user->pw_gid : NOBODY;
}

static bool exposes_secret(const struct network_profile *network)
{
	for (size_t i = 0; i < network->secret_count; i++)
		if (network->secrets[i].exposed)
			return true;
	return false;
}

/* It lasts until the next look-up of a user. */
static const char *find_owner_home(const struct job *job)
{
	struct stat dir;

	if (!job->workspace || stat(job->workspace, &dir) < 0)
		return NULL;
	if (dir.st_uid == job->account->uid)
		return job->account->home;

	const struct passwd *owner = getpwuid(dir.st_uid);

	return owner ? owner->pw_dir : NULL;
}

static struct session_config describe_session(const struct job *job, struct buf *fingerprint)
{
	const struct profile *profile = job->profile;

	/* No fingerprint: use a unique value, which forces a remount. */
	if (profile->options->writes == WRITES_KEEP &&
	    fingerprint_take(profile, &job->hide, fingerprint) < 0)
		buf_printf(fingerprint, "%d %" PRIu64, getpid(), clock_us());
	return (struct session_config){
		.workspace = job->workspace,
		.fingerprint = buf_bytes(fingerprint),
		.limits = { .size = profile_writable_size(profile),
		            .keep_for_ms = profile->keep_for_ms,
		            .account_bytes = profile->limits.memory.value / 2 },
		.max_sessions = profile->max_sessions,
		.owner_home = find_owner_home(job),
		.saves_work = profile->saves_work,
		.holds_secret = exposes_secret(&profile->network),
	};
}

static int store_runner_config(const struct job *job, struct error *err)
{
	auto_free char *help = profile_help(job->profile, job->account->name);
	auto_buf struct buf fingerprint = { 0 };

	return runner_config_store(
		&(struct runner_config){ .account = *job->account,
	                                 .profile = *job->profile,
	                                 .help = help,
	                                 .hide = job->hide,
	                                 .session = describe_session(job, &fingerprint),
	                                 .is_ahead = job->is_ahead,
	                                 .keeps_view = warm_plan_view(job),
	                                 .has_secrets = job->keyring.len > 0,
	                                 .wants_expected_env = job->engine->park_request_fd >= 0,
	                                 .expected_env = buf_bytes(&job->expected_env) },
		err);
}

/* A text that fills its field lacks the final NUL, and the monitor then refuses the config. */
static void set_field(char *field, size_t size, const char *text)
{
	memcpy(field, text, strnlen(text, size));
}

static void describe_log(struct job *job, struct monitor_config *config)
{
	set_field(config->user, sizeof(config->user), job->user);
	config->has_log_share = job->profile != NULL;
	config->log_share = job->profile ? job->profile->log_share : 0;
	job->logger.notify = job->profile ? job->profile->notify : NULL;
	if (!job->logger.notify)
		return;
	set_field(config->notify, sizeof(config->notify), job->logger.notify);
	choose_user(NOTIFIER_NAME, &config->notify_uid, &config->notify_gid);
}

static int send_config(struct job *job, bool has_network, struct error *err)
{
	const struct profile *profile = job->profile;
	struct monitor_config config = { .uid = job->account->uid,
		                         .gid = job->account->gid,
		                         .limits = profile->limits,
		                         .backend = profile->backend,
		                         .has_session = profile->options->writes != WRITES_NONE,
		                         .keeps_session = profile->options->writes == WRITES_KEEP,
		                         .has_network = has_network };
	int runner_config_fd = store_runner_config(job, err);

	TRY(runner_config_fd);
	describe_log(job, &config);
	if (job->engine->root_enters_workspace)
		set_field(config.workspace, sizeof(config.workspace), profile->workspace);
	if (has_network && (job->monitor->is_remote || geteuid() == 0))
		choose_user(PROXY_USER, &config.proxy_uid, &config.proxy_gid);
	monitor_client_configure(job->monitor, &config, job->account, runner_config_fd,
	                         take_fd(&job->rules_fd));
	return 0;
}

int job_configure(struct job *job, struct error *err)
{
	const struct network_profile *network = &job->profile->network;

	approvals_add_granted_hosts(job);

	bool has_network = proxy_client_is_needed(job->profile);

	if (job->profile->options->writes != WRITES_NONE)
		TRY(workspace_path_resolve(job->profile->workspace, job->account->uid,
		                           &job->workspace, err));
	TRY(keyring_open(&job->keyring, network, err));
	TRY(store_open_image(job->profile, err));
	etc_cache_open(job->profile, &job->hide.globs);
	if (has_network)
		TRY(network_read_roots(network, &job->proxy_client.roots, err));
	return send_config(job, has_network, err);
}

void job_configure_refusal(struct job *job)
{
	struct monitor_config config = { 0 };

	describe_log(job, &config);
	monitor_client_configure(job->monitor, &config, NULL, -1, -1);
}
