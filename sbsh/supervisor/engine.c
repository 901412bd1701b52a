#include "supervisor/engine.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/helper.h"
#include "base/text.h"

static char *absolute(const char *path)
{
	auto_free char *cwd = path[0] == '/' ? NULL : realpath(".", NULL);

	return cwd ? xasprintf("%s/%s", cwd, path) : xstrdup(path);
}

int engine_open(const char *log_path, struct engine *ret_engine, struct error *err)
{
	*ret_engine = (struct engine){ .log_path = absolute(log_path),
		                       .park_request_fd = -1,
		                       .root_fd = -1,
		                       .init_fd = helper_open("sbsh-init", err) };
	if (ret_engine->init_fd < 0)
		return ret_engine->init_fd;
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
	fd_close(&engine->park_request_fd);
	fd_close(&engine->root_fd);
}
