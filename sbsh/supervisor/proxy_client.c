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

static int send_setup(struct proxy_client *proxy_client, const struct profile *profile,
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
	                                              buf_str(&proxy_client->roots) },
	                    &setup);
	net_rules_pack(&profile->network.rules, &setup);
	keyring_pack(keyring, &setup);
	/* If this fails the proxy has died, and whoever listens to it learns why. */
	(void)channel_send(&proxy_client->channel, NETWORK_SETUP, &setup, NULL);
	explicit_bzero(start, setup.len);
	return 0;
}

bool proxy_client_is_needed(const struct profile *profile)
{
	bool is_possible = !backend_traits[profile->backend].proxy_needs_root ||
	                   profile->network.root_only || geteuid() == 0;

	/* In these cases it only records and explains its refusals. */
	bool is_wanted =
		profile->options->mode == MODE_LEARN || gitkeys_lack_repository(&profile->network);

	return network_needs_proxy(&profile->network) || (is_wanted && is_possible);
}

int proxy_client_open(struct proxy_client *proxy_client, struct monitor_client *monitor,
                      const struct profile *profile, const struct keyring *keyring,
                      struct error *err)
{
	if (!proxy_client_is_needed(profile))
		return 0;

	int fd = monitor_client_fetch(monitor, MONITOR_START_PROXY, err);

	if (fd < 0)
		return fd;
	proxy_client->monitor = monitor;
	proxy_client->channel = channel_of(fd);
	return send_setup(proxy_client, profile, keyring, err);
}

void proxy_client_stop(struct proxy_client *proxy_client)
{
	if (proxy_client->monitor)
		monitor_client_stop(take_ptr(&proxy_client->monitor), STOP_PROXY);
}

void proxy_client_forget_proxy(struct proxy_client *proxy_client)
{
	proxy_client_stop(proxy_client);
	channel_close(&proxy_client->channel);
}

void proxy_client_free(struct proxy_client *proxy_client)
{
	proxy_client_forget_proxy(proxy_client);
	buf_free(&proxy_client->roots);
	strv_free(&proxy_client->unsaid);
	json_decref(take_ptr(&proxy_client->under_way));
}

void proxy_client_said(struct proxy_client *proxy_client, const char *notice)
{
	for (size_t i = 0; i < proxy_client->unsaid.len; i++)
		if (streq(proxy_client->unsaid.items[i], notice))
			proxy_client->unsaid.items[i][0] = '\0';
}

void proxy_client_add_unsaid(const struct proxy_client *proxy_client, struct buf *out)
{
	for (size_t i = 0; i < proxy_client->unsaid.len; i++) {
		auto_free char *line = said(proxy_client->unsaid.items[i]);

		if (proxy_client->unsaid.items[i][0])
			buf_add_str(out, line);
	}
}
