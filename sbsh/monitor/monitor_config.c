#include "monitor/monitor_config.h"

#include <string.h>

#include "base/fd.h"

void monitor_config_pack(const struct monitor_config *config, struct buf *out)
{
	const struct account *account = &config->account;

	pack_str(out, account->name);
	pack_str(out, account->home);
	pack_u32(out, account->uid);
	pack_u32(out, account->gid);
	pack_strv(out, &account->groups);
	for (size_t i = 0; i < account->groups.len; i++)
		pack_u32(out, account->gids[i]);
	pack_str(out, config->workspace);
	limits_pack(&config->limits, out);
	pack_u32(out, config->backend);
	pack_u32(out, config->writes);
	pack_u32(out, config->has_network);
	pack_u32(out, config->proxy_uid);
	pack_u32(out, config->proxy_gid);
}

static void unpack_account(struct reader *in, struct account *account)
{
	account->name = (char *)reader_str(in);
	account->home = (char *)reader_str(in);
	account->uid = reader_u32(in);
	account->gid = reader_u32(in);
	reader_strv(in, &account->groups);
	account->gids = xcalloc(account->groups.len + 1, sizeof(gid_t));
	for (size_t i = 0; i < account->groups.len; i++)
		account->gids[i] = reader_u32(in);
}

bool monitor_config_unpack(struct bytes packed, struct monitor_config *ret_config)
{
	struct monitor_config *config = memset(ret_config, 0, sizeof(*ret_config));

	config->runner_config_fd = -1;
	buf_add(&config->packed, packed.data, packed.len);

	struct reader in = reader_of(config->packed.data, config->packed.len);

	unpack_account(&in, &config->account);
	config->workspace = reader_str(&in);
	config->limits = limits_unpack(&in);
	config->backend = reader_u32(&in);
	config->writes = reader_u32(&in);
	config->has_network = reader_u32(&in);
	config->proxy_uid = reader_u32(&in);
	config->proxy_gid = reader_u32(&in);
	return reader_finish(&in) && config->backend < BACKEND_COUNT;
}

void monitor_config_free(struct monitor_config *config)
{
	free(config->account.gids);
	strv_free(&config->account.groups);
	buf_free(&config->packed);
	fd_close(&config->runner_config_fd);
	*config = (struct monitor_config){ .runner_config_fd = -1 };
}
