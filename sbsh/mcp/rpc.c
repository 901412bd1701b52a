#include "mcp/rpc.h"

#include "base/text.h"

#define CHARACTER_BYTES_MAX 4
#define REPLACEMENT "\xef\xbf\xbd"

const char *rpc_text(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static size_t character_len(const char *data, size_t len)
{
	for (size_t size = 1; size <= len && size <= CHARACTER_BYTES_MAX; size++)
		if (text_is_utf8(data, size))
			return size;
	return 0;
}

json_t *rpc_string(const char *data, size_t len)
{
	auto_buf struct buf text = { 0 };

	for (size_t at = 0; at < len;) {
		size_t size = character_len(data + at, len - at);

		buf_add(&text, size ? data + at : REPLACEMENT, size ? size : strlen(REPLACEMENT));
		at += size ? size : 1;
	}
	return json_stringn(buf_str(&text), text.len);
}

static void add_answer(struct buf *out, json_t *id, const char *key, json_t *value)
{
	json_auto_t *answer = json_pack("{s:s,s:O?,s:o}", "jsonrpc", "2.0", "id", id, key, value);
	auto_free char *line = json_dumps(answer, JSON_COMPACT);

	if (!line)
		out_of_memory();
	buf_add_str(out, line);
	buf_add_char(out, '\n');
}

void rpc_result(struct buf *out, json_t *id, json_t *result)
{
	add_answer(out, id, "result", result);
}

void rpc_error(struct buf *out, json_t *id, enum rpc_code code, const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	add_answer(
		out, id, "error",
		json_pack("{s:i,s:o}", "code", code, "message", rpc_string(text.data, text.len)));
}

void rpc_error_with_data(struct buf *out, json_t *id, enum rpc_code code, const char *message,
                         json_t *data)
{
	add_answer(out, id, "error",
	           json_pack("{s:i,s:s,s:o}", "code", code, "message", message, "data", data));
}

static bool is_id(const json_t *id)
{
	return json_is_string(id) || json_is_number(id);
}

static const char *find_fault(const struct rpc_request *request)
{
	const char *version = rpc_text(json_object_get(request->whole, "jsonrpc"));

	if (json_is_array(request->whole))
		return "batches are not supported; send one message on each line";
	if (!version || !streq(version, "2.0"))
		return "a message is an object whose `jsonrpc` is \"2.0\"";
	if (!request->method)
		return "`method` must be a string";
	if (request->id && !is_id(request->id))
		return "`id` must be a string or a number";
	if (request->params && !json_is_object(request->params))
		return "`params` must be an object";
	return NULL;
}

bool rpc_parse(const char *line, size_t len, struct rpc_request *ret_request, struct buf *answer)
{
	const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
	json_error_t error;
	/* Jansson refuses half a surrogate pair, and an integer past 64 bits. */
	json_t *whole = json_loadb(line, len, flags, &error);
	json_t *params = json_object_get(whole, "params");

	*ret_request = (struct rpc_request){ whole, json_object_get(whole, "id"),
		                             rpc_text(json_object_get(whole, "method")),
		                             json_is_null(params) ? NULL : params };
	if (!whole) {
		rpc_error(answer, NULL, RPC_PARSE_ERROR, "bad JSON at byte %d: %s", error.position,
		          error.text);
		return false;
	}
	/* An answer is never answered, or two peers could go on for ever. */
	if (!ret_request->method &&
	    (json_object_get(whole, "result") || json_object_get(whole, "error")))
		return false;

	const char *fault = find_fault(ret_request);

	if (fault)
		rpc_error(answer, is_id(ret_request->id) ? ret_request->id : NULL,
		          RPC_INVALID_REQUEST, "%s", fault);
	return !fault;
}
