/* All that a job reads of root's files, and the order that it makes of them. */
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "container/image/store.h"
#include "container/image/host_fingerprint.h"
#include "runner/runner_config.h"
#include "supervisor/job.h"
#include "session/overlay_config.h"

/* NSS takes a source that fails for one without the entry, so one "no" is not believed. */
static void choose_proxy_user(struct order *order)
{
	const struct passwd *user = getpwnam(PROXY_USER);

	errno = 0;
	if (!user && !(user = getpwnam(PROXY_USER)))
		die_if_short(errno);
	order->proxy_uid = user ? user->pw_uid : NOBODY;
	order->proxy_gid = user ? user->pw_gid : NOBODY;
}

static void pack_terms(const struct job *job, struct buf *out)
{
	const struct profile *profile = job->profile;
	const struct terms terms = {
		.allowance = { profile->keep_for_ms, profile->limits.memory.value / 2 },
		.layer = { .workspace = profile->workspace,
		           .mounts = profile->mounts,
		           .hide = job->hide,
		           .size = profile_writable_size(profile),
		           .reader = { job->account->uid, job->account->gid, job->account->gids,
		                       job->account->groups.len } },
	};
	auto_buf struct buf witness = { 0 };

	/* Where there is no witness, one that equals no other stands in. */
	if (profile->options->writes == WRITES_KEEP &&
	    witness_take(profile, &job->hide, &witness) < 0)
		buf_printf(&witness, "%d %" PRIu64, getpid(), clock_us());
	terms_pack(&terms, &witness, out);
}

static void pack_brief(const struct job *job, struct buf *out)
{
	auto_free char *help = profile_help(job->profile, job->account->name);
	auto_buf struct buf rules = { 0 };

	ruleset_pack(job->profile->rules, &rules);
	brief_pack(&(struct brief){ .profile = *job->profile,
	                            .rules = { rules.data, rules.len },
	                            .help = help,
	                            .hide = job->hide,
	                            .has_secrets = job->keyring.len > 0,
	                            .wants_forecast = job->engine->wish_fd >= 0,
	                            .forecast = { buf_str(&job->forecast), job->forecast.len } },
	           out);
}

static int send_order(struct job *job, bool has_network, struct error *err)
{
	const struct profile *profile = job->profile;
	struct order order = { .account = *job->account,
		               .workspace = profile->workspace,
		               .limits = profile->limits,
		               .backend = profile->backend,
		               .writes = profile->options->writes,
		               .max_sessions = profile->max_sessions,
		               .has_network = has_network };
	auto_buf struct buf terms = { 0 };
	auto_buf struct buf brief = { 0 };
	auto_buf struct buf packed = { 0 };

	if (has_network && (job->link->is_remote || geteuid() == 0))
		choose_proxy_user(&order);
	if (order.writes != WRITES_NONE)
		pack_terms(job, &terms);
	pack_brief(job, &brief);
	order.terms = (struct bytes){ buf_str(&terms), terms.len };
	order.brief = (struct bytes){ brief.data, brief.len };
	order_pack(&order, &packed);
	return link_ask(job->link, WARDEN_ORDER, &packed, NULL, err);
}

int job_order(struct job *job, struct error *err)
{
	const struct network_profile *network = &job->profile->network;
	bool has_network = gateway_is_needed(job->profile);

	return keyring_open(&job->keyring, network, err)
	               ?: store_open_image(job->profile, err)
	               ?: (has_network ? network_read_roots(network, &job->gateway.roots, err) : 0)
	               ?: send_order(job, has_network, err);
}
