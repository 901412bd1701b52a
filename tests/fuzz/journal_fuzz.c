/* Any bytes as a checkout's journal. One that is taken packs to the same bytes, and stays inside.
 */
#include "base/text.h"
#include "fuzz.h"
#include "work/apply/journal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader in = reader_of(data, size);
	auto_journal struct journal journal = { 0 };
	auto_buf struct buf again = { 0 };

	if (!journal_unpack(&in, &journal))
		return 0;
	journal_pack(&journal, &again);
	require(bytes_equal(buf_bytes(&again), (struct bytes){ (const char *)data, size }));
	for (size_t i = 0; i < journal.len; i++) {
		auto_free char *path = xasprintf("/%s/", journal.steps[i].path);

		require(!strstr(path, "/../") && !strstr(path, "//") &&
		        !strcasestr(path, "/.git/"));
		require(strstr(journal.steps[i].staged, STAGING_NAME "/"));
	}
	return 0;
}
