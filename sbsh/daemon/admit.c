#include "daemon/admit.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/detach.h"
#include "base/text.h"
#include "container/filter.h"
#include "daemon/local_groups.h"
#include "supervisor/supervisor.h"

static bool is_closed_shell(const char *shell)
{
	return streq(path_name(shell), "nologin") || streq(path_name(shell), "false");
}

static int check_account(const struct account *account, struct error *err)
{
	if (account->uid == 0)
		return error_msg(err, "sbshd does not serve root; use agent-sandbox, or an account "
		                      "in the group " SBSH_GROUP);
	if (!strv_contains(&account->groups, SBSH_GROUP))
		return error_msg(err,
		                 "%s is not in the group " SBSH_GROUP "; if sbsh is its shell, an "
		                 "administrator can run usermod -aG " SBSH_GROUP " %s",
		                 account->name, account->name);
	/* An open connection goes on starting the shell that the account had at its login. */
	if (is_closed_shell(account->shell))
		return error_msg(err, "%s is closed, since its shell is now %s", account->name,
		                 account->shell);
	return account_check_expiry(account, err);
}

int admit_look_up(uid_t uid, struct account *account, struct error *err)
{
	TRY(account_by_uid(uid, account, err));
	return check_account(account, err);
}

/* err and number must outlast the result. */
static struct caller identify(struct monitor_client *monitor, uid_t uid, const char *number,
                              struct account *account, struct error *err)
{
	const char *refusal = admit_look_up(uid, account, err) < 0 ? err->text : NULL;

	return (struct caller){ monitor, account->name ?: number, account, refusal };
}

static void become_supervisor(const char *name)
{
	struct error err;

	process_detach(name);
	if (filter_load(FILTER_SUPERVISOR, &err) < 0) {
		say("%s", err.text);
		_exit(STATUS_FAILED);
	}
}

void admit(const struct engine *engine, const char *policy_error, uid_t uid, struct channel *client)
{
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", uid);
	auto_monitor_client struct monitor_client monitor;
	struct error err;

	monitor_client_open(&monitor, engine);
	become_supervisor(SUPERVISOR_NAME);

	struct caller caller = identify(&monitor, uid, number, &account, &err);

	if (!caller.refusal && !engine->policy)
		caller.refusal = policy_error;
	supervisor_run(&caller, client);
}

/* The config still holds, even if the parked container does not suit the request. */
static void run_in_new_container(struct parking *parking, struct client_request *client_request)
{
	struct job *job = &parking->job;
	const char *refusal =
		job_abandon(job) < 0 ? "cannot remove the parked container; try again" : NULL;

	job_renew(job);
	supervisor_run_configured(job, client_request, refusal);
}

static void seal_and_serve(struct parking *parking, struct channel *client)
{
	auto_client_request struct client_request client_request = { 0 };

	monitor_client_seal(parking->job.monitor);
	if (!client_request_receive(client, &client_request))
		job_abandon(&parking->job);
	else if (!client_request.asks_admission && parking_offer(parking, &client_request))
		supervisor_run_parked(&parking->job);
	else
		run_in_new_container(parking, &client_request);
}

static bool is_as_parked(const struct account *account, const struct buf *groups_fingerprint)
{
	struct error ignored; /* The whole look-up meets it again. */

	return local_groups_are_unchanged(groups_fingerprint) &&
	       account_entry_is_current(account) && check_account(account, &ignored) == 0;
}

static void admit_to(struct parking *parking, const struct buf *groups_fingerprint,
                     struct channel *client)
{
	const struct account *parked = parking->job.account;
	struct caller caller = { parking->job.monitor, parked->name, parked, NULL };
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", parked->uid);
	struct error err;

	prctl(PR_SET_NAME, SUPERVISOR_NAME);
	parking_give_head_start(parking, client);
	if (!is_as_parked(parked, groups_fingerprint))
		caller = identify(caller.monitor, parked->uid, number, &account, &err);
	if (!caller.refusal && parking_is_current(parking, caller.account)) {
		seal_and_serve(parking, client);
		return;
	}
	job_abandon(&parking->job);
	monitor_client_renew(caller.monitor);
	supervisor_run(&caller, client);
}

void admit_ahead(const struct engine *engine, const struct park_request *park_request,
                 struct channel *daemon)
{
	auto_account struct account account = { 0 };
	auto_channel struct channel client = channel_of(-1);
	auto_monitor_client struct monitor_client monitor;
	auto_buf struct buf groups_fingerprint = { 0 };
	struct parking parking;
	struct error ignored;

	monitor_client_open(&monitor, engine);
	become_supervisor(PARKING_NAME);
	local_groups_fingerprint(&groups_fingerprint);
	if (admit_look_up(park_request->uid, &account, &ignored) < 0)
		return;
	if (parking_prepare(&monitor, &account, park_request, &parking))
		client.fd = parking_await(&parking, daemon);
	channel_close(daemon);
	if (client.fd < 0)
		job_abandon(&parking.job);
	else
		admit_to(&parking, &groups_fingerprint, &client);
	parking_free(&parking);
}
