/* The contents in saved work's data file. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "work/state.h"

#define CHUNK_BYTES (64 * 1024)
#define MEBIBYTE (1024UL * 1024)

int work_stream(const struct work *work, const struct work_content *content, work_sink *sink,
                void *context, struct error *err)
{
	uint8_t chunk[CHUNK_BYTES];
	SHA2_CTX hash;

	SHA256Init(&hash);
	for (uint64_t done = 0; done < content->size;) {
		ssize_t len = pread(work->data_fd, chunk, MIN(sizeof(chunk), content->size - done),
		                    (off_t)(content->offset + done));

		if (len < 0)
			return error_set(err, errno, "cannot read the saved work");
		if (len == 0)
			break;
		SHA256Update(&hash, chunk, (size_t)len);
		done += (uint64_t)len;

		int result = sink ? sink(context, chunk, (size_t)len) : 0;

		if (result < 0)
			return error_set(err, -result, "cannot copy the saved work");
	}
	SHA256Final(chunk, &hash);
	if (!content->mode || memcmp(chunk, content->digest, sizeof(content->digest)) == 0)
		return 0;
	error_format(err, 0, "the saved work is damaged: a file does not match its digest");
	return -EBADMSG;
}

static int to_buf(void *out, const void *data, size_t len)
{
	buf_add(out, data, len);
	return 0;
}

static int to_fd(void *fd, const void *data, size_t len)
{
	return fd_write_all(*(int *)fd, data, len);
}

int work_read(const struct work *work, const struct work_content *content, struct buf *out,
              struct error *err)
{
	return work_stream(work, content, to_buf, out, err);
}

int work_copy(const struct work *work, const struct work_content *content, int out_fd,
              struct error *err)
{
	return work_stream(work, content, to_fd, &out_fd, err);
}

int work_verify(const struct work *work, struct error *err)
{
	for (size_t i = 0; i < work->file_count; i++) {
		TRY(work_stream(work, &work->files[i].base, NULL, NULL, err));
		TRY(work_stream(work, &work->files[i].work, NULL, NULL, err));
	}
	return 0;
}

int work_check_size(const struct work *work, uint64_t size, struct error *err)
{
	if (!work->max_bytes || size <= work->max_bytes)
		return 0;
	error_format(err, 0, "the work would take more than the %" PRIu64 " MiB left for saving it",
	             work->max_bytes / MEBIBYTE);
	return -EDQUOT;
}

/* Writes the next piece of content, which begins at the end of the data. */
static int append(struct work *work, struct work_content *content, struct bytes piece,
                  struct error *err)
{
	uint64_t offset = content->offset + content->size;

	TRY(work_check_size(work, offset + piece.len - work->committed_size, err));
	TRY(work_start_data(work, err));

	int result = lseek(work->data_fd, (off_t)offset, SEEK_SET) < 0
	                     ? -errno
	                     : fd_write_all(work->data_fd, piece.data, piece.len);

	content->size += piece.len;
	return result < 0 ? error_set(err, -result, "cannot save the work") : 0;
}

static bool is_known(const struct work_content *content, const struct work_content *known)
{
	return known && known->mode &&
	       memcmp(known->digest, content->digest, sizeof(known->digest)) == 0;
}

int work_add_bytes(struct work *work, struct bytes bytes, uint32_t mode,
                   struct work_content *content, struct error *err)
{
	struct work_content added = { .mode = mode, .offset = work->data_size };

	work_digest(bytes, added.digest);
	if (is_known(&added, content)) {
		content->mode = mode;
		return 0;
	}
	TRY(append(work, &added, bytes, err));
	work->data_size += added.size;
	*content = added;
	return 0;
}

/* It reads, and maps nothing: a mapped file that is cut short would kill the process. */
int work_add_fd(struct work *work, int fd, uint64_t size, uint32_t mode,
                const struct work_content *known, struct work_content *ret_content,
                struct error *err)
{
	struct work_content content = { .mode = mode, .offset = work->data_size };
	char chunk[CHUNK_BYTES];
	SHA2_CTX hash;

	SHA256Init(&hash);
	for (ssize_t len; (len = read(fd, chunk, MIN(sizeof(chunk), size - content.size))) != 0;) {
		if (len < 0)
			return error_set(err, errno, "cannot read a file to save");
		SHA256Update(&hash, (const uint8_t *)chunk, (size_t)len);
		TRY(append(work, &content, (struct bytes){ chunk, (size_t)len }, err));
	}
	SHA256Final(content.digest, &hash);
	if (is_known(&content, known))
		content.offset = known->offset;
	else
		work->data_size += content.size;
	*ret_content = content;
	return 0;
}

int work_add_private(struct work *work, const char *name, struct bytes bytes, struct error *err)
{
	struct work_file *file = work_find(work, name) ?: work_append_file(work, name);
	int result = work_add_bytes(work, bytes, S_IFREG | 0600, &file->work, err);

	file->kind = WORK_PRIVATE;
	work_sort(work);
	return result;
}

static int advance_file(struct work *work, const struct work *applied,
                        const struct work_file *taken, struct error *err)
{
	struct work_file *file = work_find(work, taken->path);
	auto_buf struct buf bytes = { 0 };

	/* The agent has gone back to the old base meanwhile, and so follows the host. */
	if (!file)
		return 0;
	file->is_applied = true;
	file->base_stamp = 0;
	file->base = taken->work.mode ? file->work : taken->work;
	if (!taken->work.mode)
		return 0;
	TRY(work_read(applied, &taken->work, &bytes, err));
	return work_add_bytes(work, buf_bytes(&bytes), taken->work.mode, &file->base, err);
}

static bool is_branch(const struct work_ref *ref)
{
	return streq(ref->name, "HEAD") || text_after(ref->name, "refs/heads/");
}

int work_advance_base(int dir_fd, const struct work *applied,
                      const struct strv *absent_repositories, struct error *err)
{
	bool has_left_commits = false;
	auto_work struct work work = WORK_NONE;

	TRY(work_edit(dir_fd, &work, err));
	for (size_t i = 0; i < applied->file_count; i++)
		if (work_is_change(&applied->files[i]))
			TRY(advance_file(&work, applied, &applied->files[i], err));
	for (size_t i = 0; i < applied->ref_count; i++) {
		const struct work_ref *taken = &applied->refs[i];
		struct work_ref *ref = work_find_ref(&work, taken->repository, taken->name);

		if (strv_contains(absent_repositories, taken->repository)) {
			has_left_commits = true;
		} else if (ref && is_branch(ref)) {
			free(ref->applied);
			ref->applied = xstrdup(taken->work);
		}
	}
	if (!has_left_commits)
		work.commit_count -= MIN(work.commit_count, applied->commit_count);
	return work_commit(&work, err);
}
