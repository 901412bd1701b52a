#include "supervisor/withhold.h"

#include <fcntl.h>

#include "audit/files.h"
#include "audit/syslog.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/git_search.h"
#include "container/image/image.h"
#include "container/worktree.h"
#include "policy/claude_paths.h"
#include "supervisor/cache_logins.h"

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

/* The directory may not exist yet. */
static void withhold_sessions(const char *spelled, struct strv *globs)
{
	auto_free char *dir = xstrndup(spelled, (size_t)(path_name(spelled) - spelled));
	auto_free char *real_dir = xrealpath(dir);
	auto_free char *path = xrealpath(spelled);

	if (!path && real_dir)
		path = xasprintf("%s/%s", real_dir, path_name(spelled));
	hide_add(globs, path ? path : spelled, "");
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
	hide_add(globs, SYSLOG_COPY_DIR "/syslog", "*");
	withhold_secrets(&profile->network, globs);
	cache_logins_withhold(profile, globs);
	if (engine->sessions_dir)
		withhold_sessions(engine->sessions_dir, globs);
	if (engine->patch_path && !image_shows(engine->patch_path))
		hide_add(globs, engine->patch_path, "");
}

static void list_views(const struct profile *profile, struct hide_spec *hide)
{
	auto_free char *workspace = xrealpath(profile->workspace);
	auto_close int fd = workspace ? open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	char *repository = fd < 0 ? NULL : worktree_repository(workspace, fd, &profile->mounts);

	strv_add(&hide->tops, profile->workspace);
	for (size_t i = 0; i < profile->mounts.len; i++) {
		const char *path = profile->mounts.items[i];

		strv_add(strv_contains(&profile->toolchain_dirs, path) ? &hide->toolchains
		                                                       : &hide->tops,
		         path);
	}
	strv_add_all(&hide->toolchains, &profile->programs);
	if (repository)
		strv_push(&hide->toolchains, repository);
}

static void set_rules(const struct engine *engine, const struct profile *profile,
                      struct hide_spec *hide)
{
	*hide = (struct hide_spec){ .home = profile->home,
		                    .uid = profile->uid,
		                    .names_max = HIDE_NAMES_MAX };
	list_views(profile, hide);
	strv_add_all(&hide->patterns, &profile->hide);
	strv_add_all(&hide->shown, &profile->show);
	for (size_t i = 0; i < profile->edit_denies.len; i++)
		strv_push(&hide->edit_patterns, claude_edit_pattern(profile->edit_denies.items[i]));
	withhold_list(engine, profile, &hide->withheld);
}

int withhold_search(const struct engine *engine, const struct profile *profile, bool takes_stamps,
                    struct hide_spec *hide, struct error *err)
{
	set_rules(engine, profile, hide);
	hide->takes_stamps = takes_stamps;
	return hide_search(hide, err);
}

struct hide_cache_facts withhold_load(const struct engine *engine, const struct profile *profile,
                                      bool takes_stamps, const struct hide_cache *cache,
                                      struct hide_spec *hide)
{
	if (!tree_watch_is_quiet(cache->watch_fd))
		return (struct hide_cache_facts){ 0 };
	set_rules(engine, profile, hide);
	hide->takes_stamps = takes_stamps;

	struct hide_cache_facts facts = hide_cache_load(cache, hide);

	if (!facts.id) {
		hide_spec_free(hide);
		*hide = (struct hide_spec){ 0 };
	}
	return facts;
}

bool withhold_is_current(const struct engine *engine, const struct profile *profile,
                         const struct hide_spec *hide)
{
	auto_hide_spec struct hide_spec fresh;

	set_rules(engine, profile, &fresh);
	return hide_is_current(hide, &fresh);
}

static int list_git_credentials_in(const struct hide_spec *hide, const char *view,
                                   struct strv *paths, struct error *err)
{
	auto_close int fd = open(view, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_git_search struct git_search search = { .source = view, .fd = fd };
	auto_strv struct strv hidden = { 0 };
	auto_strv struct strv repositories = { 0 };

	if (fd < 0)
		return hide_is_dead_end(errno) ? 0 : error_set(err, errno, "cannot open %s", view);
	TRY(hide_find_with_repositories(hide, view, fd, &hidden, &repositories, err));
	TRY(git_search(&search, &repositories, err));
	for (size_t i = 0; i < search.stripped.len; i++)
		strv_push(paths, xasprintf("%s/%s", view, search.stripped.items[i]));
	return 0;
}

int withhold_list_git_credentials(const struct hide_spec *hide, struct strv *paths,
                                  struct error *err)
{
	for (size_t i = 0; i < hide->searched.len; i++)
		TRY(list_git_credentials_in(hide, hide->searched.items[i], paths, err));
	strv_sort_unique(paths);
	return 0;
}
