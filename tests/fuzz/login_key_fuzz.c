/*
 * A key as sshd reports it, and then lines that may admit it. What is found lies within the input,
 * and a command that is put before a line without options is the one that is found.
 */
#include "shell/login_key.h"

#include "base/text.h"
#include "fuzz.h"

static void check_line(const struct login_key *key, const char *line)
{
	auto_free char *command = NULL;
	auto_free char *for_principal = NULL;

	if (login_key_is_authorized(key, line, &command))
		require(!command || strlen(command) < strlen(line));
	if (key->is_certificate && login_key_has_principal(key, line, &for_principal))
		require(!for_principal || strlen(for_principal) < strlen(line));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = xstrndup((const char *)data, size);
	auto_login_key struct login_key key = { 0 };
	auto_free char *command = NULL;
	char *rest = text;
	const char *first = strsep(&rest, "\n");

	if (!login_key_parse(first, &key))
		return 0;
	free(login_key_name(&key));

	auto_free char *restricted = xasprintf("command=\"a \\\"b\\\"\" %s", first);

	require(key.command.len + key.authority.len + key.principals.len < key.blob.len);
	if (!key.is_certificate && text_after(first, "ssh-ed25519 "))
		require(login_key_is_authorized(&key, restricted, &command) && command &&
		        streq(command, "a \"b\""));
	for (const char *line; (line = strsep(&rest, "\n"));)
		check_line(&key, line);
	return 0;
}
