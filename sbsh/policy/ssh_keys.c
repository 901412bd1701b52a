#include "policy/ssh_keys.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/locked.h"
#include "base/text.h"

#define KNOWN_HOSTS_BYTES_MAX (1024UL * 1024)
#define OPENSSH_BEGINNING "-----BEGIN OPENSSH PRIVATE KEY-----"
/* In base64: that format's magic, and the cipher "none". */
#define OPENSSH_UNENCRYPTED "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"

static const char *objection(const char *text)
{
	if (!text_after(text, "-----BEGIN ") || !strstr(text, "PRIVATE KEY-----"))
		return "is no private key; name the file that ssh-keygen made, without .pub";
	if (text_after(text, OPENSSH_BEGINNING) ? !strstr(text, OPENSSH_UNENCRYPTED)
	                                        : strstr(text, "ENCRYPTED") != NULL)
		return "has a passphrase, which no one is there to type; make a key without one";
	return NULL;
}

int ssh_key_read(const struct network_profile *network, const struct secret *key, char **ret_text,
                 struct error *err)
{
	TRY(secret_read(network, key, ret_text, err));

	const char *reason = objection(*ret_text);

	if (!reason)
		return 0;
	locked_free(take_ptr(ret_text));
	return error_msg(err, "[secret %s] %s", key->name, reason);
}

static int read_known_hosts(const char *path, struct buf *out, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "cannot read %s", path);

	/* People link it to /dev/null. */
	int result = S_ISREG(st.st_mode) ? fd_read_all(fd, KNOWN_HOSTS_BYTES_MAX, &text) : 0;

	if (result < 0)
		return error_set(err, -result, "cannot read %s, of which 1 MiB is the limit", path);
	buf_printf(out, "%s\n", buf_str(&text));
	return 0;
}

int ssh_keys_read_known_hosts(const struct network_profile *network, struct buf *out,
                              struct error *err)
{
	for (size_t i = 0; i < network->known_hosts_files.len; i++)
		TRY(read_known_hosts(network->known_hosts_files.items[i], out, err));
	return 0;
}

void ssh_keys_describe(const struct network_profile *network, struct buf *out)
{
	for (size_t i = 0; i < network->ssh_key_count; i++) {
		const struct net_rules *hosts = &network->ssh_keys[i].hosts;

		buf_printf(out, "The SSH agent holds the key %s. It signs for `git commit -S`",
		           network->ssh_keys[i].name);
		for (size_t j = 0; j < hosts->len; j++)
			buf_printf(out, "%s%s", j ? ", " : ", and logs in to ",
			           hosts->items[j].text);
		buf_add_str(out, ".\n");
	}
}

static void review_key(const struct network_profile *network, const struct secret *key,
                       struct strv *warnings)
{
	char *text = NULL;
	struct error err;
	int result = key->file ? ssh_key_read(network, key, &text, &err) : 0;

	locked_free(text);
	if (result < 0 && result != -EACCES)
		strv_add(warnings, err.text);
	for (size_t i = 0; i < key->hosts.len; i++) {
		const struct net_rule *host = &key->hosts.items[i];
		uint16_t port = host->port ?: PORT_SSH;
		const struct net_rule *rule =
			net_rule_for_connection(&network->rules, host->host, port);

		if (!rule || !rule->tunnel)
			strv_push(
				warnings,
				xasprintf(
					"[secret %s] is for %s, which needs network = tunnel %s:%u",
					key->name, host->text, host->host, port));
	}
}

void ssh_keys_review(const struct network_profile *network, struct strv *warnings)
{
	for (size_t i = 0; i < network->ssh_key_count; i++)
		review_key(network, &network->ssh_keys[i], warnings);
}
