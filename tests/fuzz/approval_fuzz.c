/*
 * Any bytes as a request for approval, and as a file of grants. A request that is taken keeps its
 * subject when it is packed again, and a file keeps its entries when one more is added.
 */
#include <sys/mman.h>

#include "audit/approval_store.h"
#include "base/fd.h"
#include "fuzz.h"
#include "wire/approval.h"

static void check_request(struct bytes input)
{
	auto_approval_request struct approval_request first = { 0 };
	auto_approval_request struct approval_request second = { 0 };
	auto_buf struct buf again = { 0 };
	uint32_t number;

	if (!approval_request_unpack(input, &number, &first))
		return;
	approval_request_pack(number, &first, &again);
	require(approval_request_unpack(buf_bytes(&again), &number, &second));

	json_auto_t *one = approval_subject(&first);
	json_auto_t *other = approval_subject(&second);

	require(json_equal(one, other));
}

static void check_store(struct bytes input)
{
	auto_close int fd = memfd_create("grants", MFD_CLOEXEC);
	struct approval_store written = { .fd = fd };
	struct approval_store read = { .fd = fd };
	json_auto_t *grant =
		json_pack("{s:s,s:s}", "approval", "0123456789abcdef", "decision", "always");

	require(fd_write_at(fd, input.data, input.len, 0) == 0);
	require(approval_store_put(&written, grant) == 0);
	require(json_equal(json_object_get(approval_store_entries(&read), "0123456789abcdef"),
	                   grant));
	require(json_object_size(read.entries) == json_object_size(written.entries));
	approval_store_free(&written);
	approval_store_free(&read);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { (const char *)data, size };

	check_request(input);
	check_store(input);
	return 0;
}
