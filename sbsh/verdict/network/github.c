#include "verdict/network/github.h"

#include <fnmatch.h>

#include "base/text.h"
#include "verdict/network/urlpath.h"

#define NAME_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_."

/* Not the routes for its settings, hooks, keys, variables and logs, which can hold credentials. */
static const char *const readable[] = {
	"/issues", "/pulls",    "/labels", "/milestones", "/commits",  "/compare",    "/contents",
	"/readme", "/branches", "/tags",   "/releases",   "/statuses", "/check-runs", "/git",
};

/* A push is then held to the `git_push` key, as on every host. */
static const char *const posted_by_git[] = {
	"/git-upload-pack",
	"/git-receive-pack",
	"/info/lfs/objects/batch",
	"/info/lfs/locks/verify",
};

/* 0 for dots alone, which would lead to another directory. */
static size_t name_len(const char *text, const char *chars)
{
	size_t len = strspn(text, chars);

	return len > strspn(text, ".") ? len : 0;
}

static size_t without_suffix(const char *name, size_t len)
{
	const size_t suffix = strlen(".git");

	return len > suffix && text_after(name + len - suffix, ".git") ? len - suffix : len;
}

char *github_repository_parse(const char *text)
{
	const char *path = text_after(text, "https://" GITHUB_HOST "/")
	                           ?: text_after(text, "git@" GITHUB_HOST ":")
	                           ?: text_after(text, GITHUB_HOST "/") ?: text;
	size_t owner = name_len(path, NAME_CHARS);
	size_t name = owner && path[owner] == '/' ? name_len(path + owner + 1, NAME_CHARS "*") : 0;
	const char *rest = name ? path + owner + 1 + name : NULL;

	/* An owner has no dot, so this would be another host. */
	if (!rest || (*rest && !streq(rest, "/")) || memchr(path, '.', owner))
		return NULL;
	return xstrndup(path, owner + 1 + without_suffix(path + owner + 1, name));
}

size_t github_repository_len(const char *target)
{
	size_t len = 0;

	for (int part = 0; part < 2; part++) {
		size_t name = target[len] == '/' ? name_len(target + len + 1, NAME_CHARS) : 0;

		if (name == 0)
			return 0;
		len += 1 + name;
	}
	return strchr("/?", target[len]) ? len : 0;
}

static bool is_readable(const char *rest)
{
	for (size_t i = 0; i < ARRAY_LEN(readable); i++) {
		const char *after = text_after(rest, readable[i]);

		if (after && strchr("/?", *after))
			return !url_path_may_climb(rest);
	}
	return !*rest || *rest == '?';
}

static bool is_of_git(const char *method, const char *rest)
{
	for (size_t i = 0; i < ARRAY_LEN(posted_by_git); i++)
		if (streq(rest, posted_by_git[i]))
			return streq(method, "POST");
	return streq(method, "GET") && text_after(rest, "/info/refs?");
}

bool github_allows(const char *repository, const char *host, const char *method, const char *target)
{
	bool is_api = streq(host, GITHUB_API_HOST);
	const char *path = is_api ? text_after(target, GITHUB_API_PREFIX) : target;
	size_t len = path ? github_repository_len(path) : 0;

	if (len == 0)
		return false;

	auto_free char *name = xstrndup(path + 1, (is_api ? len : without_suffix(path, len)) - 1);

	if (fnmatch(repository, name, FNM_CASEFOLD) != 0)
		return false;
	if (is_api)
		return (streq(method, "GET") || streq(method, "HEAD")) && is_readable(path + len);
	return is_of_git(method, path + len);
}
