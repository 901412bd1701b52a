/*
 * Any bytes as the body of saved work's state. What is accepted stays within its data, has no path
 * that leads upwards, and is read back the same once it has been packed.
 */
#include "base/text.h"
#include "fuzz.h"
#include "work/state.h"

static void check_accepted(const struct work *work)
{
	auto_work struct work again = WORK_NONE;
	auto_buf struct buf first = { 0 };
	auto_buf struct buf second = { 0 };
	struct error err;

	for (size_t i = 0; i < work->file_count; i++) {
		const struct work_file *file = &work->files[i];
		auto_free char *path = xasprintf("/%s/", file->path);

		require(file->kind == WORK_PRIVATE || !strstr(path, "/../"));
		require(file->kind != WORK_FILE || file->path[0] != '/');
		require(file->work.offset + file->work.size <= work->data_size);
		require(work_find(work, file->path) == file);
	}
	work_state_pack(work, &first);
	require(work_state_unpack(buf_bytes(&first), &again, &err) == 0);
	work_state_pack(&again, &second);
	require(buf_equal(&first, &second));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_work struct work work = WORK_NONE;
	auto_buf struct buf state = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];
	struct error err;

	buf_add_str(&state, "sbsh saved work\n");
	pack_u32(&state, WORK_VERSION);
	buf_add(&state, data, size);
	work_digest(buf_bytes(&state), digest);
	buf_add(&state, digest, sizeof(digest));
	if (work_state_unpack(buf_bytes(&state), &work, &err) == 0)
		check_accepted(&work);
	return 0;
}
