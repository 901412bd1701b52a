/* Any bytes as git's index, and after a '|' as the shared part of a split one. */
#include "base/text.h"
#include "fuzz.h"
#include "git/index.h"

#define ENTRY_BYTES_MIN 62

/* What is written reads back, with the bits set. */
static void check_rewriting(struct git_index *index)
{
	auto_git_index struct git_index again = { 0 };
	auto_buf struct buf written = { 0 };

	git_index_skip(index, index->entries[0].path);
	git_index_write(index, &written);
	fuzz_put("index", buf_bytes(&written));
	require(git_index_read(fuzz_dir_fd(), &again) == 0);
	require(!git_index_skip(&again, index->entries[0].path));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };
	auto_git_index struct git_index index = { 0 };

	fuzz_put("index", fuzz_take_until(&input, '|'));
	fuzz_put("sharedindex.3131313131313131313131313131313131313131", input);
	require(git_index_read(fuzz_dir_fd(), &index) == 0 || index.len == 0);
	require(index.len <= size / ENTRY_BYTES_MIN);
	for (size_t i = 0; i < index.len; i++)
		require(git_index_has(&index, index.entries[i].path));
	if (index.len > 0)
		check_rewriting(&index);
	return 0;
}
