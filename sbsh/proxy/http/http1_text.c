#include "proxy/http/http1_text.h"

#include <ctype.h>

#include "base/secret/locked.h"
#include "base/text.h"
#include "proxy/vault.h"

static void add(struct buf *out, const char *text)
{
	buf_add_wiping(out, text, strlen(text));
}

static void add_field(struct buf *out, const char *name, const char *value)
{
	add(out, name);
	add(out, ": ");
	add(out, value);
	add(out, "\r\n");
}

static void add_fields(struct buf *out, struct http_fields fields)
{
	for (struct http_field field; http_next_field(&fields, &field);)
		add_field(out, field.name, field.value);
}

static void add_framing(struct buf *out, const struct http_message *message)
{
	if (message->chunked && message->has_body)
		add_field(out, "Transfer-Encoding", "chunked");
	else if (message->chunked && (message->status == 0 || message->status >= 200))
		add_field(out, "Content-Length", "0");
}

/* HTTP/2 has no reasons, and clients show them to people. llhttp has them as NOT_FOUND. */
static void add_usual_reason(struct buf *out, unsigned status)
{
#define ROW(code, name, text) { code, #text },
	static const struct {
		unsigned status;
		const char *name;
	} reasons[] = { HTTP_STATUS_MAP(ROW) };
#undef ROW

	for (size_t i = 0; i < ARRAY_LEN(reasons); i++) {
		const char *name = reasons[i].name;

		for (const char *at = name; reasons[i].status == status && *at; at++) {
			bool is_capital = at == name || at[-1] == '_' || status == HTTP_STATUS_OK;
			char letter = (char)(*at == '_' ? ' ' : is_capital ? *at : tolower(*at));

			buf_add_wiping(out, &letter, 1);
		}
	}
}

static void add_proxy_login(struct buf *out, const char *login)
{
	if (!login || !login[0])
		return;
	add(out, "Proxy-Authorization: ");
	basic_credentials_add(out, login, strlen(login));
	add(out, "\r\n");
}

void http1_add_request(struct buf *out, const struct http_message *request,
                       const struct route *route, struct http_fields headers,
                       const char *proxy_login)
{
	auto_free char *url = proxy_login ? route_url(route, false) : NULL;
	bool is_old = request->version == HTTP_1_0;

	buf_printf(out, "%s %s HTTP/1.%d\r\n", http_method(request), url ?: route->target, !is_old);
	add_fields(out, headers);
	add_framing(out, request);
	add_proxy_login(out, proxy_login);
	/* Any other upgrade, such as to HTTP/2, would carry requests past the rules. */
	if (route->websocket)
		add(out, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
	else if (!request->keep_alive || is_old)
		add_field(out, "Connection", request->keep_alive ? "keep-alive" : "close");
	add(out, "\r\n");
}

void http1_add_response(struct buf *out, const struct http_message *response,
                        struct http_fields headers, const char *connection)
{
	buf_printf(out, "HTTP/1.1 %03u ", response->status);
	if (response->version == HTTP_2)
		add_usual_reason(out, response->status);
	add(out, buf_str(&response->subject));
	add(out, "\r\n");
	add_fields(out, headers);
	add_framing(out, response);
	if (response->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
		add_field(out, "Upgrade", "websocket");
	if (connection)
		add_field(out, "Connection", connection);
	add(out, "\r\n");
}

void http1_add_last_chunk(struct buf *out, struct http_fields trailers)
{
	add(out, "0\r\n");
	add_fields(out, trailers);
	add(out, "\r\n");
}

void http1_add_connect(struct buf *out, const struct authority *to, const char *proxy_login)
{
	auto_buf struct buf target = { 0 };

	route_add_authority(&target, to, 0);
	buf_printf(out, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.data, target.data);
	add_proxy_login(out, proxy_login);
	add(out, "\r\n");
}
