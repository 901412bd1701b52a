#include "supervisor/proxy_client.h"

#include <string.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/text.h"
#include "policy/gitkeys.h"
#include "wire/network.h"

/* More than any settings come to: see POLICY_BYTES_MAX and SECRETS_MAX. Untouched pages are free.
 */
#define SETUP_BYTES_MAX (7 * POLICY_BYTES_MAX)

static int send_setup(struct gateway *gateway, const struct profile *profile,
                      const struct keyring *keyring, struct error *err)
{
	const char *upstream = profile->network.upstream_proxy;
	auto_buf struct buf address = { 0 };
	auto_buf struct buf login = { 0 };
	auto_buf struct buf setup = { 0 };
	int result = upstream ? upstream_proxy_parse(upstream, &address, &login, err) : 0;

	if (result < 0)
		return result;

	/* A buffer that grew would leave copies of the secrets behind. */
	char *start = buf_reserve(&setup, SETUP_BYTES_MAX);

	proxy_settings_pack(&(struct proxy_settings){ proxy_limits_for(profile->capture),
	                                              buf_str(&address), buf_str(&login),
	                                              buf_str(&gateway->roots) },
	                    &setup);
	net_rules_pack(&profile->network.rules, &setup);
	keyring_pack(keyring, &setup);
	/* If this fails the proxy has died, and whoever listens to it learns why. */
	(void)channel_send(&gateway->channel, NETWORK_SETUP, &setup, NULL);
	explicit_bzero(start, setup.len);
	return 0;
}

bool gateway_is_needed(const struct profile *profile)
{
	/* Under Docker, a proxy takes root. */
	bool is_possible =
		profile->backend != BACKEND_DOCKER || profile->network.root_only || geteuid() == 0;

	/* In these cases it only records and explains its refusals. */
	bool is_wanted =
		profile->options->mode == MODE_LEARN || gitkeys_lack_repository(&profile->network);

	return network_needs_proxy(&profile->network) || (is_wanted && is_possible);
}

int gateway_open(struct gateway *gateway, struct link *link, const struct profile *profile,
                 const struct keyring *keyring, struct error *err)
{
	if (!gateway_is_needed(profile))
		return 0;

	int fd = link_fetch(link, WARDEN_START_PROXY, NULL, err);

	if (fd < 0)
		return fd;
	gateway->link = link;
	gateway->channel = channel_of(fd);
	return send_setup(gateway, profile, keyring, err);
}

void gateway_stop(struct gateway *gateway)
{
	if (gateway->link)
		link_tell(take_ptr(&gateway->link), WARDEN_STOP_PROXY);
}

void gateway_forget_proxy(struct gateway *gateway)
{
	gateway_stop(gateway);
	channel_close(&gateway->channel);
}

void gateway_free(struct gateway *gateway)
{
	gateway_forget_proxy(gateway);
	buf_free(&gateway->roots);
	strv_free(&gateway->unsaid);
	json_decref(take_ptr(&gateway->under_way));
}

void gateway_said(struct gateway *gateway, const char *notice)
{
	for (size_t i = 0; i < gateway->unsaid.len; i++)
		if (streq(gateway->unsaid.items[i], notice))
			gateway->unsaid.items[i][0] = '\0';
}

void gateway_add_unsaid(const struct gateway *gateway, struct buf *out)
{
	for (size_t i = 0; i < gateway->unsaid.len; i++) {
		auto_free char *line = said(gateway->unsaid.items[i]);

		if (gateway->unsaid.items[i][0])
			buf_add_str(out, line);
	}
}
