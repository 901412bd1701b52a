#include "ctl/session/target.h"

#include <unistd.h>

#include "base/text.h"
#include "container/hide/hide.h"
#include "policy/claude_paths.h"

/* Counts the sessions that match, and takes the last. name and dir may be NULL. */
static size_t match(struct target *target, const char *name, const char *dir)
{
	size_t count = 0;

	for (size_t i = 0; i < target->list.len; i++) {
		const struct session_entry *session = &target->list.items[i];

		if ((name && !streq(session->name, name)) ||
		    (dir && !streq(session->workspace, dir)))
			continue;
		target->session = *session;
		count++;
	}
	return count;
}

/* The same for the workspace that is this directory, or the nearest above it. */
static size_t match_around(struct target *target, const char *name, const char *path)
{
	auto_free char *dir = xrealpath(path);
	size_t count = 0;

	for (char *slash; count == 0 && dir && (slash = strrchr(dir, '/')); *slash = '\0')
		count = match(target, name, dir);
	return count;
}

static size_t match_best(struct target *target, const char *name, const char *named_dir)
{
	if (named_dir) {
		auto_free char *dir = xrealpath(named_dir);

		return match(target, name, dir ?: named_dir);
	}

	const struct profile *profile = target->subject.profile;
	size_t count = match_around(target, name, profile ? profile->workspace : ".");

	return count > 0 || !name ? count : match(target, name, NULL);
}

static int choose(const struct session_flags *flags, struct target *target, struct error *err)
{
	/* An account has a default session, while every run of agent-sandbox has a name. */
	const char *name = flags->session ?: flags->user ? "" : NULL;
	size_t count = match_best(target, name, flags->dir);

	if (count > 1)
		return error_msg(err,
		                 "several sessions fit; choose one with %s, from sbshctl sessions",
		                 name ? "--dir" : "--session");
	if (count == 0 && !name)
		return error_msg(err, "name a session with --session%s; see sbshctl sessions",
		                 geteuid() == 0 ? ", or an account with --user" : "");
	if (count == 0)
		return error_msg(err, "%s no %s%s%s; see sbshctl sessions",
		                 flags->user ? "that account has" : "you have",
		                 *name ? "session '" : "default session", name, *name ? "'" : "");
	return 0;
}

/* The policy may have been tightened since the agent's last command. */
static void add_denied(struct target *target)
{
	const struct profile *profile = target->subject.profile;
	auto_hide_spec struct hide_spec rules = { .home = profile->home, .uid = profile->uid };

	strv_add(&rules.tops, target->session.workspace);
	strv_add_all(&rules.edit_patterns, &profile->hide);
	for (size_t i = 0; i < profile->edit_denies.len; i++)
		strv_push(&rules.edit_patterns, claude_edit_pattern(profile->edit_denies.items[i]));
	hide_resolve_edit_globs(&rules);
	strv_add_all(&target->denied, &rules.edit_globs);
	target->session.denied = &target->denied;
}

int target_find(const struct session_flags *flags, struct target *target, struct error *err)
{
	TRY(session_flags_list(flags, &target->list, err));
	if (flags->user)
		TRY(subject_load(&target->subject, flags->config, flags->user, err));
	TRY(choose(flags, target, err));
	if (flags->user)
		add_denied(target);
	return 0;
}

int target_check_workspace(const struct session_flags *flags, const struct target *target,
                           struct error *err)
{
	const struct profile *profile = target->subject.profile;
	const char *workspace = target->session.workspace;
	auto_free char *granted = profile ? xrealpath(profile->workspace) : NULL;

	if (!profile || flags->dir || (granted && streq(granted, workspace)))
		return 0;
	return error_msg(err,
	                 "this session is for %s, which is not %s's workspace in the policy; to "
	                 "apply it there, name that with --dir",
	                 workspace, flags->user);
}

void target_free(struct target *target)
{
	session_list_free(&target->list);
	subject_free(&target->subject);
	strv_free(&target->denied);
}
