#include "proxy/http/grpc.h"

#include <strings.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/secret/locked.h"
#include "base/text.h"

#define COMPRESSED 0x01
#define GZIP_MAGIC 0x1f
#define GZIP_WINDOW (16 + MAX_WBITS)
#define STEP_BYTES 16384U
#define MESSAGE_BYTES_MAX 1024
#define UNSEARCHABLE(why) "a compressed gRPC message cannot be searched for secrets: " why

static bool has_type(const struct http_message *message, const char *start, const char *followers)
{
	const char *type = http_header(message, "Content-Type") ?: "";

	return strncasecmp(type, start, strlen(start)) == 0 &&
	       strchr(followers, type[strlen(start)]);
}

bool grpc_is_call(const struct http_message *message)
{
	return has_type(message, "application/grpc", "+;");
}

bool grpc_has_messages(const struct http_message *message)
{
	return grpc_is_call(message) || has_type(message, "application/grpc-web", "+;") ||
	       has_type(message, "application/connect", "+");
}

static const char *code_of(unsigned status)
{
	if (status == HTTP_STATUS_FORBIDDEN || status == HTTP_STATUS_MISDIRECTED_REQUEST)
		return "7"; /* PERMISSION_DENIED */
	return status >= 500 ? "14" /* UNAVAILABLE */ : "13" /* INTERNAL */;
}

void grpc_add_failure(struct buf *fields, unsigned status, const char *line)
{
	auto_buf struct buf message = { 0 };

	for (; *line && message.len < MESSAGE_BYTES_MAX; line++) {
		unsigned char byte = (unsigned char)*line;

		if (byte < ' ' || byte > '~' || byte == '%')
			buf_printf(&message, "%%%02X", byte);
		else
			buf_add_char(&message, *line);
	}
	while (message.len > 0 && message.data[message.len - 1] == ' ')
		buf_resize(&message, message.len - 1);
	http_fields_add(fields, "grpc-status", code_of(status));
	http_fields_add(fields, "grpc-message", buf_str(&message));
}

static void *allocate(void *unused, unsigned count, unsigned size)
{
	(void)unused;
	return xcalloc(count, size);
}

static void deallocate(void *unused, void *memory)
{
	(void)unused;
	free_wiping(memory);
}

/* Whether all of in was one stream, whose result fits the limit. */
static bool run_zlib(z_stream *zlib, int (*step)(z_stream *, int), int flush, const struct buf *in,
                     struct buf *out)
{
	int result = Z_OK;

	zlib->next_in = (const Bytef *)buf_str(in);
	zlib->avail_in = (uInt)in->len;
	while (result == Z_OK && out->len <= GRPC_PACKED_BYTES_MAX) {
		zlib->next_out = (Bytef *)buf_reserve_wiping(out, STEP_BYTES);
		zlib->avail_out = STEP_BYTES;
		result = step(zlib, flush);
		buf_resize(out, out->len + STEP_BYTES - zlib->avail_out);
	}
	return result == Z_STREAM_END && zlib->avail_in == 0 && out->len <= GRPC_PACKED_BYTES_MAX;
}

static bool unpack(const struct buf *packed, int window, struct buf *plain)
{
	z_stream zlib = { .zalloc = allocate, .zfree = deallocate };
	bool done = inflateInit2(&zlib, window) == Z_OK &&
	            run_zlib(&zlib, inflate, Z_NO_FLUSH, packed, plain);

	inflateEnd(&zlib);
	return done;
}

static bool pack(const struct buf *plain, int window, struct buf *packed)
{
	z_stream zlib = { 0 };
	bool done = deflateInit2(&zlib, Z_BEST_SPEED, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY) ==
	                    Z_OK &&
	            run_zlib(&zlib, deflate, Z_FINISH, plain, packed);

	deflateEnd(&zlib);
	return done;
}

/* Every message is packed anew, so that nothing passes in gzip's own header, or in its size. */
static const char *pass_packed(struct grpc_body *body, const struct mask *mask, struct buf *out)
{
	int window = buf_str(&body->packed)[0] == GZIP_MAGIC ? GZIP_WINDOW : MAX_WBITS;
	auto_wipe struct buf plain = { 0 };
	auto_buf struct buf packed = { 0 };

	if (body->packed.len > 0) {
		if (!unpack(&body->packed, window, &plain))
			return UNSEARCHABLE(
				"it is neither gzip nor deflate, or larger than 16 MiB");
		mask_apply(mask, plain.data, plain.len);
		if (!pack(&plain, window, &packed))
			return UNSEARCHABLE("it is larger than 16 MiB");
	}
	buf_wipe(&body->packed);
	buf_add_wiping(out, body->prefix, 1);
	for (int shift = 24; shift >= 0; shift -= 8)
		buf_add_wiping(out, &(unsigned char){ (unsigned char)(packed.len >> shift) }, 1);
	buf_add_wiping(out, packed.data, packed.len);
	return NULL;
}

/* A message may wait for its reader afterwards, so a stream keeps the share of its largest. */
static const char *begin_message(struct grpc_body *body)
{
	for (size_t i = 1; i < GRPC_PREFIX_BYTES; i++)
		body->left = body->left << 8 | body->prefix[i];
	if (!(body->prefix[0] & COMPRESSED))
		return NULL;
	if (body->sized)
		return UNSEARCHABLE("the response has a Content-Length");

	size_t more = body->left - MIN(body->left, body->reserved);

	if (more > GRPC_PACKED_BYTES_MAX - *body->packed_bytes)
		return UNSEARCHABLE("those under way are larger than 16 MiB");
	*body->packed_bytes += more;
	body->reserved += more;
	return NULL;
}

const char *grpc_relay(struct grpc_body *body, const struct mask *mask, struct bytes in,
                       struct buf *out)
{
	const char *fault = NULL;

	for (size_t at = 0, len; at < in.len && !fault; at += len) {
		bool in_prefix = body->prefix_len < GRPC_PREFIX_BYTES;

		len = MIN(in.len - at,
		          in_prefix ? GRPC_PREFIX_BYTES - body->prefix_len : body->left);
		if (in_prefix) {
			memcpy(body->prefix + body->prefix_len, in.data + at, len);
			body->prefix_len += len;
		} else {
			body->left -= len;
		}

		bool is_packed = body->prefix[0] & COMPRESSED;

		if (!is_packed || !in_prefix)
			buf_add_wiping(is_packed ? &body->packed : out, in.data + at, len);
		if (body->prefix_len < GRPC_PREFIX_BYTES)
			break;
		fault = in_prefix ? begin_message(body) : NULL;
		if (fault || body->left > 0)
			continue;
		fault = is_packed ? pass_packed(body, mask, out) : NULL;
		body->prefix_len = 0;
	}
	return fault;
}

bool grpc_is_between_messages(const struct grpc_body *body)
{
	return body->prefix_len == 0;
}

void grpc_body_free(struct grpc_body *body)
{
	if (body->packed_bytes)
		*body->packed_bytes -= body->reserved;
	buf_wipe(&body->packed);
}
