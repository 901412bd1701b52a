#include "run/withhold.h"

#include "audit/log.h"
#include "base/contract.h"
#include "base/text.h"
#include "container/image.h"

/* logrotate adds .1 or -DATE. */
static void withhold_log(const char *spelled, struct strv *globs)
{
	auto_free char *dir = xstrndup(spelled, (size_t)(path_name(spelled) - spelled));
	auto_free char *real_dir = xrealpath(dir);

	if (!real_dir)
		return;

	auto_free char *path =
		xasprintf("%s/%s", streq(real_dir, "/") ? "" : real_dir, path_name(spelled));
	auto_free char *state = audit_state_dir(path);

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

static void withhold_list(const struct engine *engine, const struct profile *profile,
                          struct strv *globs)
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

int withhold_search(const struct engine *engine, const struct profile *profile,
                    struct hide_spec *hide, struct error *err)
{
	strv_add(&hide->tops, profile->workspace);
	for (size_t i = 0; i < profile->mounts.len; i++)
		strv_add(&hide->tops, profile->mounts.items[i]);
	for (size_t i = 0; i < profile->hide.len; i++)
		strv_add(&hide->patterns, profile->hide.items[i]);
	withhold_list(engine, profile, &hide->withheld);
	return hide_search(hide, err);
}
