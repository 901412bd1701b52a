#include "proxy/git/route.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "proxy/http/steering.h"
#include "verdict/network/github.h"
#include "verdict/network/urlpath.h"

#define RECEIVE_PACK "git-receive-pack"
#define RULES_SHOWN_MAX 8

#define refuse(err, ...) (error_format(err, 0, __VA_ARGS__), -HTTP_STATUS_FORBIDDEN)

/* Other ways to move a ref: the APIs of GitHub, Gitea, GitLab, Bitbucket and Azure, and WebDAV. */
static const char *const ref_routes[] = {
	"*/repos/*/*/git/refs",
	"*/repos/*/*/contents",
	"*/repos/*/*/branches",
	"*/repos/*/*/tags",
	"*/repos/*/*/releases",
	"*/repos/*/*/merges",
	"*/repos/*/*/merge-upstream",
	"*/repos/*/*/import",
	"*/repos/*/*/diffpatch",
	"*/repos/*/*/sync_fork",
	"*/repos/*/*/mirror-sync",
	"*/repos/*/*/autofix/commits",
	"*/repos/*/*/pulls/*/merge*",
	"*/repos/*/*/pulls/*/update*",
	"/repositories/*",
	"*/api/v3/repositories/*",
	"*/api/v4/projects/*/repository",
	"*/api/v4/projects/*/releases",
	"*/api/v4/projects/*/merge_requests/*/merge",
	"*/api/v4/projects/*/merge_requests/*/rebase",
	"*/api/v4/projects/*/merge_trains",
	"*/api/v4/suggestions",
	"/2.0/repositories/*/*/src",
	"/2.0/repositories/*/*/refs",
	"/2.0/repositories/*/*/pullrequests/*/merge",
	"*/rest/*/repos/*/branches",
	"*/rest/*/repos/*/tags",
	"*/rest/*/repos/*/browse",
	"*/rest/*/repos/*/pull-requests/*/merge",
	"*/rest/*/repos/*/pull-requests/*/rebase",
	"*/_apis/git/repositories/*/pushes",
	"*/_apis/git/repositories/*/refs",
	"*/refs/heads",
	"*/refs/tags",
	"*/packed-refs",
};

/* A policy with neither key has its APIs as `network` says, and only git's pushes shut. */
static bool guards_refs(const struct net_rules *rules)
{
	return rules->pushes.len > 0 || net_rules_have_github(rules);
}

/* Whether a header, or the query, could make a server see another method or path. */
static bool is_steered(const struct http_message *request, const struct route *route)
{
	struct http_fields fields = http_headers(request);
	const char *query = strchr(route->target, '?');

	for (struct http_field field; http_next_field(&fields, &field);)
		if (steering_changes_route(field.name))
			return true;
	return query && url_path_mentions(query + 1, "_method=");
}

/* On GitHub, the API has a host of its own. A steered request could be for any repository. */
static bool allows_every_ref(const struct net_rules *rules, const struct http_message *request,
                             const struct route *route)
{
	static const struct authority github = { GITHUB_HOST, PORT_HTTPS };
	bool is_api = streq(route->to.host, GITHUB_API_HOST);
	const char *path = is_api && !is_steered(request, route)
	                           ? text_after(route->target, GITHUB_API_PREFIX)
	                           : NULL;
	size_t len = path && !url_path_may_climb(path) ? github_repository_len(path) : 0;
	auto_free char *repository = len ? xstrndup(path + 1, len - 1) : NULL;

	return push_rules_allow_all(
		&rules->pushes, (struct push_target){ is_api ? &github : &route->to, repository });
}

static bool only_reads(const struct http_message *request, const struct route *route)
{
	return text_lists("GET HEAD", http_method(request)) && !is_steered(request, route);
}

static bool is_ref_route(const char *target)
{
	for (size_t i = 0; i < ARRAY_LEN(ref_routes); i++)
		if (url_path_is_denied(ref_routes[i], target))
			return true;
	return false;
}

/* Whether the request's path, or a path that a header substitutes, passes a test. */
static bool some_path_is(const struct http_message *request, const struct route *route,
                         bool (*test)(const char *target))
{
	struct http_fields fields = http_headers(request);

	for (struct http_field field; http_next_field(&fields, &field);)
		if (steering_changes_route(field.name) && test(field.value))
			return true;
	return test(route->target);
}

static bool is_github_graphql(const char *target)
{
	return url_path_mentions(target, "graphql") && url_path_is_denied("/graphql*", target);
}

static bool is_other_graphql(const char *target)
{
	return url_path_mentions(target, "graphql") && url_path_is_denied("/api/graphql*", target);
}

int git_route_check_graphql(const struct net_rules *rules, const struct http_message *request,
                            const struct route *route, struct error *err)
{
	bool is_github = streq(route->to.host, GITHUB_API_HOST);

	if (!(is_github ? guards_refs(rules)
	                : push_rules_cover_host(&rules->pushes, route->to.host)) ||
	    !some_path_is(request, route, is_github ? is_github_graphql : is_other_graphql) ||
	    allows_every_ref(rules, request, route))
		return 0;
	return refuse(err, "GraphQL is shut, since it cannot be held to a repository or a branch; "
	                   "use the REST API, as in `gh api repos/OWNER/NAME/issues` or `gh api "
	                   "repos/OWNER/NAME/pulls/1`");
}

static bool mentions_push(const char *target)
{
	return url_path_mentions(target, RECEIVE_PACK);
}

/* A server may run receive-pack for its content type, whatever the method and the path. */
static bool may_be_push(const struct http_message *request, const struct route *route)
{
	struct http_fields fields = http_headers(request);

	for (struct http_field field; http_next_field(&fields, &field);)
		if (strcasestr(field.value, "x-" RECEIVE_PACK "-request"))
			return true;
	return some_path_is(request, route, mentions_push) && !only_reads(request, route);
}

/* Of the escapes, only those for a space and for bytes beyond ASCII, as git sends them. */
static bool is_plain_path(const char *path)
{
	for (const char *at = path; (at = strchr(at, '%')); at++)
		if (!text_after(at, "%20") && !(isxdigit((unsigned char)at[1]) && at[1] >= '8' &&
		                                isxdigit((unsigned char)at[2])))
			return false;
	return !strpbrk(path, "?;\\") && !strstr(path, "//") && !strstr(path, "/./") &&
	       !url_path_may_climb(path);
}

/* The repository in front of this ending, or NULL if the target is not plainly that. */
static char *repository_before(const char *target, const char *ending)
{
	size_t len = strlen(target);

	if (len < strlen(ending) || !streq(target + len - strlen(ending), ending))
		return NULL;
	len -= strlen(ending);

	auto_free char *path = xasprintf("%.*s/", (int)len, target);

	if (!is_plain_path(path))
		return NULL;
	if (len > strlen(".git") && text_after(path + len - strlen(".git"), ".git"))
		len -= strlen(".git");
	return xstrndup(path + 1, len ? len - 1 : 0);
}

char *git_route_repository(const struct route *route)
{
	return repository_before(route->target, "/" RECEIVE_PACK);
}

/* CGI reads Content_Encoding as Content-Encoding. */
static bool has_other_coding(const struct http_message *request)
{
	struct http_fields fields = http_headers(request);
	size_t count = 0;

	for (struct http_field field; http_next_field(&fields, &field);)
		if (strncasecmp(field.name, "Content", strlen("Content")) == 0 &&
		    strcasestr(field.name, "Encoding") &&
		    (count++ > 0 || !text_lists("gzip x-gzip identity", field.value)))
			return true;
	return false;
}

static int refuse_repository(const struct push_rules *pushes, struct error *err)
{
	auto_buf struct buf list = { 0 };

	if (pushes->len == 0)
		return refuse(err, "a push needs the key `git_push` in the policy, such as "
		                   "git_push = agent/*");
	push_rules_list(pushes, RULES_SHOWN_MAX, &list);
	return refuse(err, "this repository is not in the policy's `git_push`, which has: %s",
	              list.data);
}

static int check_receive_pack(const struct push_rules *pushes, const struct http_message *request,
                              struct route *route, struct error *err)
{
	auto_free char *repository =
		is_steered(request, route) ? NULL : git_route_repository(route);
	const struct push_target target = { &route->to, repository };

	if (push_rules_allow_all(pushes, target))
		return 0;
	if (pushes->len > 0 && (!repository || !streq(http_method(request), "POST")))
		return refuse(err, "a push must be a plain POST to REPOSITORY/" RECEIVE_PACK);
	if (!push_rules_allow_some(pushes, target))
		return refuse_repository(pushes, err);
	if (has_other_coding(request))
		return refuse(err, "a push may be compressed with gzip alone");
	route->is_push = true;
	return 0;
}

int git_route_check_push(const struct net_rules *rules, const struct http_message *request,
                         struct route *route, struct error *err)
{
	auto_free char *asked =
		repository_before(route->target, "/info/refs?service=" RECEIVE_PACK);

	if (may_be_push(request, route))
		return check_receive_pack(&rules->pushes, request, route, err);
	/* Git shows its user a refusal of this first request, and has sent nothing yet. */
	if (asked &&
	    !push_rules_allow_some(&rules->pushes, (struct push_target){ &route->to, asked }))
		return refuse_repository(&rules->pushes, err);
	if (!only_reads(request, route) && guards_refs(rules) &&
	    some_path_is(request, route, is_ref_route) && !allows_every_ref(rules, request, route))
		return refuse(err,
		              "this could change a branch or a tag past the policy's `git_push`; "
		              "use git push");
	return 0;
}

bool git_route_lacks_login(const struct http_message *request, const struct route *route)
{
	static const char *const clients[] = { "git/", "git-lfs/", "JGit/", "go-git/" };
	const char *client = http_header(request, "User-Agent") ?: "";
	const char *name = path_name(route->target);
	bool is_git = text_after(name, "refs?service=git-") || streq(name, "git-upload-pack") ||
	              streq(name, RECEIVE_PACK);

	for (size_t i = 0; i < ARRAY_LEN(clients); i++)
		is_git |= text_after(client, clients[i]) != NULL;
	return is_git && !http_header(request, "Authorization");
}

void git_route_add_links(const struct route *route, const char *links, struct buf *out)
{
	static const char by_number[] = "<https://" GITHUB_API_HOST "/repositories/";
	const char *path =
		route->rule->repository ? text_after(route->target, GITHUB_API_PREFIX) : NULL;

	for (const char *link; path && (link = strstr(links, by_number));) {
		buf_printf(out, "%.*s<https://" GITHUB_API_HOST GITHUB_API_PREFIX "%.*s",
		           (int)(link - links), links, (int)github_repository_len(path), path);
		links = link + strlen(by_number);
		links += strspn(links, "0123456789");
	}
	buf_add_str(out, links);
}
