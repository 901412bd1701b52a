/* Any bytes as a reftable. One that was stripped has grown by nothing, and a clean one is not
 * copied. */
#include "fuzz.h"
#include "git/reftable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_buf struct buf out = { 0 };

	if (git_strip_reftable((struct bytes){ (const char *)data, size }, &out))
		require(out.len > 0 && out.len <= size);
	else
		require(out.len == 0);
	return 0;
}
