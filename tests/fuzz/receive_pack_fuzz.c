/*
 * The start of a push's body. It is read alike whole, in pieces and through gzip. If it passes,
 * each text before the flush that git could take for a command names one of the refs that were
 * found.
 */
#include "base/text.h"
#include "fuzz.h"
#include "proxy/git/receive_pack.h"

#define IDS_BYTES (40 + 1 + 40 + 1)
#define auto_receive_pack __attribute__((cleanup(receive_pack_free)))

static void require_same(const struct receive_pack *one, const struct receive_pack *other)
{
	require((one->phase == RECEIVE_PACK_WHOLE) == (other->phase == RECEIVE_PACK_WHOLE));
	require(one->has_options == other->has_options && one->refs.len == other->refs.len);
	for (size_t i = 0; i < one->refs.len; i++)
		require(streq(one->refs.items[i], other->refs.items[i]));
}

static void require_same_through_gzip(const struct receive_pack *plain, struct bytes body)
{
	auto_receive_pack struct receive_pack inflated = { 0 };
	z_stream gzip = { .next_in = (Bytef *)body.data, .avail_in = (uInt)body.len };

	require(deflateInit2(&gzip, 1, Z_DEFLATED, MAX_WBITS + 16, 1, Z_DEFAULT_STRATEGY) == Z_OK);
	gzip.avail_out = (uInt)deflateBound(&gzip, body.len);

	auto_free char *packed = xmalloc(gzip.avail_out);

	gzip.next_out = (Bytef *)packed;
	require(deflate(&gzip, Z_FINISH) == Z_STREAM_END);
	receive_pack_feed(&inflated, (struct bytes){ packed, gzip.total_out });
	deflateEnd(&gzip);
	require_same(plain, &inflated);
}

static bool starts_with_ids(const char *line)
{
	const char *digits = "0123456789abcdefABCDEF";

	return strspn(line, digits) == 40 && line[40] == ' ' && strspn(line + 41, digits) == 40 &&
	       line[81] == ' ';
}

static void require_no_other_command(const struct receive_pack *found)
{
	const char *text = found->text.data;

	for (size_t at = 0, len; at < found->parsed; at += len) {
		auto_free char *digits = xstrndup(text + at, 4);

		len = strtoul(digits, NULL, 16);

		auto_free char *packet = xstrndup(text + at + 4, len - 4);

		for (char *rest = packet, *line; (line = strsep(&rest, "\n"));)
			require(!starts_with_ids(line) ||
			        strv_contains(&found->refs, line + IDS_BYTES));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct bytes body = { (const char *)data, size };
	auto_receive_pack struct receive_pack whole = { 0 };
	auto_receive_pack struct receive_pack pieces = { 0 };
	auto_buf struct buf report = { 0 };

	receive_pack_feed(&whole, body);
	for (struct bytes rest = body; rest.len > 0;)
		receive_pack_feed(&pieces, fuzz_take_piece(&rest));
	require_same(&whole, &pieces);
	if (!whole.gzip && size < RECEIVE_PACK_BYTES_MAX / 2)
		require_same_through_gzip(&whole, body);
	if (whole.phase == RECEIVE_PACK_WHOLE) {
		require_no_other_command(&whole);
		receive_pack_reject(&whole, &whole.refs, &report);
	}
	return 0;
}
