#include "container/network.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "container/image/host_fingerprint.h"
#include "container/routes.h"
#include "container/ssh_agent.h"
#include "container/trust.h"
#include "policy/ssh_keys.h"
#include "verdict/network/github.h"
#include "verdict/network/netmap.h"
#include "wire/network.h"

#define PROXY_PATIENCE_MS 30000
#define SEND_TRIES 5000

/* Takes over fd, which may be a negative errno. */
static int pass_out(struct channel *proxy_socket, int fd)
{
	auto_fd_list struct fd_list sockets = { { fd }, 1 };
	int result = fd < 0 ? fd : -ETOOMANYREFS;

	/* The kernel bounds how many descriptors one user has under way. */
	for (unsigned tries = 0; result == -ETOOMANYREFS && tries < SEND_TRIES; tries++) {
		(void)poll(NULL, 0, tries > 0);
		result = channel_send(proxy_socket, NETWORK_SOCKETS, NULL, &sockets);
	}
	return result;
}

static int offer_ssh_agent(struct channel *proxy_socket, const char *ssh_config, struct error *err)
{
	int fd = ssh_agent_lay_out(ssh_config, err);

	TRY(fd);

	int result = pass_out(proxy_socket, fd);

	return result < 0 ? error_set(err, -result, "cannot pass the SSH agent's socket out") : 0;
}

/* Most clones name GitHub by SSH, which the key `github` does not open. */
static int redirect_github_remotes(const struct net_rules *rules)
{
	static const char settings[] = "[url \"https://" GITHUB_HOST "/\"]\n"
				       "\tinsteadOf = git@" GITHUB_HOST ":\n"
				       "\tinsteadOf = ssh://git@" GITHUB_HOST "/\n";

	if (!net_rules_have_github(rules) || net_rule_for_connection(rules, GITHUB_HOST, PORT_SSH))
		return 0;
	return git_settings_add(settings);
}

static int make_files(const struct container_spec *spec, struct channel *proxy_socket,
                      struct error *err)
{
	struct trust_report stores;
	struct message message;
	int result = channel_wait(proxy_socket, clock_deadline(PROXY_PATIENCE_MS), &message);

	if (result == 0 && message.type == NETWORK_KNOWN_HOSTS) {
		TRY(ssh_known_hosts_lay_out(network_text_unpack(&message) ?: "", err));
		result = channel_wait(proxy_socket, clock_deadline(PROXY_PATIENCE_MS), &message);
	}
	if (result == 0 && message.type == NETWORK_SSH_AGENT) {
		TRY(offer_ssh_agent(proxy_socket, network_text_unpack(&message) ?: "", err));
		result = channel_wait(proxy_socket, clock_deadline(PROXY_PATIENCE_MS), &message);
	}
	if (result < 0 || !trust_report_unpack(&message, &stores))
		return error_set(err, result < 0 ? -result : EPROTO, "the proxy did not start");
	result = file_create(AT_FDCWD, "etc/resolv.conf", 0644,
	                     "nameserver " NET_DNS_TEXT "\nsearch .\n");
	if (result == 0)
		result = redirect_github_remotes(&spec->profile->network.rules);
	if (result < 0)
		return error_set(err, -result, "cannot make the container's network files");
	return trust_lay_out(&stores, spec->profile->image_root != NULL, err);
}

static int open_bound(int type, struct endpoint endpoint)
{
	const struct sockaddr_in address = { .sin_family = AF_INET,
		                             .sin_port = htons(endpoint.port),
		                             .sin_addr.s_addr = htonl(endpoint.address) };
	auto_close int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0))
		return -errno;
	return take_fd(&fd);
}

/*
 * Sees the start of each reset by which the kernel says that nothing listens on a port. Where jobs
 * last, a closed port of localhost is a server that has yet to start, and no refusal.
 */
static int open_watcher(const struct ruleset_options *options)
{
	bool spares_localhost = options->keeps_jobs && options->mode != MODE_LEARN;
	struct sock_filter is_refusal[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct ip, ip_src)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, INADDR_LOOPBACK, spares_localhost ? 5 : 0, 0),
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, sizeof(struct ip) + 13), /* The flags. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
		         sizeof(struct ip) + offsetof(struct tcphdr, seq)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, sizeof(struct ip) + sizeof(struct tcphdr)),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog program = { ARRAY_LEN(is_refusal), is_refusal };
	auto_close int fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC, IPPROTO_TCP);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0)
		return -errno;
	return take_fd(&fd);
}

/* Only on a port that the rules take already, so that no server of the agent's loses its port. */
static int listen_for_granted_names(struct channel *proxy_socket, const struct endpoints *endpoints,
                                    uint16_t port)
{
	const struct endpoint granted = { NET_GRANTED_ADDRESS, port };

	for (size_t i = 0; i < endpoints->len; i++)
		if (endpoints->items[i].port == port)
			return pass_out(proxy_socket, open_bound(SOCK_STREAM, granted));
	return 0;
}

static int pass_sockets_out(const struct container_spec *spec, struct channel *proxy_socket,
                            const struct endpoints *endpoints)
{
	const struct endpoint dns = { NET_DNS_ADDRESS, NET_DNS_PORT };

	TRY(routes_set_up(endpoints));
	TRY(pass_out(proxy_socket, open_bound(SOCK_DGRAM, dns)));
	for (size_t i = 0; i < endpoints->len; i++)
		TRY(pass_out(proxy_socket, open_bound(SOCK_STREAM, endpoints->items[i])));
	TRY(listen_for_granted_names(proxy_socket, endpoints, PORT_HTTPS));
	TRY(listen_for_granted_names(proxy_socket, endpoints, PORT_HTTP));
	/* Without it such connections fail all the same, only unexplained. */
	(void)pass_out(proxy_socket, open_watcher(spec->profile->options));
	return 0;
}

int network_lay_out(const struct container_spec *spec, struct error *err)
{
	auto_channel struct channel proxy_socket = channel_of(spec->proxy_fd);
	struct endpoints endpoints;

	if (proxy_socket.fd < 0)
		return 0;
	TRY(make_files(spec, &proxy_socket, err));
	TRY(net_map_endpoints(&spec->profile->network.rules, &endpoints, err));

	int result = pass_sockets_out(spec, &proxy_socket, &endpoints);

	free(endpoints.items);
	return result < 0 ? error_set(err, -result, "cannot open the sockets that `network` needs")
	                  : 0;
}

int network_fingerprint(const struct network_profile *network, struct buf *out)
{
	static const char *const files[] = { "/etc/hosts", "/etc/resolv.conf", SYSTEM_ROOTS };
	size_t count = net_rules_allow_any(&network->rules) ? ARRAY_LEN(files) : 0;
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++)
		result = fingerprint_file(files[i], out);
	for (size_t i = 0; i < network->ca_files.len && result == 0; i++)
		result = fingerprint_file(network->ca_files.items[i], out);
	for (size_t i = 0; i < network->secret_count && result == 0; i++)
		if (network->secrets[i].file)
			result = fingerprint_file(network->secrets[i].file, out);
	for (size_t i = 0; i < network->ssh_key_count && result == 0; i++)
		if (network->ssh_keys[i].file)
			result = fingerprint_file(network->ssh_keys[i].file, out);
	for (size_t i = 0; i < network->known_hosts_files.len && result == 0; i++)
		result = fingerprint_file(network->known_hosts_files.items[i], out);
	return result;
}
