#include "proxy/rewrite.h"

#include <strings.h>

#include "base/locked.h"
#include "base/text.h"
#include "proxy/steering.h"

static const char *const hop_by_hop[] = {
	"Connection",          "Keep-Alive",         "Proxy-Connection", "Upgrade",
	"Proxy-Authorization", "Proxy-Authenticate", "HTTP2-Settings",   NULL,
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

static void add(struct buf *out, const char *text)
{
	buf_add_wiping(out, text, strlen(text));
}

void rewrite_add_proxy_login(struct buf *out, const char *login)
{
	if (!login[0])
		return;
	add(out, "Proxy-Authorization: ");
	basic_credentials_add(out, login, strlen(login));
	add(out, "\r\n");
}

static void add_request_line(const struct http_message *request, const struct rewriting *how,
                             struct buf *out)
{
	auto_free char *url = how->to_proxy ? route_url(how->route, false) : NULL;

	buf_printf(out, "%s %s HTTP/1.%u\r\n", http_method(request), url ?: how->route->target,
	           request->parser.http_minor);
}

/* A response that is searched cannot be compressed; any other must be readable for the log. */
static const char *accepted_coding(const struct http_message *request, const struct rewriting *how)
{
	if (!how->guarded && http_header_lists(request, "Accept-Encoding", "gzip"))
		return "gzip";
	return how->guarded || http_header(request, "Accept-Encoding") ? "identity" : NULL;
}

void rewrite_request(const struct http_message *request, const struct rewriting *how,
                     struct buf *out, struct strv *used)
{
	static const char *const compressing[] = { "Accept-Encoding", "TE",
		                                   "Sec-WebSocket-Extensions", NULL };
	struct http_fields fields = http_headers(request);
	const char *coding = accepted_coding(request, how);

	add_request_line(request, how, out);
	for (struct http_field field; http_next_field(&fields, &field);) {
		if (is_dropped(field.name, how->guarded) || http_name_in(field.name, compressing))
			continue;
		add(out, field.name);
		add(out, ": ");
		if (how->vault)
			vault_fill_in(how->vault, &how->route->to, &field, out, used);
		else
			add(out, field.value);
		add(out, "\r\n");
	}
	if (coding)
		http_add_field(out, "Accept-Encoding", coding);
	if (how->to_proxy)
		rewrite_add_proxy_login(out, how->proxy_login);
	/* Any other upgrade, such as to HTTP/2, would carry requests past the rules. */
	if (how->route->websocket)
		add(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (!request->keep_alive || request->parser.http_minor == 0)
		http_add_field(out, "Connection", request->keep_alive ? "keep-alive" : "close");
	add(out, "\r\n");
}

void rewrite_response(const struct http_message *response, bool guarded, const char *connection,
                      struct buf *out)
{
	struct http_fields fields = http_headers(response);

	buf_printf(out, "HTTP/1.1 %03u ", response->parser.status_code);
	add(out, buf_str(&response->subject));
	add(out, "\r\n");
	for (struct http_field field; http_next_field(&fields, &field);)
		if (!is_dropped(field.name, guarded) && strcasecmp(field.name, "Alt-Svc") != 0)
			http_add_field(out, field.name, field.value);
	if (response->parser.status_code == HTTP_STATUS_SWITCHING_PROTOCOLS)
		http_add_field(out, "Upgrade", "websocket");
	if (connection)
		http_add_field(out, "Connection", connection);
	add(out, "\r\n");
}

void rewrite_trailers(const struct http_message *message, struct buf *out)
{
	static const char *const of_the_head[] = { "Host", "Content-Length", "Transfer-Encoding",
		                                   NULL };
	struct http_fields fields = http_trailers(message);

	add(out, "0\r\n");
	for (struct http_field field; http_next_field(&fields, &field);)
		if (!http_name_in(field.name, hop_by_hop) &&
		    !http_name_in(field.name, of_the_head) && !steering_is_header(field.name))
			http_add_field(out, field.name, field.value);
	add(out, "\r\n");
}
