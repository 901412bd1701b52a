#include "shell/login_key.h"

#include <fcntl.h>
#include <sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/encoding/base64.h"
#include "base/encoding/ssh_wire.h"
#include "base/fd.h"
#include "base/text.h"

#define BLANKS " \t\r"
#define SERIAL_AND_TYPE_BYTES 12
#define VALIDITY_BYTES 16
#define AUTH_FILE_PREFIX "sshauth."
#define AUTH_BYTES_MAX (1UL << 20)
#define ID_BYTES_MAX 1024

/* How many strings the public key takes within each kind of certificate. */
static const struct {
	const char *type;
	const char *plain_type;
	int strings;
} certificates[] = {
	{ "ssh-ed25519-cert-v01@openssh.com", "ssh-ed25519", 1 },
	{ "ssh-rsa-cert-v01@openssh.com", "ssh-rsa", 2 },
	{ "ssh-dss-cert-v01@openssh.com", "ssh-dss", 4 },
	{ "ecdsa-sha2-nistp256-cert-v01@openssh.com", "ecdsa-sha2-nistp256", 2 },
	{ "ecdsa-sha2-nistp384-cert-v01@openssh.com", "ecdsa-sha2-nistp384", 2 },
	{ "ecdsa-sha2-nistp521-cert-v01@openssh.com", "ecdsa-sha2-nistp521", 2 },
	{ "sk-ssh-ed25519-cert-v01@openssh.com", "sk-ssh-ed25519@openssh.com", 2 },
	{ "sk-ecdsa-sha2-nistp256-cert-v01@openssh.com", "sk-ecdsa-sha2-nistp256@openssh.com", 3 },
};

static const char *next_word(const char *text)
{
	bool quoted = false;

	for (; *text && (quoted || !strchr(BLANKS, *text)); text++) {
		if (text[0] == '\\' && text[1] == '"')
			text++;
		else if (*text == '"')
			quoted = !quoted;
	}
	return text + strspn(text, BLANKS);
}

static bool decode_word(const char *text, struct buf *blob)
{
	auto_free char *word = xstrndup(text, strcspn(text, BLANKS));

	buf_resize(blob, 0);
	return base64_decode(blob, word);
}

static bool read_critical_options(struct bytes options, struct login_key *key)
{
	struct reader in = reader_of(options.data, options.len);

	while (in.left > 0 && !in.bad) {
		struct bytes name = ssh_read_string(&in);
		struct bytes data = ssh_read_string(&in);
		struct reader value = reader_of(data.data, data.len);

		if (!bytes_are(name, "force-command"))
			continue;
		key->command = ssh_read_string(&value);
		if (!reader_finish(&value))
			return false;
	}
	return reader_finish(&in);
}

static bool read_certificate(struct reader *in, int key_strings, struct login_key *key)
{
	key->is_certificate = true;
	ssh_read_string(in); /* The nonce. */

	struct reader public_part = *in;

	while (key_strings-- > 0)
		ssh_read_string(in);
	key->public_part = reader_raw(&public_part, public_part.left - in->left);
	reader_raw(in, SERIAL_AND_TYPE_BYTES);
	key->id = ssh_read_string(in);
	key->principals = ssh_read_string(in);
	reader_raw(in, VALIDITY_BYTES);

	struct bytes options = ssh_read_string(in);

	ssh_read_string(in); /* The extensions. */
	ssh_read_string(in); /* Reserved. */
	key->authority = ssh_read_string(in);
	ssh_read_string(in); /* The signature, which sshd has checked. */
	return reader_finish(in) && read_critical_options(options, key);
}

bool login_key_parse(const char *text, struct login_key *key)
{
	if (!decode_word(next_word(text), &key->blob))
		return false;

	struct reader in = reader_of(key->blob.data, key->blob.len);
	struct bytes type = ssh_read_string(&in);

	for (size_t i = 0; i < ARRAY_LEN(certificates); i++) {
		if (!bytes_are(type, certificates[i].type))
			continue;
		key->plain_type = certificates[i].plain_type;
		return read_certificate(&in, certificates[i].strings, key);
	}
	return !in.bad && !memmem(type.data, type.len, "-cert", strlen("-cert"));
}

void login_key_free(struct login_key *key)
{
	buf_free(&key->blob);
}

/* As ssh-keygen -l prints it. */
static char *fingerprint(const struct buf *blob)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	auto_buf struct buf text = { 0 };
	SHA2_CTX context;

	SHA256Init(&context);
	SHA256Update(&context, (const uint8_t *)blob->data, blob->len);
	SHA256Final(digest, &context);
	base64_encode(&text, digest, sizeof(digest));
	return xasprintf("SHA256:%.*s", (int)strcspn(text.data, "="), text.data);
}

char *login_key_name(const struct login_key *key)
{
	auto_buf struct buf plain = { 0 };

	if (!key->is_certificate)
		return fingerprint(&key->blob);
	if (key->id.len > 0)
		return xstrndup(key->id.data,
		                key->id.len < ID_BYTES_MAX ? key->id.len : ID_BYTES_MAX);
	ssh_add_string(&plain, key->plain_type, strlen(key->plain_type));
	buf_add(&plain, key->public_part.data, key->public_part.len);
	return fingerprint(&plain);
}

/*
 * sshd sets the variable after those of the client, and makes the file as the account, in a /tmp
 * that no container has. Under other settings a client could name a file whose text it chooses,
 * such as /proc/self/environ, so only a file like sshd's counts.
 */
static bool read_auth_file(struct buf *text)
{
	const char *path = getenv("SSH_USER_AUTH") ?: "";
	const char *rest = text_after(path, "/tmp/" AUTH_FILE_PREFIX);
	struct stat st;

	return rest && !strchr(rest, '/') && lstat(path, &st) == 0 && S_ISREG(st.st_mode) &&
	       st.st_uid == getuid() && file_read(AT_FDCWD, path, AUTH_BYTES_MAX, text) == 0;
}

char *login_key_find_name(void)
{
	auto_buf struct buf methods = { 0 };

	if (!read_auth_file(&methods))
		return xstrdup("");
	for (char *rest = methods.data, *line; (line = strsep(&rest, "\n"));) {
		auto_login_key struct login_key key = { 0 };

		if (text_after(line, "publickey") && login_key_parse(next_word(line), &key))
			return login_key_name(&key);
	}
	return xstrdup("");
}

/* The value of one of the options that start a line: "" for a flag, NULL if it is absent. */
static char *find_option(const char *options, const char *name)
{
	while (*options && !strchr(BLANKS, *options)) {
		size_t len = strcspn(options, BLANKS ",=");
		bool is_wanted = len == strlen(name) && strncasecmp(options, name, len) == 0;
		auto_buf struct buf value = { 0 };

		options += len;
		if (text_after(options, "=\"")) {
			for (options += 2; *options && *options != '"'; options++) {
				options += options[0] == '\\' && options[1] == '"';
				buf_add_char(&value, *options);
			}
		}
		if (is_wanted)
			return buf_take(&value);
		options += strcspn(options, BLANKS ",");
		options += *options == ',';
	}
	return NULL;
}

bool login_key_line_has_conditions(const char *line)
{
	auto_free char *from = find_option(line, "from");
	auto_free char *expiry = find_option(line, "expiry-time");

	return from || expiry;
}

/* Whether text goes on with "TYPE BASE64" for the key, or for a certificate's authority. */
static bool names_key(const struct login_key *key, const char *text)
{
	auto_buf struct buf blob = { 0 };

	return decode_word(next_word(text), &blob) &&
	       bytes_equal(buf_bytes(&blob),
	                   key->is_certificate ? key->authority : buf_bytes(&key->blob));
}

bool login_key_is_authorized(const struct login_key *key, const char *line, char **ret_command)
{
	*ret_command = NULL;
	if (names_key(key, line))
		return !key->is_certificate;

	auto_free char *authority = find_option(line, "cert-authority");

	if (!names_key(key, next_word(line)) || key->is_certificate != (authority != NULL))
		return false;
	*ret_command = find_option(line, "command");
	return true;
}

bool login_key_has_authority(const struct login_key *key, const char *line, char **ret_command)
{
	*ret_command = NULL;
	return names_key(key, line);
}

bool login_key_has_principal(const struct login_key *key, const char *line, char **ret_command)
{
	struct reader in = reader_of(key->principals.data, key->principals.len);
	/* In this file a comment may follow. */
	auto_free char *text = xstrndup(line, strcspn(line, "#"));
	const char *name = text;

	while (*next_word(name))
		name = next_word(name);
	while (in.left > 0 && !in.bad) {
		if (!bytes_equal(ssh_read_string(&in),
		                 (struct bytes){ name, strcspn(name, BLANKS) }))
			continue;
		*ret_command = name == text ? NULL : find_option(text, "command");
		return true;
	}
	return false;
}
