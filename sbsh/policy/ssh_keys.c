#include "policy/ssh_keys.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/secret/locked.h"
#include "base/text.h"

#define KNOWN_HOSTS_BYTES_MAX (1024UL * 1024)
#define OWN_KNOWN_HOSTS ".ssh/known_hosts"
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

static bool some_key_has_hosts(const struct network_profile *network)
{
	for (size_t i = 0; i < network->ssh_key_count; i++)
		if (network->ssh_keys[i].hosts.len > 0)
			return true;
	return false;
}

void ssh_keys_name_known_hosts(struct network_profile *network, const char *home)
{
	bool is_needed = some_key_has_hosts(network);

	for (size_t i = 0; i < network->rules.len; i++)
		is_needed |= network->rules.items[i].tunnel;
	if (!is_needed)
		return;
	strv_add(&network->known_hosts_files, "/etc/ssh/ssh_known_hosts");
	strv_push(&network->known_hosts_files, xasprintf("%s/" OWN_KNOWN_HOSTS, home));
}

/* Root follows none of the account's links, which could lead to what only root may read. */
static int open_known_hosts(const char *path, bool is_root)
{
	const int flags = O_RDONLY | O_NOCTTY | O_NONBLOCK;
	const char *name = strstr(path, "/" OWN_KNOWN_HOSTS);

	if (!is_root || !name)
		return dir_open(AT_FDCWD, path, flags, 0);

	auto_free char *home = xstrndup(path, (size_t)(name + 1 - path));
	auto_close int home_fd = dir_open(AT_FDCWD, home, O_PATH | O_DIRECTORY, 0);

	TRY(home_fd);
	return dir_open(home_fd, name + 1, flags, RESOLVE_NO_SYMLINKS);
}

static int read_known_hosts(const char *path, bool is_root, struct buf *out)
{
	auto_close int fd = open_known_hosts(path, is_root);
	auto_buf struct buf text = { 0 };
	struct stat st;

	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EACCES ? 0 : fd;
	if (fstat(fd, &st) < 0)
		return -errno;
	/* People link known_hosts to /dev/null. */
	if (S_ISREG(st.st_mode))
		TRY(fd_read_all(fd, KNOWN_HOSTS_BYTES_MAX, &text));
	buf_printf(out, "%s\n", buf_str(&text));
	return 0;
}

int ssh_keys_read_known_hosts(const struct network_profile *network, struct buf *out,
                              struct error *err)
{
	for (size_t i = 0; i < network->known_hosts_files.len; i++) {
		const char *path = network->known_hosts_files.items[i];
		int result = read_known_hosts(path, network->root_only, out);

		/* A tunnel need not be for SSH. */
		if (result < 0 && some_key_has_hosts(network))
			return error_set(err, -result, "cannot read %s%s", path,
			                 result == -EFBIG ? ", of which 1 MiB is the limit" : "");
	}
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
