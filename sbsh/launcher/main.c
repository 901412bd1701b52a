/* agent-sandbox: sbsh and sbshd in one, with no installation and no root. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/logger_connect.h"
#include "base/contract.h"
#include "base/fd.h"
#include "launcher/backend.h"
#include "launcher/identity.h"
#include "launcher/options.h"
#include "launcher/patch.h"
#include "launcher/repository.h"
#include "launcher/session.h"
#include "local/local.h"
#include "mcp/mcp.h"
#include "prompt/prompt.h"

static int load_policy(const struct options *options, const char *workspace, struct engine *engine,
                       struct error *err)
{
	enum policy_trust trust =
		geteuid() == 0 && !options->config ? POLICY_ROOT_ONLY : POLICY_ANY_OWNER;
	int result = policy_load(options->config, trust, &engine->policy, err);

	if (result < 0) {
		error_advise(err, "nothing runs until the policy is mended (sbshctl check)");
		return result;
	}
	repository_offer(engine->policy, workspace);
	result = policy_override(engine->policy, "--dir", "workspace", workspace, err);
	return result < 0 ? result : options_apply(options, engine->policy, err);
}

static int run_line(const struct engine *engine, const struct account *account,
                    const struct options *options)
{
	struct client client = { local_connect, &(struct launch){ engine, account },
		                 "agent-sandbox", "", NULL };

	if (options->prefix.project)
		return prefix_run(&options->prefix, &client);
	if (options->mcp || (options->line && mcp_is_asked_by(options->line)))
		return mcp_serve(&client);
	if (!options->line)
		return prompt_run(&client, true);
	return client_call(&client, &(struct call){ .line = options->line, .fds = OWN_STREAMS });
}

static int run_with(const struct options *options, const char *workspace, struct engine *engine,
                    struct error *err)
{
	/*
	 * The logger starts while the policy loads, and stays. A command reports any failure. It
	 * must follow engine_open(), which uses a cgroup v2 only if no other process is in it.
	 */
	auto_close int logger_fd = logger_connect(
		engine->log_path, &(struct logger_binding){ .role = LOGGER_OWNER }, err);
	auto_run_session struct run_session session = { 0 };
	auto_account struct account account = { 0 };
	auto_close int patch_fd = -1;

	engine->root_enters_workspace = geteuid() == 0;
	TRY(load_policy(options, workspace, engine, err));
	TRY(identity_choose(workspace, &account, err));
	if (options_leave_backend(options))
		TRY(backend_follow_image(engine->policy, &account, err));
	if (options->agent)
		agent_check_key(options->agent, engine->policy, &account);
	TRY(run_session_choose(options, workspace, engine, &session, err));
	TRY(patch_prepare(options->patch, engine, &patch_fd, err));

	int status = run_line(engine, &account, options);

	if (options->agent)
		agent_explain_status(options->agent, status);
	return run_session_finish(&session, patch_fd, status);
}

static int run_in(const struct options *options, const char *workspace, const char *log_path,
                  struct error *err)
{
	struct engine engine;
	int result = engine_open(log_path, &engine, err);

	if (result == 0)
		result = run_with(options, workspace, &engine, err);
	engine_close(&engine);
	return result;
}

/* Claude Code starts its prefix wherever the model last went, which must not move the workspace. */
static char *find_workspace(const struct options *options)
{
	const char *base = options->dir[0] == '/' ? NULL : options->prefix.project;
	auto_free char *path =
		base ? xasprintf("%s/%s", base, options->dir) : xstrdup(options->dir);

	return realpath(path, NULL);
}

static int run(const struct options *options, struct error *err)
{
	if (options->print)
		return fputs(options->print, stdout) < 0 ? STATUS_FAILED : 0;

	auto_free char *workspace = find_workspace(options);

	if (!workspace)
		return error_set(err, errno, "cannot use %s as the workspace", options->dir);

	auto_free char *log_path = options->log ? xstrdup(options->log) : audit_default_path();

	if (!log_path)
		return error_msg(err,
		                 "there is no place for the audit log; set HOME, or give --log");
	return run_in(options, workspace, log_path, err);
}

int main(int argc, char **argv)
{
	struct options options;
	struct error err;

	if (fd_fill_standard() < 0)
		return STATUS_FAILED;
	signal(SIGXFSZ, SIG_IGN); /* Under ulimit -f, a write fails and says why. */

	int result = options_parse(argc, argv, &options, &err);

	if (result == 0 && options.mcp && options.patch)
		result = patch_shelter(&err);
	if (result == 0)
		result = run(&options, &err);
	if (result < 0)
		say("%s", err.text);
	options_free(&options);
	client_die_if_interrupted(result);
	return result < 0 ? STATUS_FAILED : result;
}
