#include "proxy/http/http2_head.h"

#include <strings.h>

#include "base/secret/locked.h"
#include "base/text.h"

struct head {
	const char *method;
	const char *path;
	const char *authority;
	struct buf cookies;
};

static void read_field(struct http_message *message, const struct http_field *field,
                       struct head *head)
{
	if (streq(field->name, ":method")) {
		head->method = field->value;
	} else if (streq(field->name, ":path")) {
		head->path = field->value;
	} else if (streq(field->name, ":status")) {
		message->status = (unsigned)strtoul(field->value, NULL, 10);
	} else if (streq(field->name, ":authority")) {
		head->authority = field->value;
		http_put_field(message, "host", field->value);
	} else if (streq(field->name, "cookie")) {
		/* HTTP/2 may split what HTTP/1.1 must have in one header. */
		buf_add_wiping(&head->cookies, "; ", head->cookies.len ? 2 : 0);
		buf_add_wiping(&head->cookies, field->value, strlen(field->value));
	} else if (streq(field->name, "host") && head->authority &&
	           strcasecmp(field->value, head->authority) == 0) {
		/*
		 * A Host that differs from :authority is kept, and the request is refused for
		 * having two.
		 */
	} else if (!streq(field->name, ":scheme")) {
		http_put_field(message, field->name, field->value);
	}
}

struct http_fields http2_read_head(struct http_message *message, struct http_fields fields,
                                   bool has_body)
{
	struct head head = { .method = "" };

	for (struct http_field field; http_next_field(&fields, &field) && field.name[0];)
		read_field(message, &field, &head);
	if (head.cookies.len > 0)
		http_put_field(message, "cookie", head.cookies.data);
	buf_wipe(&head.cookies);
	/* CONNECT has no path. */
	if (message->parser.type == HTTP_REQUEST)
		http_put_request_line(message, head.method, head.path ?: head.authority ?: "");
	http_put_head_end(message, has_body);
	return fields;
}

void http2_read_trailers(struct http_message *message, struct http_fields fields)
{
	for (struct http_field field; http_next_field(&fields, &field);)
		http_put_field(message, field.name, field.value);
	if (message->phase == HTTP_IN_BODY)
		message->phase = HTTP_WHOLE;
}

static void add_all_but(struct buf *out, struct http_fields fields, const char *name)
{
	for (struct http_field field; http_next_field(&fields, &field);)
		if (strcasecmp(field.name, name) != 0)
			http_fields_add(out, field.name, field.value);
}

void http2_add_request(struct buf *out, const struct http_message *request,
                       const struct route *route, bool tls, struct http_fields headers)
{
	http_fields_add(out, ":method", http_method(request));
	http_fields_add(out, ":scheme", tls ? "https" : "http");
	http_fields_add(out, ":authority", http_header(request, "Host"));
	http_fields_add(out, ":path", route->target);
	add_all_but(out, headers, "Host");
	if (http_header_lists(request, "TE", "trailers"))
		http_fields_add(out, "te", "trailers");
}

void http2_add_response(struct buf *out, unsigned status, struct http_fields headers)
{
	auto_free char *text = xasprintf("%03u", status);

	http_fields_add(out, ":status", text);
	/* Clients of HTTP/1 overlook a length here, and those of HTTP/2 do not. */
	add_all_but(out, headers,
	            status < 200 || status == HTTP_STATUS_NO_CONTENT ? "Content-Length" : "");
}
