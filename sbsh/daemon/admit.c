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

int admit(const struct engine *engine, const char *policy_error, uid_t uid, struct channel *client)
{
	auto_account struct account account = { 0 };
	struct error err;

	if (account_by_uid(uid, &account, &err) < 0) {
		auto_free char *number = xasprintf("%u", uid);

		return supervisor_refuse(engine, number, err.text, client);
	}
	if (check_account(&account, &err) < 0)
		return supervisor_refuse(engine, account.name, err.text, client);
	if (!engine->policy)
		return supervisor_refuse(engine, account.name, policy_error, client);
	return supervisor_run(engine, &account, client);
}
