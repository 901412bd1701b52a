#include "daemon/admit.h"

#include <sys/prctl.h>

#include "base/contract.h"
#include "base/text.h"
#include "run/supervisor.h"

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
		                 "%s is not in the group " SBSH_GROUP "; an administrator can run "
		                 "usermod -aG " SBSH_GROUP " %s",
		                 account->name, account->name);
	/* An open connection goes on starting the shell that the account had at its login. */
	if (is_closed_shell(account->shell))
		return error_msg(err, "%s is closed, since its shell is now %s", account->name,
		                 account->shell);
	return account_check_expiry(account, err);
}

static int look_up(uid_t uid, struct account *account, struct error *err)
{
	return account_by_uid(uid, account, err) ?: check_account(account, err);
}

/* err and number must outlast the result. */
static struct caller identify(const struct engine *engine, uid_t uid, const char *number,
                              struct account *account, struct error *err)
{
	const char *refusal = look_up(uid, account, err) < 0 ? err->text : NULL;

	return (struct caller){ engine, account->name ?: number, account, refusal };
}

int admit(const struct engine *engine, const char *policy_error, uid_t uid, struct channel *client)
{
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", uid);
	auto_ticket struct ticket ticket = { 0 };
	struct error err;

	supervisor_detach(SUPERVISOR_NAME);

	struct caller caller = identify(engine, uid, number, &account, &err);

	if (!caller.refusal && !engine->policy)
		caller.refusal = policy_error;
	return ticket_receive(client, &ticket) ? supervisor_run(&caller, &ticket) : 0;
}

static int admit_to(struct parking *parking, uid_t uid, struct channel *client)
{
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", uid);
	auto_ticket struct ticket ticket = { 0 };
	struct error err;

	prctl(PR_SET_NAME, SUPERVISOR_NAME);
	if (!ticket_receive(client, &ticket))
		return job_abandon(&parking->job);

	bool offered = parking_offer(parking, &ticket);
	struct caller caller = identify(parking->job.engine, uid, number, &account, &err);

	if (offered && !caller.refusal && parking_confirm(parking, &account))
		return supervisor_run_parked(&parking->job);

	struct engine engine = *caller.engine;
	int abandoned = job_abandon(&parking->job);

	/* Sessions that take turns would each remove the container of the other. */
	if (!parking_is_for(parking, ticket.request.session))
		engine.wish_fd = -1;
	caller.engine = &engine;
	return supervisor_run(&caller, &ticket) ?: abandoned;
}

int admit_ahead(const struct engine *engine, const struct wish *wish, struct channel *daemon)
{
	auto_account struct account account = { 0 };
	auto_channel struct channel client = channel_of(-1);
	struct parking parking;
	struct error ignored;

	supervisor_detach(PARKING_NAME);
	if (look_up(wish->uid, &account, &ignored) < 0)
		return 0;
	if (parking_prepare(engine, &account, wish, &parking))
		client.fd = parking_await(&parking, daemon);
	channel_close(daemon);

	int result =
		client.fd < 0 ? job_abandon(&parking.job) : admit_to(&parking, wish->uid, &client);

	parking_free(&parking);
	return result;
}
