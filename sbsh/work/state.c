#include "work/state.h"

#include <sys/stat.h>

#include "base/text.h"

#define MAGIC "sbsh saved work\n"
#define MAGIC_LEN (sizeof(MAGIC) - 1)

void work_digest(struct bytes bytes, uint8_t ret_digest[SHA256_DIGEST_LENGTH])
{
	SHA2_CTX hash;

	SHA256Init(&hash);
	SHA256Update(&hash, (const uint8_t *)bytes.data, bytes.len);
	SHA256Final(ret_digest, &hash);
}

static void pack_content(struct buf *out, const struct work_content *content)
{
	pack_u32(out, content->mode);
	pack_u64(out, content->offset);
	pack_u64(out, content->size);
	buf_add(out, content->digest, sizeof(content->digest));
}

static void pack_file(struct buf *out, const struct work_file *file)
{
	pack_str(out, file->path);
	pack_u32(out, file->kind);
	pack_content(out, &file->base);
	pack_content(out, &file->work);
	pack_u32(out, file->is_applied);
	pack_u32(out, file->dir_len);
	pack_u64(out, file->base_stamp);
	pack_u64(out, file->work_stamp);
}

static void pack_ref(struct buf *out, const struct work_ref *ref)
{
	const char *const fields[] = { ref->repository, ref->git_dir, ref->name,
		                       ref->base,       ref->work,    ref->applied };

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		pack_str(out, fields[i]);
}

void work_state_pack(const struct work *work, struct buf *out)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	buf_add_str(out, MAGIC);
	pack_u32(out, WORK_VERSION);
	pack_str(out, work->workspace ?: "");
	pack_str(out, work->prefix ?: "");
	pack_u32(out, work->sha256);
	pack_u64(out, work->began);
	pack_u64(out, work->saved);
	pack_u64(out, work->fingerprint);
	pack_u64(out, work->commit_count);
	pack_u64(out, work->generation);
	pack_u64(out, work->data_size);
	pack_u64(out, work->file_count);
	for (size_t i = 0; i < work->file_count; i++)
		pack_file(out, &work->files[i]);
	pack_u64(out, work->ref_count);
	for (size_t i = 0; i < work->ref_count; i++)
		pack_ref(out, &work->refs[i]);
	pack_strv(out, &work->hidden);
	pack_strv(out, &work->denied);
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		pack_strv(out, &work->omitted[i]);
	work_digest(buf_bytes(out), digest);
	buf_add(out, digest, sizeof(digest));
}

static bool is_relative_path(const char *path)
{
	for (size_t len;; path += len + 1) {
		len = strcspn(path, "/");
		if (len <= 2 && strspn(path, ".") == len)
			return false;
		if (!path[len])
			return true;
	}
}

static bool is_valid_path(const struct work_file *file)
{
	if (file->kind == WORK_PRIVATE)
		return text_after(file->path, "//");
	return is_relative_path(file->path + (file->kind == WORK_GIT && file->path[0] == '/'));
}

static void unpack_content(struct reader *in, uint64_t data_size, struct work_content *content)
{
	content->mode = reader_u32(in);
	content->offset = reader_u64(in);
	content->size = reader_u64(in);

	struct bytes digest = reader_raw(in, sizeof(content->digest));

	if (content->size > data_size || content->offset > data_size - content->size ||
	    (content->mode && !S_ISREG(content->mode) && !S_ISLNK(content->mode)))
		in->bad = true;
	if (!in->bad)
		memcpy(content->digest, digest.data, digest.len);
}

static void unpack_file(struct reader *in, struct work *work)
{
	struct work_file *file = work_append_file(work, reader_str(in));
	uint32_t kind = reader_u32(in);

	file->kind = kind < WORK_KIND_COUNT ? kind : WORK_FILE;
	unpack_content(in, work->data_size, &file->base);
	unpack_content(in, work->data_size, &file->work);
	file->is_applied = reader_u32(in);
	file->dir_len = reader_u32(in);
	file->base_stamp = reader_u64(in);
	file->work_stamp = reader_u64(in);
	if (kind >= WORK_KIND_COUNT || !is_valid_path(file) ||
	    file->dir_len >= strlen(file->path) ||
	    (file > work->files && strcmp(file[-1].path, file->path) >= 0))
		in->bad = true;
}

static bool is_hex(const char *text)
{
	return !text[strspn(text, "0123456789abcdef")];
}

static void unpack_ref(struct reader *in, struct work *work)
{
	struct work_ref ref;
	char **const fields[] = { &ref.repository, &ref.git_dir, &ref.name,
		                  &ref.base,       &ref.work,    &ref.applied };

	for (size_t i = 0; i < ARRAY_LEN(fields); i++)
		*fields[i] = (char *)reader_str(in);
	if ((ref.repository[0] && !is_relative_path(ref.repository)) || !is_hex(ref.base) ||
	    !is_hex(ref.work) || !is_hex(ref.applied))
		in->bad = true;
	work_append_ref(work, &ref);
}

static void unpack_body(struct reader *in, struct work *work)
{
	work->workspace = xstrdup(reader_str(in));
	work->prefix = xstrdup(reader_str(in));
	work->sha256 = reader_u32(in);
	work->began = reader_u64(in);
	work->saved = reader_u64(in);
	work->fingerprint = reader_u64(in);
	work->commit_count = reader_u64(in);
	work->generation = reader_u64(in);
	work->data_size = reader_u64(in);
	for (uint64_t left = reader_u64(in); left > 0 && !in->bad; left--)
		unpack_file(in, work);
	for (uint64_t left = reader_u64(in); left > 0 && !in->bad; left--)
		unpack_ref(in, work);
	reader_strv(in, &work->hidden);
	reader_strv(in, &work->denied);
	for (size_t i = 0; i < OMISSION_COUNT; i++)
		reader_strv(in, &work->omitted[i]);
}

static int refuse(const char *reason, struct error *err)
{
	error_format(err, 0, "the saved work is %s", reason);
	return -EBADMSG;
}

int work_state_unpack(struct bytes state, struct work *work, struct error *err)
{
	if (state.len < MAGIC_LEN + SHA256_DIGEST_LENGTH ||
	    memcmp(state.data, MAGIC, MAGIC_LEN) != 0)
		return refuse("damaged, or not sbsh's", err);

	size_t len = state.len - SHA256_DIGEST_LENGTH;
	struct reader in = reader_of(state.data + MAGIC_LEN, len - MAGIC_LEN);

	if (reader_u32(&in) != WORK_VERSION)
		return refuse("in the format of another version of sbsh", err);
	work_digest((struct bytes){ state.data, len }, work->state_digest);
	if (memcmp(work->state_digest, state.data + len, SHA256_DIGEST_LENGTH) != 0)
		return refuse("damaged", err);
	unpack_body(&in, work);
	return reader_finish(&in) ? 0 : refuse("malformed", err);
}
