#include "daemon/approver.h"

#include "base/contract.h"
#include "base/detach.h"
#include "container/filter.h"
#include "policy/approvers.h"

static int find_groups(const struct engine *engine, const struct account *account,
                       struct strv *groups, struct error *err)
{
	if (strv_contains(&account->groups, SBSH_GROUP))
		return error_msg(err, "%s is in the group " SBSH_GROUP ", and no agent can approve",
		                 account->name);
	if (engine->policy)
		policy_approver_groups(engine->policy, account, groups);
	if (groups->len == 0)
		return error_msg(err, "%s is in no group that the policy names as `approvers`",
		                 account->name);
	return 0;
}

static int hand_over_logger(const struct engine *engine, const struct buf *scope,
                            struct channel *client, struct error *err)
{
	auto_monitor_client struct monitor_client monitor;
	struct reader answer;

	monitor_client_open(&monitor, engine);
	monitor_client_configure(&monitor, &(struct monitor_config){ 0 }, NULL, -1, -1);
	monitor_client_seal(&monitor);

	auto_logger_client struct logger_client logger = monitor_client_logger(&monitor);

	TRY(logger_ask(&logger, LOGGER_NARROW, scope, &answer, err));
	(void)channel_send(client, LOGGER_DONE, NULL,
	                   &(struct fd_list){ { logger.channel.fd }, 1 });
	return 0;
}

static int serve(const struct engine *engine, uid_t uid, struct channel *client, struct error *err)
{
	auto_account struct account account = { 0 };
	auto_strv struct strv groups = { 0 };
	auto_buf struct buf scope = { 0 };

	process_detach("sbsh-approver");
	TRY(filter_load(FILTER_SUPERVISOR, err));
	TRY(account_by_uid(uid, &account, err));
	TRY(find_groups(engine, &account, &groups, err));
	pack_str(&scope, account.name);
	pack_strv(&scope, &groups);
	return hand_over_logger(engine, &scope, client, err);
}

void approver_admit(const struct engine *engine, uid_t uid, struct channel *client)
{
	auto_buf struct buf failure = { 0 };
	struct error err;

	if (serve(engine, uid, client, &err) == 0)
		return;
	pack_str(&failure, err.text);
	(void)channel_send(client, LOGGER_FAILED, &failure, NULL);
}
