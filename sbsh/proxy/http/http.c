#include "proxy/http/http.h"

#include <ctype.h>
#include <strings.h>

#include "base/secret/locked.h"
#include "base/text.h"

void http_reject(struct http_message *message, const char *fault)
{
	if (message->phase != HTTP_MALFORMED)
		message->fault = fault;
	message->phase = HTTP_MALFORMED;
}

static int on_reason(llhttp_t *parser, const char *data, size_t len)
{
	struct http_message *message = parser->data;

	buf_add_wiping(&message->subject, data, len);
	return 0;
}

static int on_field_text(llhttp_t *parser, const char *data, size_t len)
{
	struct http_message *message = parser->data;

	if (message->fields.len + len > message->trailers_at + HTTP_HEAD_BYTES_MAX) {
		http_reject(message, "its trailers are larger than 64 KiB");
		return -1;
	}
	for (size_t i = 0; i < len; i++) {
		if ((unsigned char)data[i] < ' ' && data[i] != '\t') {
			http_reject(message, "a field has a control character");
			return -1;
		}
	}
	buf_add_wiping(&message->fields, data, len);
	return 0;
}

static int on_name_end(llhttp_t *parser)
{
	struct http_message *message = parser->data;
	struct buf *fields = &message->fields;

	if (fields->len == 0 || fields->data[fields->len - 1] == '\0') {
		http_reject(message, "a field has no name");
		return -1;
	}
	buf_add_wiping(fields, "", 1);
	return 0;
}

static int on_value_end(llhttp_t *parser)
{
	struct buf *fields = &((struct http_message *)parser->data)->fields;

	while (fields->len > 0 &&
	       (fields->data[fields->len - 1] == ' ' || fields->data[fields->len - 1] == '\t'))
		buf_resize(fields, fields->len - 1);
	buf_add_wiping(fields, "", 1);
	return 0;
}

static bool may_have_body(const struct http_message *message)
{
	return message->parser.type == HTTP_RESPONSE ||
	       text_lists("POST PUT PATCH", message->method);
}

/* A server that leaves such a body unread would take it for the next request. */
static bool has_unexpected_body(const struct http_message *message)
{
	return !may_have_body(message) && (message->chunked || message->parser.content_length > 0);
}

static int on_head_end(llhttp_t *parser)
{
	struct http_message *message = parser->data;

	message->phase = HTTP_AT_BODY;
	message->trailers_at = message->fields.len;
	message->version = parser->http_minor ? HTTP_1_1 : HTTP_1_0;
	message->status = parser->status_code;
	message->chunked = parser->flags & F_CHUNKED;
	message->keep_alive = llhttp_should_keep_alive(parser) && !has_unexpected_body(message);
	message->upgrade = parser->upgrade && !has_unexpected_body(message);
	return HPE_PAUSED;
}

static int on_body_text(llhttp_t *parser, const char *data, size_t len)
{
	struct http_message *message = parser->data;

	if (len > 0)
		message->on_body(message->owner, data, len);
	return 0;
}

static int on_end(llhttp_t *parser)
{
	struct http_message *message = parser->data;

	message->phase = HTTP_WHOLE;
	return HPE_PAUSED;
}

void http_init(struct http_message *message, llhttp_type_t type)
{
	static const llhttp_settings_t settings = {
		.on_status = on_reason,
		.on_header_field = on_field_text,
		.on_header_field_complete = on_name_end,
		.on_header_value = on_field_text,
		.on_header_value_complete = on_value_end,
		.on_headers_complete = on_head_end,
		.on_body = on_body_text,
		.on_message_complete = on_end,
	};

	*message = (struct http_message){ .line = type == HTTP_REQUEST ? HTTP_IN_METHOD
		                                                       : HTTP_PAST_TARGET };
	llhttp_init(&message->parser, type, &settings);
	message->parser.data = message;
}

void http_free(struct http_message *message)
{
	buf_wipe(&message->subject);
	buf_wipe(&message->fields);
}

void http_reset(struct http_message *message)
{
	http_free(message);
	http_init(message, message->parser.type);
}

static size_t parse(struct http_message *message, const char *data, size_t len)
{
	llhttp_errno_t result = llhttp_execute(&message->parser, data, len);

	if (result == HPE_PAUSED)
		return (size_t)(llhttp_get_error_pos(&message->parser) - data);
	if (result != HPE_OK)
		http_reject(message, llhttp_get_error_reason(&message->parser) ?: "it is not HTTP");
	return len;
}

static bool is_token_char(char byte)
{
	return isalnum((unsigned char)byte) || (byte && strchr("!#$%&'*+-.^_`|~", byte));
}

static bool is_target_char(char byte)
{
	return (unsigned char)byte > ' ' && byte != 0x7f;
}

static void reject_line(struct http_message *message)
{
	buf_wipe(&message->subject);
	http_reject(message, "it is not HTTP");
}

static void take_method_byte(struct http_message *message, char byte)
{
	size_t len = strlen(message->method);

	if (is_token_char(byte) && len < HTTP_METHOD_BYTES_MAX)
		message->method[len] = byte;
	else if (byte == ' ' && len > 0)
		message->line = HTTP_IN_TARGET;
	else if (len > 0 || (byte != '\r' && byte != '\n'))
		reject_line(message);
}

/* llhttp knows only some methods, and no target beyond ASCII. So it is fed a stand-in for both. */
static size_t parse_method_and_target(struct http_message *message, const char *data, size_t len)
{
	static const char stand_in[] = "POST /";
	size_t at = 0;

	while (at < len && message->line == HTTP_IN_METHOD && message->phase == HTTP_IN_HEAD)
		take_method_byte(message, data[at++]);
	if (message->line != HTTP_IN_TARGET)
		return at;

	size_t start = at;

	while (at < len && is_target_char(data[at]))
		at++;
	buf_add_wiping(&message->subject, data + start, at - start);
	if (at == len)
		return at;
	message->line = HTTP_PAST_TARGET;
	if (data[at] == ' ' && message->subject.len > 0)
		(void)parse(message, stand_in, strlen(stand_in));
	else
		reject_line(message);
	return at;
}

/* Versions of llhttp differ in what they let pass, as the servers behind us do. */
static void check_line_ends(struct http_message *message, const char *data, size_t len)
{
	for (size_t i = 0; i < len; message->last_byte = data[i++]) {
		if ((message->last_byte == '\r') != (data[i] == '\n'))
			http_reject(message, "a line does not end in CR LF");
		if (message->last_byte == '\n' && (data[i] == ' ' || data[i] == '\t'))
			http_reject(message, "a header is folded over two lines");
	}
}

static void check_framing(struct http_message *message)
{
	size_t codings = http_header_count(message, "Transfer-Encoding");

	if (message->parser.http_major != 1)
		http_reject(message, "it is neither HTTP/1.0 nor HTTP/1.1");
	if (codings + http_header_count(message, "Content-Length") > 1)
		http_reject(message, "it gives its length in more than one way");
	if (codings && (strcasecmp(http_header(message, "Transfer-Encoding"), "chunked") != 0 ||
	                !message->chunked || message->parser.http_minor == 0))
		http_reject(message, "its Transfer-Encoding is not HTTP/1.1's chunked");
}

size_t http_feed(struct http_message *message, const char *data, size_t len)
{
	if (message->phase != HTTP_IN_HEAD)
		return message->phase == HTTP_IN_BODY ? parse(message, data, len) : 0;

	size_t room = HTTP_HEAD_BYTES_MAX - message->head_bytes;
	size_t offered = len < room ? len : room;
	size_t taken = parse_method_and_target(message, data, offered);

	if (taken < offered && message->phase == HTTP_IN_HEAD)
		taken += parse(message, data + taken, offered - taken);
	message->started |= message->method[0] || message->parser.type == HTTP_RESPONSE;
	message->head_bytes += taken;
	check_line_ends(message, data, taken);
	if (message->phase == HTTP_AT_BODY)
		check_framing(message);
	if (message->phase == HTTP_IN_HEAD && taken == room) {
		message->too_large = true;
		http_reject(message, "its head is larger than 64 KiB");
	}
	return taken;
}

void http_begin_body(struct http_message *message, bool none, http_body_fn *on_body, void *owner)
{
	message->on_body = on_body;
	message->owner = owner;
	if (message->version == HTTP_2) {
		message->has_body &= !none;
		message->chunked &= !none;
		message->phase = message->has_body ? HTTP_IN_BODY : HTTP_WHOLE;
		return;
	}
	if (none) {
		message->parser.flags |= F_SKIPBODY;
		message->keep_alive = llhttp_should_keep_alive(&message->parser);
		message->chunked = false;
		message->phase = HTTP_WHOLE;
		return;
	}
	message->phase = HTTP_IN_BODY;
	llhttp_resume(&message->parser);
	(void)parse(message, "", 0);
	message->has_body = message->phase != HTTP_WHOLE;
}

void http_cut(struct http_message *message, const char *fault)
{
	message->cut |= message->phase != HTTP_MALFORMED;
	http_reject(message, fault);
}

void http_feed_end(struct http_message *message)
{
	if (message->phase == HTTP_IN_BODY)
		(void)llhttp_finish(&message->parser);
	if (message->phase != HTTP_WHOLE)
		http_cut(message, "the connection closed before its end");
}

static bool consists_of(const char *text, bool (*is_valid)(char))
{
	while (*text && is_valid(*text))
		text++;
	return !*text;
}

static bool is_value_char(char byte)
{
	return is_target_char(byte) || byte == ' ' || byte == '\t';
}

void http_put_request_line(struct http_message *message, const char *method, const char *target)
{
	if (!method[0] || strlen(method) > HTTP_METHOD_BYTES_MAX ||
	    !consists_of(method, is_token_char) || !target[0] ||
	    !consists_of(target, is_target_char)) {
		http_reject(message, "it has no valid method and path");
		return;
	}
	memcpy(message->method, method, strlen(method) + 1);
	buf_add_wiping(&message->subject, target, strlen(target));
}

void http_put_field(struct http_message *message, const char *name, const char *value)
{
	if (!name[0] || !consists_of(name, is_token_char) || !consists_of(value, is_value_char)) {
		http_reject(message, "a field has a character that is not allowed");
		return;
	}
	http_fields_add(&message->fields, name, value + strspn(value, " \t"));
	buf_resize(&message->fields, message->fields.len - 1);
	on_value_end(&message->parser);
}

void http_put_head_end(struct http_message *message, bool has_body)
{
	message->version = HTTP_2;
	message->started = true;
	message->trailers_at = message->fields.len;
	message->has_body = has_body;
	message->chunked =
		!http_header(message, "Content-Length") && (has_body || may_have_body(message));
	message->keep_alive = !has_body || may_have_body(message);
	if (message->phase == HTTP_IN_HEAD)
		message->phase = HTTP_AT_BODY;
}

const char *http_method(const struct http_message *message)
{
	return message->subject.len ? message->method : "";
}

struct http_fields http_headers(const struct http_message *message)
{
	const char *text = buf_str(&message->fields);

	return (struct http_fields){ text, text + message->trailers_at };
}

struct http_fields http_trailers(const struct http_message *message)
{
	const char *text = buf_str(&message->fields);

	return (struct http_fields){ text + message->trailers_at, text + message->fields.len };
}

bool http_next_field(struct http_fields *fields, struct http_field *ret_field)
{
	if (fields->next >= fields->end)
		return false;

	const char *value = fields->next + strlen(fields->next) + 1;

	if (value >= fields->end)
		return false;
	*ret_field = (struct http_field){ fields->next, value };
	fields->next = value + strlen(value) + 1;
	return true;
}

static const char *next_value(struct http_fields *fields, const char *name)
{
	struct http_field field;

	while (http_next_field(fields, &field))
		if (strcasecmp(field.name, name) == 0)
			return field.value;
	return NULL;
}

size_t http_header_count(const struct http_message *message, const char *name)
{
	struct http_fields fields = http_headers(message);
	size_t count = 0;

	while (next_value(&fields, name))
		count++;
	return count;
}

const char *http_header(const struct http_message *message, const char *name)
{
	struct http_fields fields = http_headers(message);

	return next_value(&fields, name);
}

bool http_header_lists(const struct http_message *message, const char *name, const char *token)
{
	struct http_fields fields = http_headers(message);
	size_t len = strlen(token);

	for (const char *at; (at = next_value(&fields, name));) {
		for (; *at; at += strcspn(at, ",")) {
			at += strspn(at, ", \t");
			if (strncasecmp(at, token, len) == 0 && strchr(",; \t", at[len]))
				return true;
		}
	}
	return false;
}

bool http_name_in(const char *name, const char *const *names)
{
	for (; *names; names++)
		if (strcasecmp(name, *names) == 0)
			return true;
	return false;
}

void http_fields_add(struct buf *list, const char *name, const char *value)
{
	buf_add_wiping(list, name, strlen(name) + 1);
	buf_add_wiping(list, value, strlen(value) + 1);
}

struct http_fields http_fields_of(const struct buf *list)
{
	return (struct http_fields){ buf_str(list), buf_str(list) + list->len };
}
