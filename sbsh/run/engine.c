#include "run/engine.h"

#include <unistd.h>

#include "audit/chain.h"
#include "audit/log.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/text.h"
#include "container/hide.h"
#include "container/image.h"

static char *absolute(const char *path)
{
	auto_free char *cwd = path[0] == '/' ? NULL : realpath(".", NULL);

	return cwd ? xasprintf("%s/%s", cwd, path) : xstrdup(path);
}

int engine_open(const char *log_path, struct engine *ret_engine, struct error *err)
{
	*ret_engine = (struct engine){ .log_path = absolute(log_path),
		                       .wish_fd = -1,
		                       .init_fd = helper_open("sbsh-init", err) };
	if (ret_engine->init_fd < 0)
		return ret_engine->init_fd;
	record_new_id(ret_engine->scope);
	ret_engine->owner = getpid();
	cgroup_home_find(&ret_engine->cgroups);
	return 0;
}

void engine_close(struct engine *engine)
{
	policy_free(take_ptr(&engine->policy));
	free(take_ptr(&engine->log_path));
	free(take_ptr(&engine->patch_path));
	cgroup_home_free(&engine->cgroups);
	fd_close(&engine->init_fd);
	fd_close(&engine->wish_fd);
}

/* logrotate adds .1 or -DATE. */
static void withhold_log(const char *spelled, struct strv *globs)
{
	auto_free char *dir = xstrndup(spelled, (size_t)(path_name(spelled) - spelled));
	auto_free char *real_dir = xrealpath(dir);

	if (!real_dir)
		return;

	auto_free char *path =
		xasprintf("%s/%s", streq(real_dir, "/") ? "" : real_dir, path_name(spelled));
	auto_free char *state = chain_state_dir(path);

	hide_add(globs, path, "");
	hide_add(globs, path, "[.-]*");
	hide_add(globs, state, "");
}

static void withhold_secrets(const struct network_profile *network, struct strv *globs)
{
	for (size_t i = 0; i < network->secret_files.len; i++) {
		auto_free char *path = xrealpath(network->secret_files.items[i]);

		if (path)
			hide_add(globs, path, "");
	}
}

void engine_withhold(const struct engine *engine, const struct profile *profile, struct strv *globs)
{
	auto_free char *own = audit_default_path();
	auto_strv struct strv logs = { 0 };

	strv_add(&logs, engine->log_path);
	strv_add(&logs, SYSTEM_LOG);
	if (own)
		strv_add(&logs, own);
	strv_sort_unique(&logs);
	for (size_t i = 0; i < logs.len; i++)
		withhold_log(logs.items[i], globs);
	withhold_secrets(&profile->network, globs);
	if (engine->patch_path && !image_shows(engine->patch_path))
		hide_add(globs, engine->patch_path, "");
}
