#include "daemon/admit.h"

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

int admit(const struct engine *engine, const char *policy_error, uid_t uid, struct channel *client,
          struct parking *parking)
{
	auto_account struct account account = { 0 };
	auto_free char *number = xasprintf("%u", uid);
	struct caller caller = { .engine = engine, .account = &account };
	struct error err;

	if (look_up(uid, &account, &err) < 0)
		caller.refusal = err.text;
	else if (!engine->policy)
		caller.refusal = policy_error;
	caller.user = account.name ?: number;
	return supervisor_run(&caller, client, parking);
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
	return client.fd < 0 ? parking_abandon(&parking)
	                     : admit(engine, NULL, wish->uid, &client, &parking);
}
