#include "shell/invocation.h"

#include <unistd.h>

#include "base/text.h"
#include "prompt/prefix.h"
#include "shell/forced_command.h"
#include "shell/sshd_config.h"

static const char *sftp_server(void)
{
	static const char *const paths[] = { "/usr/lib/openssh/sftp-server",
		                             "/usr/libexec/openssh/sftp-server",
		                             "/usr/lib/ssh/sftp-server" };

	for (size_t i = 1; i < ARRAY_LEN(paths); i++)
		if (access(paths[i], F_OK) == 0)
			return paths[i];
	return paths[0];
}

static void set_line(struct invocation *invocation, const char *line)
{
	const char *sftp_options = text_after(line, "internal-sftp");

	invocation->action = ACTION_LINE;
	if (sftp_options && (!sftp_options[0] || sftp_options[0] == ' '))
		invocation->line = xasprintf("%s%s", sftp_server(), sftp_options);
	else
		invocation->line = xstrdup(line);
}

/* Leaves the line and the environment as sshd would have without our ForceCommand. */
static int set_line_from_sshd(struct invocation *invocation, struct error *err)
{
	auto_free char *forced = NULL;

	TRY(forced_command_find(&forced, err));

	const char *line = forced ?: getenv("SSH_ORIGINAL_COMMAND");

	if (line)
		set_line(invocation, line);
	if (!forced)
		unsetenv("SSH_ORIGINAL_COMMAND");
	return 0;
}

/* Options about start-up files mean nothing here, since none is ever read. */
static bool is_accepted(const char *option)
{
	return streq(option, "--login") || streq(option, "--noprofile") ||
	       streq(option, "--norc") || !option[1 + strspn(option + 1, "cfils")];
}

int invocation_parse(int argc, char **argv, struct invocation *ret_invocation, struct error *err)
{
	bool has_line = false;
	int next = 1;

	*ret_invocation = (struct invocation){ .action = ACTION_PROMPT };
	if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "--version"))) {
		ret_invocation->action = streq(argv[1], "--help") ? ACTION_HELP : ACTION_VERSION;
		return 0;
	}
	if (argc == 2 && prefix_fits(argv[1])) {
		*ret_invocation =
			(struct invocation){ .action = ACTION_PREFIX, .line = xstrdup(argv[1]) };
		return 0;
	}
	for (; next < argc && argv[next][0] == '-' && !streq(argv[next], "--"); next++) {
		/* Whatever an agent sends is its line, even if it looks like an option. */
		if (has_line && (next == argc - 1 || !is_accepted(argv[next])))
			break;
		if (!is_accepted(argv[next]))
			return error_msg(err, "no such option: %s; see sbsh --help", argv[next]);
		has_line |= argv[next][1] != '-' && strchr(argv[next], 'c');
	}
	next += next < argc - 1 && streq(argv[next], "--");
	if (has_line != (next < argc))
		return error_msg(err, "give the command as -c LINE; see sbsh --help");
	if (has_line && streq(argv[next], SSHD_OWN_COMMAND))
		return set_line_from_sshd(ret_invocation, err);
	if (has_line)
		set_line(ret_invocation, argv[next++]);
	for (; next < argc; next++)
		strv_add(&ret_invocation->args, argv[next]);
	return 0;
}

void invocation_free(struct invocation *invocation)
{
	free(take_ptr(&invocation->line));
	strv_free(&invocation->args);
}
