#include "shell/forced_command.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"
#include "shell/login_key.h"
#include "shell/sshd_config.h"

#define SSHD_CONFIG "/etc/ssh/sshd_config"
#define KEYS_BYTES_MAX (16UL * 1024 * 1024)

/* What the lines that may have admitted a key say. */
struct admissions {
	struct strv commands;
	bool any_unrestricted;
	bool any_conditional;
};

typedef bool line_test(const struct login_key *key, const char *line, char **ret_command);

static const char *variable(const char *name)
{
	return getenv(name) ?: "";
}

static char *expand_path(const char *pattern)
{
	auto_buf struct buf path = { 0 };

	for (const char *at = pattern; *at; at++) {
		if (at[0] != '%' || !at[1] || *++at == '%')
			buf_add_char(&path, *at);
		else if (*at == 'U')
			buf_printf(&path, "%u", getuid());
		else
			buf_add_str(&path, variable(*at == 'h' ? "HOME" : "USER"));
	}
	return *buf_str(&path) == '/' ? buf_take(&path)
	                              : xasprintf("%s/%s", variable("HOME"), buf_str(&path));
}

static int search_file(const char *path, line_test *admits, const struct login_key *key,
                       struct admissions *found, struct error *err)
{
	auto_buf struct buf text = { 0 };
	int result = file_read(AT_FDCWD, path, KEYS_BYTES_MAX, &text);

	if (result < 0 && result != -ENOENT)
		return error_set(err, -result, "cannot read %s", path);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		char *command;

		line += strspn(line, " \t");
		if (*line == '#' || !admits(key, line, &command))
			continue;
		found->any_conditional |= login_key_line_has_conditions(line);
		if (command)
			strv_push(&found->commands, command);
		else
			found->any_unrestricted = true;
	}
	return 0;
}

static int search_files(const struct strv *values, line_test *admits, const struct login_key *key,
                        struct admissions *found, struct error *err)
{
	auto_strv struct strv patterns = { 0 };
	auto_strv struct strv paths = { 0 };

	for (size_t i = 0; i < values->len; i++)
		sshd_config_split(values->items[i], &patterns);
	for (size_t i = 0; i < patterns.len; i++) {
		if (streq(patterns.items[i], "none"))
			continue;

		auto_free char *path = expand_path(patterns.items[i]);

		/* From OpenSSH 10.0 it is a pattern, and before that a name. */
		glob_add(path, 0, &paths);
		strv_add(&paths, path);
	}
	strv_sort_unique(&paths);
	for (size_t i = 0; i < paths.len; i++)
		TRY(search_file(paths.items[i], admits, key, found, err));
	return 0;
}

static bool is_unset(const struct strv *values)
{
	return values->len == 1 && streq(values->items[0], "none");
}

static int search_principals(const struct sshd_config *config, const struct login_key *key,
                             struct admissions *found, struct error *err)
{
	const struct strv *files = &config->values[SSHD_PRINCIPALS_FILE];
	struct admissions authorities = { 0 };
	int result = search_files(&config->values[SSHD_TRUSTED_CA_KEYS], login_key_has_authority,
	                          key, &authorities, err);

	/* sshd reads that file as root. One that is closed to the account may hold the authority.
	 */
	if (result != -EACCES && !authorities.any_unrestricted)
		return result;
	if (strv_contains(files, "none") && is_unset(&config->values[SSHD_PRINCIPALS_COMMAND]))
		found->any_unrestricted = true;
	return search_files(files, login_key_has_principal, key, found, err);
}

/* sshd asks its programs where no line of the files holds, and they may give another command. */
static bool may_come_from_program(const struct sshd_config *config, const struct login_key *key,
                                  const struct admissions *found)
{
	bool has_keys_command = !is_unset(&config->values[SSHD_KEYS_COMMAND]);

	if (key->is_certificate)
		return has_keys_command || !is_unset(&config->values[SSHD_PRINCIPALS_COMMAND]);
	return has_keys_command && found->any_conditional;
}

/* Adds the command that is forced on one key, if there is one. */
static int add_key_command(const struct sshd_config *config, const char *key_text,
                           struct admissions *found, struct error *err)
{
	auto_login_key struct login_key key = { 0 };

	if (!login_key_parse(key_text, &key))
		return error_msg(err, "its key is of an unknown kind");
	/* sshd has refused the certificate if a line names another command. */
	if (key.command.data) {
		strv_push(&found->commands, xstrndup(key.command.data, key.command.len));
		return 0;
	}

	size_t before = found->commands.len;

	found->any_unrestricted = found->any_conditional = false;
	TRY(search_files(&config->values[SSHD_KEYS_FILE], login_key_is_authorized, &key, found,
	                 err));
	if (key.is_certificate)
		TRY(search_principals(config, &key, found, err));
	if (found->any_unrestricted && found->commands.len > before)
		return error_msg(err, "its key is listed both with a command= and without one");
	if (!found->any_unrestricted && found->commands.len == before)
		return error_msg(err, "its key is in none of the account's files of keys");
	if (may_come_from_program(config, &key, found))
		return error_msg(err, "one of sshd's programs may have admitted its key");
	return 0;
}

/* sshd lists each method that succeeded. A command on any of the keys holds for the login. */
static int add_key_commands(const struct sshd_config *config, struct admissions *found,
                            struct error *err)
{
	auto_buf struct buf methods = { 0 };
	int result = file_read(AT_FDCWD, variable("SSH_USER_AUTH"), KEYS_BYTES_MAX, &methods);

	if (result < 0 || methods.len == 0)
		return error_msg(err, "sshd does not say how it was admitted (connect again)");
	for (char *rest = methods.data, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, "publickey"))
			TRY(add_key_command(config, line + strcspn(line, " ") + !!strchr(line, ' '),
			                    found, err));
	return 0;
}

static int find_commands(struct admissions *found, struct error *err)
{
	auto_sshd_config struct sshd_config config = { 0 };
	const struct strv *configured = &config.values[SSHD_FORCE_COMMAND];

	TRY(sshd_config_read(SSHD_CONFIG, variable("USER"), &config, err));
	if (configured->len > 1)
		return error_msg(err, "a Match block with a ForceCommand may or may not apply");
	if (is_unset(configured))
		TRY(add_key_commands(&config, found, err));
	else
		strv_add(&found->commands, configured->items[0]);
	strv_sort_unique(&found->commands);
	return found->commands.len > 1 ? error_msg(err, "its key is listed with several commands")
	                               : 0;
}

int forced_command_find(char **ret_command, struct error *err)
{
	struct admissions found = { 0 };
	struct error cause;
	int result = find_commands(&found, &cause);

	if (result == 0)
		*ret_command = found.commands.len > 0 ? xstrdup(found.commands.items[0]) : NULL;
	else
		error_format(err, 0,
		             "cannot tell whether this login is held to one command: %.800s; "
		             "see FORCED COMMANDS in sbsh(1)",
		             cause.text);
	strv_free(&found.commands);
	return result;
}
