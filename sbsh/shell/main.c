/* sbsh: the login shell. It hands each command and its three streams to sbshd. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "mcp/mcp.h"
#include "prompt/prefix.h"
#include "prompt/prompt.h"
#include "shell/invocation.h"
#include "shell/login_key.h"
#include "shell/sftp.h"
#include "wire/session_tag.h"

static const char usage[] = "usage: sbsh [-c LINE [NAME [ARGUMENT...]]]\n"
			    "Run LINE with bash in a fresh container, if the policy allows it.\n"
			    "Without -c, do so for each command of a prompt or of standard input.\n"
			    "`sbsh -c 'sbsh help'` says what this account may do.\n";

static int connect_to_daemon(const void *context, struct error *err)
{
	static const struct sockaddr_un address = { AF_UNIX, DAEMON_SOCKET };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	(void)context;
	if (fd >= 0)
		session_tag_bind(fd, getenv("SBSH_SESSION") ?: "");
	if (fd >= 0 && connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return take_fd(&fd);

	int result = error_set(err, errno, "cannot reach sbshd at " DAEMON_SOCKET);

	if (result == -EACCES)
		error_advise(err,
		             "an agent's account needs sbsh as its shell and the group " SBSH_GROUP
		             ", and then a new login; for your own, use agent-sandbox");
	else
		error_advise(err, "nothing runs until an administrator starts it "
		                  "(systemctl start sbshd)");
	return result;
}

/* The name of the program that started this one, such as su. */
static char *parent_name(void)
{
	auto_free char *path = xasprintf("/proc/%d/comm", getppid());
	struct buf name = { 0 };

	if (file_read(AT_FDCWD, path, 64, &name) < 0 || name.len == 0)
		buf_add_str(&name, "local\n");
	buf_resize(&name, name.len - 1);
	return buf_take(&name);
}

static int run_as_prefix(const char *argument, const struct client *client)
{
	auto_prefix struct prefix prefix = { 0 };
	struct error err;

	if (prefix_open(argument, &prefix, &err) == 0)
		return prefix_run(&prefix, client);
	say("%s", err.text);
	return STATUS_FAILED;
}

static int run(const struct invocation *invocation)
{
	const char *ssh = getenv("SSH_CONNECTION");
	auto_free char *parent = parent_name();
	bool by_ssh = ssh && !streq(parent, "su");
	auto_free char *remote = by_ssh ? xstrndup(ssh, strcspn(ssh, " ")) : xstrdup("");
	auto_free char *key = by_ssh ? login_key_find_name() : NULL;
	struct client client = { connect_to_daemon, NULL, by_ssh ? "ssh" : parent, remote, key };

	if (invocation->action == ACTION_PROMPT)
		return prompt_run(&client, false);
	if (invocation->action == ACTION_PREFIX)
		return run_as_prefix(invocation->line, &client);
	if (mcp_is_asked_by(invocation->line))
		return mcp_serve(&client);

	int status = client_call(&client, &(struct call){ .line = invocation->line,
	                                                  .args = invocation->args,
	                                                  .fds = OWN_STREAMS });

	sftp_explain(invocation->line, status);
	return status;
}

static int run_invocation(const struct invocation *invocation)
{
	switch (invocation->action) {
	case ACTION_HELP:
		return fputs(usage, stdout) < 0 ? STATUS_FAILED : 0;
	case ACTION_VERSION:
		return puts("sbsh " SBSH_VERSION) < 0 ? STATUS_FAILED : 0;
	default:
		return run(invocation);
	}
}

int main(int argc, char **argv)
{
	struct invocation invocation;
	struct error err;

	if (fd_fill_standard() < 0)
		return STATUS_FAILED;
	signal(SIGXFSZ, SIG_IGN); /* Under ulimit -f, a write fails and says why. */

	int result = invocation_parse(argc, argv, &invocation, &err);

	if (result == 0)
		result = run_invocation(&invocation);
	if (result < 0)
		say("%s", err.text);
	invocation_free(&invocation);
	if (!getenv("SSH_CONNECTION")) /* ssh would report death by a signal as status 255. */
		client_die_if_interrupted(result);
	return result < 0 ? STATUS_FAILED : result;
}
