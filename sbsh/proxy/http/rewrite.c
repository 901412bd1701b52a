#include "proxy/http/rewrite.h"

#include <strings.h>

#include "base/secret/locked.h"
#include "base/text.h"
#include "proxy/git/route.h"
#include "proxy/http/steering.h"

static const char *const hop_by_hop[] = {
	"Connection",
	"Keep-Alive",
	"Proxy-Connection",
	"Upgrade",
	"Proxy-Authorization",
	"Proxy-Authenticate",
	"HTTP2-Settings",
	"Transfer-Encoding",
	"TE",
	NULL,
};

/* By these a response would hold a part of a secret, or hold it in a form that is not searched. */
static const char *const disguising[] = {
	"Range",
	"If-Range",
	"Request-Range",
	"X-Ms-Range",
	"Accept-Ranges",
	"A-IM",
	"Accept-Charset",
	"Grpc-Accept-Encoding",
	"Connect-Accept-Encoding",
	NULL,
};

static bool is_dropped(const char *name, bool guarded)
{
	return http_name_in(name, hop_by_hop) || (guarded && http_name_in(name, disguising));
}

/* A response that is searched cannot be compressed; any other must be readable for the log. */
static const char *accepted_coding(const struct http_message *request, const struct rewriting *how)
{
	if (!how->guarded && http_header_lists(request, "Accept-Encoding", "gzip"))
		return "gzip";
	return how->guarded || http_header(request, "Accept-Encoding") ? "identity" : NULL;
}

static bool is_login_of_gh(const struct http_message *request, const struct http_field *field)
{
	return strcasecmp(field->name, "Authorization") == 0 &&
	       text_after(http_header(request, "User-Agent") ?: "", "GitHub CLI ");
}

void rewrite_request(const struct http_message *request, const struct rewriting *how,
                     struct buf *out, struct strv *used)
{
	static const char *const compressing[] = { "Accept-Encoding", "Sec-WebSocket-Extensions",
		                                   NULL };
	struct http_fields fields = http_headers(request);
	const char *coding = accepted_coding(request, how);

	for (struct http_field field; http_next_field(&fields, &field);) {
		auto_wipe struct buf value = { 0 };

		if (is_dropped(field.name, how->guarded) || http_name_in(field.name, compressing))
			continue;
		if (how->vault)
			vault_fill_in(how->vault, &how->route->to, &field, &value, used);
		if (how->vault && is_login_of_gh(request, &field))
			vault_correct_gh_login(how->vault, &how->route->to, &value, used);
		http_fields_add(out, field.name, how->vault ? buf_str(&value) : field.value);
	}
	if (how->vault && git_route_lacks_login(request, how->route)) {
		auto_wipe struct buf login = { 0 };

		vault_add_git_login(how->vault, &how->route->to, &login, used);
		http_fields_add(out, "Authorization", buf_str(&login));
	}
	if (coding)
		http_fields_add(out, "Accept-Encoding", coding);
}

void rewrite_response(const struct http_message *response, const struct route *route, bool guarded,
                      struct buf *out)
{
	struct http_fields fields = http_headers(response);

	for (struct http_field field; http_next_field(&fields, &field);) {
		auto_wipe struct buf links = { 0 };

		if (strcasecmp(field.name, "Link") == 0)
			git_route_add_links(route, field.value, &links);
		if (!is_dropped(field.name, guarded) && strcasecmp(field.name, "Alt-Svc") != 0)
			http_fields_add(out, field.name, links.data ?: field.value);
	}
}

void rewrite_trailers(const struct http_message *message, struct buf *out)
{
	static const char *const of_the_head[] = { "Host", "Content-Length", NULL };
	struct http_fields fields = http_trailers(message);

	for (struct http_field field; http_next_field(&fields, &field);)
		if (!http_name_in(field.name, hop_by_hop) &&
		    !http_name_in(field.name, of_the_head) && !steering_is_header(field.name))
			http_fields_add(out, field.name, field.value);
}
