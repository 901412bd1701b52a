/* All that a job reads of root's files, and the order that it makes of them. */
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "container/image/host_fingerprint.h"
#include "container/image/store.h"
#include "container/runner_config.h"
#include "container/workspace_path.h"
#include "supervisor/job.h"

/* NSS takes a source that fails for one without the entry, so one "no" is not believed. */
static void choose_proxy_user(struct monitor_config *config)
{
	const struct passwd *user = getpwnam(PROXY_USER);

	errno = 0;
	if (!user && !(user = getpwnam(PROXY_USER)))
		die_if_short(errno);
	config->proxy_uid = user ? user->pw_uid : NOBODY;
	config->proxy_gid = user ? user->pw_gid : NOBODY;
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
		.fingerprint = { buf_str(fingerprint), fingerprint->len },
		.limits = { .size = profile_writable_size(profile),
		            .keep_for_ms = profile->keep_for_ms,
		            .account_bytes = profile->limits.memory.value / 2 },
		.max_sessions = profile->max_sessions,
	};
}

static int store_runner_config(const struct job *job, struct error *err)
{
	auto_free char *help = profile_help(job->profile, job->account->name);
	auto_buf struct buf rules = { 0 };
	auto_buf struct buf fingerprint = { 0 };

	ruleset_pack(job->profile->rules, &rules);
	return runner_config_store(
		&(struct runner_config){
			.account = *job->account,
			.profile = *job->profile,
			.rules = { rules.data, rules.len },
			.help = help,
			.hide = job->hide,
			.session = describe_session(job, &fingerprint),
			.has_secrets = job->keyring.len > 0,
			.wants_expected_env = job->engine->park_request_fd >= 0,
			.expected_env = { buf_str(&job->expected_env), job->expected_env.len } },
		err);
}

static int send_config(struct job *job, bool has_network, struct error *err)
{
	const struct profile *profile = job->profile;
	struct monitor_config config = { .account = *job->account,
		                         .workspace = profile->workspace,
		                         .limits = profile->limits,
		                         .backend = profile->backend,
		                         .writes = profile->options->writes,
		                         .has_network = has_network };
	auto_fd_list struct fd_list fds = { { store_runner_config(job, err) }, 1 };
	auto_buf struct buf packed = { 0 };

	TRY(fds.fds[0]);
	if (has_network && (job->monitor->is_remote || geteuid() == 0))
		choose_proxy_user(&config);
	monitor_config_pack(&config, &packed);
	return monitor_client_ask_with(job->monitor, MONITOR_ORDER, &packed, &fds, NULL, err);
}

int job_configure(struct job *job, struct error *err)
{
	const struct network_profile *network = &job->profile->network;
	bool has_network = proxy_client_is_needed(job->profile);

	if (job->profile->options->writes != WRITES_NONE)
		TRY(workspace_path_resolve(job->profile->workspace, job->account->uid,
		                           &job->workspace, err));
	return keyring_open(&job->keyring, network, err)
	               ?: store_open_image(job->profile, err)
	               ?: (has_network ? network_read_roots(network, &job->proxy_client.roots, err) : 0)
	               ?: send_config(job, has_network, err);
}
