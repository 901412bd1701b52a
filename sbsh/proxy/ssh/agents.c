#include "proxy/ssh/agents.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/encoding/ssh_wire.h"
#include "base/fd.h"
#include "base/secret/locked.h"
#include "proxy/ssh/known_hosts.h"
#include "proxy/ssh/protocol.h"
#include "proxy/ssh/starter.h"
#include "wire/network.h"
#include "wire/ssh.h"

#define START_PATIENCE_MS 30000

/* Adds a host's lines to the container's known_hosts, once. */
static void show_host(struct ssh_agents *agents, const char *all_known_hosts,
                      const struct net_rule *host)
{
	auto_free char *name = known_hosts_name(host);

	if (strv_contains(&agents->shown, name))
		return;
	strv_add(&agents->shown, name);

	size_t start = agents->known_hosts.len;

	/* ssh takes a certificate for the plain key in it, but ssh-agent does not. */
	if (known_hosts_select(all_known_hosts, host, name, &agents->known_hosts) &&
	    !strstr(agents->known_hosts.data + start, MARK_AUTHORITY))
		buf_printf(&agents->ssh_config, "Host %s\n\tHostKeyAlgorithms -*-cert-*\n",
		           host->host);
}

static void add_key(struct ssh_agents *agents, const char *all_known_hosts, struct reader *in,
                    struct ssh_starter_key *key)
{
	struct ssh_key_grant grant = ssh_key_grant_read(in);

	*key = (struct ssh_starter_key){ .name = grant.name, .text = grant.text };
	strv_add(&agents->names, grant.name);
	for (size_t i = 0; i < grant.hosts.len; i++) {
		const struct net_rule *host = &grant.hosts.items[i];

		show_host(agents, all_known_hosts, host);
		if (known_hosts_select(all_known_hosts, host, host->host, &key->known_hosts))
			strv_add(&key->hosts, host->host);
		else
			strv_push(&agents->unknown, known_hosts_name(host));
	}
	net_rules_free(&grant.hosts);
}

static int fork_starter(struct ssh_agents *agents, struct ssh_starter *starter,
                        struct buf *settings, struct error *err)
{
	pid_t parent = getpid();
	pid_t pid = channel_pair(&agents->starter, &starter->proxy) < 0 ? -1 : fork();

	if (pid == 0) {
		bool ready = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
		             fd_close_others(&starter->proxy.fd, 1) == 0;

		for (size_t i = 0; ready && i < starter->key_count; i++) {
			struct ssh_starter_key *key = &starter->keys[i];

			key->name = agents->names.items[i];
			ready = (key->text = locked_copy(key->text, strlen(key->text)));
		}
		buf_wipe(settings);
		if (ready)
			ssh_starter_serve(starter);
		_exit(STATUS_FAILED);
	}
	channel_close(&starter->proxy);
	return pid < 0 ? error_set(err, errno, "cannot start a process for the SSH keys") : 0;
}

int ssh_agents_prepare(struct ssh_agents *agents, const struct net_rules *rules, struct reader *in,
                       struct buf *settings, struct error *err)
{
	if (in->left == 0)
		return 0;

	const char *all_known_hosts = reader_str(in);
	struct ssh_starter starter = { .proxy = channel_of(-1), .key_count = reader_u32(in) };
	int result = 0;

	if (starter.key_count > ARRAY_LEN(starter.keys)) {
		in->bad = true;
		return 0;
	}
	for (size_t i = 0; i < starter.key_count; i++)
		add_key(agents, all_known_hosts, in, &starter.keys[i]);
	for (size_t i = 0; i < rules->len; i++) {
		const struct net_rule *rule = &rules->items[i];

		if (rule->tunnel && rule->effect == RULE_ALLOW && rule->host[0] != '*')
			show_host(agents, all_known_hosts, rule);
	}
	if (!in->bad && starter.key_count > 0)
		result = fork_starter(agents, &starter, settings, err);
	for (size_t i = 0; i < starter.key_count; i++) {
		strv_free(&starter.keys[i].hosts);
		buf_free(&starter.keys[i].known_hosts);
	}
	return result;
}

int ssh_agents_connect(struct ssh_agents *agents, struct ssh_agent_fds *ret_fds, struct error *err)
{
	struct message answer = { 0 };
	int result = channel_send(&agents->starter, NETWORK_SOCKETS, NULL, NULL);

	if (result == 0)
		result = channel_wait(&agents->starter, clock_deadline(START_PATIENCE_MS), &answer);
	if (result < 0) {
		/* A late answer must not be taken for the answer to the next request. */
		channel_close(&agents->starter);
		return error_set(err, -result, "cannot start ssh-agent");
	}
	if (answer.type != NETWORK_SOCKETS || answer.fd_count != 2)
		return error_msg(err, "%s",
		                 network_text_unpack(&answer) ?: "cannot reach ssh-agent");

	struct fd_list sockets = channel_take_fds(&agents->starter, &answer);

	*ret_fds = (struct ssh_agent_fds){ .login = sockets.fds[0], .git = sockets.fds[1] };
	if (agents->listing.len == 0)
		buf_add(&agents->listing, answer.body.data, answer.body.len);
	return 0;
}

const char *ssh_agents_secret(const struct ssh_agents *agents, struct bytes key)
{
	for (size_t i = 0; i < agents->names.len; i++)
		if (bytes_equal(ssh_listed_key(&agents->listing, i), key))
			return agents->names.items[i];
	return "";
}

void ssh_agents_free(struct ssh_agents *agents)
{
	channel_close(&agents->starter);
	strv_free(&agents->names);
	strv_free(&agents->shown);
	strv_free(&agents->unknown);
	buf_free(&agents->listing);
	buf_free(&agents->known_hosts);
	buf_free(&agents->ssh_config);
}
