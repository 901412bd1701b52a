/* Any bytes as a stream that is masked. Its pieces come out as the whole would, and as long. */
#include <string.h>

#include "audit/token_mask.h"
#include "base/secret/mask.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct mask mask;
	struct bytes rest = { (const char *)data, size };
	struct mask_stream secrets = { 0 };
	struct token_stream tokens = { 0 };
	auto_buf struct buf whole = { 0 };
	auto_buf struct buf out = { 0 };

	require(mask.count > 0 || mask_add(&mask, "a-secret", "XXXXXXXX") == 0);
	buf_add(&whole, data, size);
	mask_apply(&mask, whole.data, size);
	token_mask(whole.data, size, TEXT_ENDS);
	while (rest.len > 0) {
		struct bytes piece = fuzz_take_piece(&rest);

		piece = mask_stream_feed(&secrets, &mask, piece.data, piece.len, rest.len == 0);
		piece = token_stream_feed(&tokens, piece, rest.len ? TEXT_GOES_ON : TEXT_ENDS);
		buf_add(&out, piece.data, piece.len);
	}
	require(buf_equal(&out, &whole));
	require(!memmem(whole.data, size, "a-secret", strlen("a-secret")));
	mask_stream_free(&secrets);
	token_stream_free(&tokens);
	return 0;
}
