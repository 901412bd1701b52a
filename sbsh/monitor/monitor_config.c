#include "monitor/monitor_config.h"

#include <string.h>

void limits_pack(const struct limits *limits, struct buf *out)
{
	const struct limit all[] = { limits->memory, limits->millicpus, limits->cpu_shares,
		                     limits->pids };

	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		pack_u64(out, all[i].value);
		pack_u32(out, all[i].asked);
	}
}

struct limits limits_unpack(struct reader *in)
{
	struct limit all[4];

	for (size_t i = 0; i < ARRAY_LEN(all); i++) {
		all[i].value = reader_u64(in);
		all[i].asked = reader_u32(in);
	}
	return (struct limits){ all[0], all[1], all[2], all[3] };
}

void order_pack(const struct order *order, struct buf *out)
{
	const struct account *account = &order->account;

	pack_str(out, account->name);
	pack_str(out, account->home);
	pack_u32(out, account->uid);
	pack_u32(out, account->gid);
	pack_strv(out, &account->groups);
	for (size_t i = 0; i < account->groups.len; i++)
		pack_u32(out, account->gids[i]);
	pack_str(out, order->workspace);
	limits_pack(&order->limits, out);
	pack_u32(out, order->backend);
	pack_u32(out, order->writes);
	pack_u64(out, order->max_sessions);
	pack_u32(out, order->has_network);
	pack_u32(out, order->proxy_uid);
	pack_u32(out, order->proxy_gid);
	pack_bytes(out, order->terms.data, order->terms.len);
	pack_bytes(out, order->brief.data, order->brief.len);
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

bool order_unpack(struct bytes packed, struct order *ret_order)
{
	struct order *order = memset(ret_order, 0, sizeof(*ret_order));

	buf_add(&order->packed, packed.data, packed.len);

	struct reader in = reader_of(order->packed.data, order->packed.len);

	unpack_account(&in, &order->account);
	order->workspace = reader_str(&in);
	order->limits = limits_unpack(&in);
	order->backend = reader_u32(&in);
	order->writes = reader_u32(&in);
	order->max_sessions = reader_u64(&in);
	order->has_network = reader_u32(&in);
	order->proxy_uid = reader_u32(&in);
	order->proxy_gid = reader_u32(&in);
	order->terms = reader_bytes(&in);
	order->brief = reader_bytes(&in);
	return reader_finish(&in);
}

void order_free(struct order *order)
{
	free(order->account.gids);
	strv_free(&order->account.groups);
	buf_free(&order->packed);
	*order = (struct order){ 0 };
}
