#include "wire/ssh.h"

#include "wire/network.h"

void ssh_key_grant_pack(const struct ssh_key_grant *grant, struct buf *out)
{
	pack_str(out, grant->name);
	pack_str(out, grant->text);
	net_rules_pack(&grant->hosts, out);
}

struct ssh_key_grant ssh_key_grant_read(struct reader *in)
{
	struct ssh_key_grant grant = { 0 };

	grant.name = reader_str(in);
	grant.text = reader_str(in);
	net_rules_unpack(in, &grant.hosts);
	return grant;
}

int sign_report_send(struct channel *channel, const struct sign_report *report)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, report->purpose);
	pack_str(&body, report->secret);
	pack_str(&body, report->destination);
	pack_str(&body, report->digest);
	pack_str(&body, report->reason);
	return channel_send(channel, NETWORK_SIGN, &body, NULL);
}

bool sign_report_unpack(const struct message *message, struct sign_report *ret_report)
{
	struct reader in = message_reader(message);

	ret_report->purpose = reader_str(&in);
	ret_report->secret = reader_str(&in);
	ret_report->destination = reader_str(&in);
	ret_report->digest = reader_str(&in);
	ret_report->reason = reader_str(&in);
	return reader_finish(&in);
}
