/* The format is in gitformat-index(5). */
#include "git/index.h"

#include <limits.h>
#include <sha1.h>
#include <sha2.h>

#include "base/error.h"
#include "base/text.h"
#include "git/repository.h"

#define HEADER_BYTES 12
#define SHA1_BYTES 20
#define SHA256_BYTES 32
#define VERSION_WITH_EXTENDED_FLAGS 3
#define VERSION_WITH_PREFIXES 4
#define FLAG_ASSUME_UNCHANGED 0x8000
#define FLAG_EXTENDED 0x4000
#define FLAG_STAGE 0x3000
#define STAGE_OURS 0x2000
#define FLAG_PATH_LEN 0x0fff
#define EXTENDED_INTENT_TO_ADD 0x2000

/* One file of an index. */
struct part {
	uint64_t version;
	size_t id_bytes;
	struct git_entry *entries;
	size_t len;
	size_t path_bytes; /* Of all entries so far. */
	struct bytes extensions;
};

static void part_free(struct part *part)
{
	free(part->entries);
	*part = (struct part){ 0 };
}

#define auto_part __attribute__((cleanup(part_free)))

static struct bytes take(struct reader *in, uint64_t len)
{
	in->bad |= len > in->left;

	struct bytes taken = { in->next, in->bad ? 0 : len };

	in->next += taken.len;
	in->left -= taken.len;
	return taken;
}

/* The most significant byte comes first. */
static uint64_t take_number(struct reader *in, size_t len)
{
	struct bytes bytes = take(in, len);
	uint64_t value = 0;

	for (size_t i = 0; i < bytes.len; i++)
		value = value << 8 | (unsigned char)bytes.data[i];
	return value;
}

static size_t take_varint(struct reader *in)
{
	size_t byte = take_number(in, 1);
	size_t value = byte & 0x7f;

	while (byte & 0x80 && value < PATH_MAX) {
		byte = take_number(in, 1);
		value = (value + 1) << 7 | (byte & 0x7f);
	}
	return value;
}

/* Without the NUL that ends it. */
static struct bytes take_string(struct reader *in)
{
	struct bytes text = take(in, strnlen(in->next, in->left));

	take(in, 1);
	return text;
}

/* Version 4 gives how much of the previous path to drop, and what to add. */
static struct bytes take_compressed_path(struct reader *in, struct part *part, struct arena *paths)
{
	const char *previous = part->len ? part->entries[part->len - 1].path : "";
	size_t dropped = take_varint(in);
	struct bytes rest = take_string(in);
	size_t kept = strlen(previous);

	in->bad |= dropped > kept || part->path_bytes > GIT_INDEX_BYTES_MAX;
	if (in->bad)
		return (struct bytes){ "", 0 };
	kept -= dropped;
	part->path_bytes += kept + rest.len;

	char *path = arena_alloc(paths, kept + rest.len + 1);

	memcpy(mempcpy(path, previous, kept), rest.data, rest.len);
	return (struct bytes){ path, kept + rest.len };
}

static void take_entry(struct reader *in, struct part *part, struct arena *paths)
{
	struct git_entry entry = { .head = take(in, STAT_BYTES + part->id_bytes).data };
	struct bytes path;

	entry.flags = (uint16_t)take_number(in, 2);
	if (entry.flags & FLAG_EXTENDED)
		entry.extended_flags = (uint16_t)take_number(in, 2);
	if (part->version == VERSION_WITH_PREFIXES) {
		path = take_compressed_path(in, part, paths);
	} else {
		path = take_string(in);
		take(in, (size_t)(entry.head - in->next) % 8);
	}
	in->bad |= (entry.flags & FLAG_PATH_LEN) !=
	           (path.len < FLAG_PATH_LEN ? path.len : FLAG_PATH_LEN);
	entry.path = path.data;
	part->entries[part->len++] = entry;
}

static struct bytes take_extension(struct reader *in, const char **ret_name)
{
	*ret_name = take(in, 4).data;
	return take(in, take_number(in, 4));
}

/* Its data is NULL if there is none. */
static struct bytes find_extension(struct bytes extensions, const char *wanted)
{
	for (struct reader in = reader_of(extensions.data, extensions.len); in.left && !in.bad;) {
		const char *name;
		struct bytes content = take_extension(&in, &name);

		if (!in.bad && memcmp(name, wanted, 4) == 0)
			return content;
	}
	return (struct bytes){ 0 };
}

static bool parse_with(const struct buf *file, size_t id_bytes, struct arena *paths,
                       struct part *part)
{
	part_free(part);
	if (file->len < HEADER_BYTES + id_bytes || memcmp(file->data, "DIRC", 4) != 0)
		return false;

	/* A checksum ends the file. */
	struct reader in = reader_of(file->data + 4, file->len - 4 - id_bytes);

	*part = (struct part){ .version = take_number(&in, 4), .id_bytes = id_bytes };

	size_t count = take_number(&in, 4);

	if (part->version < 2 || part->version > 4 || count > in.left / (STAT_BYTES + id_bytes))
		return false;
	part->entries = xreallocarray(NULL, count + 1, sizeof(*part->entries));
	while (part->len < count && !in.bad)
		take_entry(&in, part, paths);
	part->extensions = (struct bytes){ in.next, in.left };
	for (const char *name; in.left && !in.bad;)
		take_extension(&in, &name);
	return !in.bad;
}

/* The file does not say how long its ids are, but only the right length makes its parts fit. */
static bool parse_part(const struct buf *file, struct arena *paths, struct part *part)
{
	return parse_with(file, SHA1_BYTES, paths, part) ||
	       parse_with(file, SHA256_BYTES, paths, part);
}

static int read_part(int git_fd, const char *name, struct buf *file, struct arena *paths,
                     struct part *part)
{
	TRY(git_file_read(git_fd, name, GIT_INDEX_BYTES_MAX, file));
	return parse_part(file, paths, part) ? 0 : -EBADMSG;
}

/* Reads an EWAH bitmap as one flag for each of count entries. The caller frees them. */
static bool *take_bitmap(struct reader *in, size_t count)
{
	bool *bits = xcalloc(count + 1, sizeof(*bits));
	size_t at = 0;

	take(in, 4);

	struct bytes content = take(in, 8 * take_number(in, 4));
	struct reader words = reader_of(content.data, content.len);

	take(in, 4);
	while (words.left && at < count) {
		/* A bit, how many words are full of it, and how many literal words follow. */
		uint64_t marker = take_number(&words, 8);

		for (uint64_t run = (marker >> 1 & UINT32_MAX) * 64; run > 0 && at < count; run--)
			bits[at++] = marker & 1;
		for (uint64_t literals = marker >> 33; literals > 0 && words.left; literals--) {
			uint64_t word = take_number(&words, 8);

			for (unsigned bit = 0; bit < 64 && at < count; bit++)
				bits[at++] = word >> bit & 1;
		}
	}
	return bits;
}

static int compare_entries(const struct git_entry *a, const struct git_entry *b)
{
	return strcmp(a->path, b->path) ?: (a->flags & FLAG_STAGE) - (b->flags & FLAG_STAGE);
}

/* The first entries of own replace those of shared that a bitmap names, and the rest are new. */
static int merge(struct reader *link, const struct part *shared, struct part *own)
{
	auto_free bool *deleted = take_bitmap(link, shared->len);
	auto_free bool *replaced = take_bitmap(link, shared->len);
	size_t added = 0;

	for (size_t i = 0; i < shared->len; i++)
		added += replaced[i];
	if (added > own->len || shared->id_bytes != own->id_bytes)
		return -EBADMSG;

	struct git_entry *merged = xreallocarray(NULL, shared->len + own->len + 1, sizeof(*merged));
	size_t len = 0;

	for (size_t i = 0, replacement = 0; i < shared->len; i++) {
		struct git_entry entry =
			replaced[i] ? own->entries[replacement++] : shared->entries[i];
		int order = -1;

		entry.path = shared->entries[i].path;
		while (added < own->len && order < 0 &&
		       (order = compare_entries(&own->entries[added], &entry)) <= 0)
			merged[len++] = own->entries[added++];
		if (!deleted[i] && order != 0)
			merged[len++] = entry;
	}
	while (added < own->len)
		merged[len++] = own->entries[added++];
	free(own->entries);
	own->entries = merged;
	own->len = len;
	return 0;
}

static int add_shared_part(int git_fd, struct git_index *index, struct part *own)
{
	struct bytes content = find_extension(own->extensions, "link");

	if (!content.data)
		return 0;

	struct reader link = reader_of(content.data, content.len);
	struct bytes id = take(&link, own->id_bytes);
	auto_part struct part shared = { 0 };
	auto_buf struct buf name = { 0 };

	for (size_t i = 0; i < id.len; i++)
		buf_printf(&name, "%02x", (unsigned char)id.data[i]);
	if (strspn(buf_str(&name), "0") == name.len)
		return 0;

	auto_free char *file = xasprintf("sharedindex.%s", name.data);

	TRY(read_part(git_fd, file, &index->files[1], &index->paths, &shared));
	return merge(&link, &shared, own);
}

static int read_parts(int git_fd, struct git_index *index)
{
	auto_part struct part own = { 0 };

	if (!parse_part(&index->files[0], &index->paths, &own))
		return -EBADMSG;
	TRY(add_shared_part(git_fd, index, &own));
	for (size_t i = 1; i < own.len; i++)
		if (compare_entries(&own.entries[i - 1], &own.entries[i]) >= 0)
			return -EBADMSG;
	index->entries = take_ptr(&own.entries);
	index->len = own.len;
	index->id_bytes = own.id_bytes;
	index->extensions = own.extensions;
	return 0;
}

int git_index_parse(int git_fd, struct buf *content, struct git_index *index)
{
	index->files[0] = *content;
	*content = (struct buf){ 0 };

	int result = read_parts(git_fd, index);

	if (result < 0)
		git_index_free(index);
	return result;
}

int git_index_read(int git_fd, struct git_index *index)
{
	auto_buf struct buf content = { 0 };

	TRY(git_file_read(git_fd, "index", GIT_INDEX_BYTES_MAX, &content));
	return git_index_parse(git_fd, &content, index);
}

void git_index_free(struct git_index *index)
{
	free(index->entries);
	buf_free(&index->files[0]);
	buf_free(&index->files[1]);
	arena_free(&index->paths);
	*index = (struct git_index){ 0 };
}

/* The position of the first entry that does not sort before path. */
static size_t first_from(const struct git_index *index, const char *path)
{
	size_t low = 0;

	for (size_t high = index->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(index->entries[middle].path, path) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool git_index_has(const struct git_index *index, const char *path)
{
	auto_free char *dir = xasprintf("%s/", path);
	size_t same = first_from(index, path);
	size_t below = first_from(index, dir);

	return (same < index->len && streq(index->entries[same].path, path)) ||
	       (below < index->len && text_after(index->entries[below].path, dir));
}

const struct git_entry *git_index_find(const struct git_index *index, const char *path)
{
	size_t at = first_from(index, path);

	return at < index->len && streq(index->entries[at].path, path) ? &index->entries[at] : NULL;
}

bool git_index_stages_same(const struct git_index *one, const struct git_index *other)
{
	if (one->len != other->len || (one->len > 0 && one->id_bytes != other->id_bytes))
		return false;
	for (size_t i = 0; i < one->len; i++)
		if (compare_entries(&one->entries[i], &other->entries[i]) != 0 ||
		    !git_entry_is_same(&one->entries[i], &other->entries[i], one->id_bytes))
			return false;
	return true;
}

bool git_index_skips_more(const struct git_index *one, const struct git_index *other)
{
	for (size_t i = 0; i < one->len && i < other->len; i++)
		if (one->entries[i].extended_flags & ~other->entries[i].extended_flags ||
		    one->entries[i].flags & ~other->entries[i].flags & FLAG_ASSUME_UNCHANGED)
			return true;
	return false;
}

static bool skip_entry(struct git_entry *entry)
{
	if (entry->flags & FLAG_STAGE || entry->extended_flags & EXTENDED_SKIP_WORKTREE)
		return false;
	entry->extended_flags |= EXTENDED_SKIP_WORKTREE;
	return true;
}

bool git_index_skip(struct git_index *index, const char *path)
{
	auto_free char *dir = xasprintf("%s/", path);
	bool is_changed = false;

	for (size_t i = first_from(index, path);
	     i < index->len && streq(index->entries[i].path, path); i++)
		is_changed |= skip_entry(&index->entries[i]);
	for (size_t i = first_from(index, dir);
	     i < index->len && text_after(index->entries[i].path, dir); i++)
		is_changed |= skip_entry(&index->entries[i]);
	return is_changed;
}

bool git_index_unskip(struct git_index *index, git_path_test *applies, const void *context)
{
	bool is_changed = false;

	for (size_t i = 0; i < index->len; i++) {
		struct git_entry *entry = &index->entries[i];

		if (entry->extended_flags & EXTENDED_SKIP_WORKTREE &&
		    applies(entry->path, context)) {
			entry->extended_flags &= ~EXTENDED_SKIP_WORKTREE;
			is_changed = true;
		}
	}
	return is_changed;
}

bool git_index_take_ours(struct git_index *index, git_path_test *applies, const void *context)
{
	bool is_changed = false;
	size_t kept = 0;

	for (size_t i = 0; i < index->len; i++) {
		struct git_entry entry = index->entries[i];
		unsigned stage = entry.flags & FLAG_STAGE;

		if (stage && applies(entry.path, context)) {
			is_changed = true;
			if (stage != STAGE_OURS)
				continue;
			entry.flags &= ~FLAG_STAGE;
		}
		index->entries[kept++] = entry;
	}
	index->len = kept;
	return is_changed;
}

static void add_number(struct buf *out, size_t value, size_t len)
{
	while (len-- > 0)
		buf_add_char(out, (char)(value >> 8 * len));
}

static void add_entry(struct buf *out, const struct git_entry *entry, size_t id_bytes)
{
	static const char padding[8];
	size_t start = out->len;
	size_t len = strlen(entry->path);
	size_t flags = entry->flags & ~(FLAG_EXTENDED | FLAG_PATH_LEN);

	flags |= len < FLAG_PATH_LEN ? len : FLAG_PATH_LEN;
	buf_add(out, entry->head, STAT_BYTES + id_bytes);
	add_number(out, entry->extended_flags ? flags | FLAG_EXTENDED : flags, 2);
	add_number(out, entry->extended_flags, entry->extended_flags ? 2 : 0);
	buf_add(out, entry->path, len);
	buf_add(out, padding, 8 - (out->len - start) % 8);
}

static bool is_written(const struct git_entry *entry)
{
	const unsigned both = EXTENDED_SKIP_WORKTREE | EXTENDED_INTENT_TO_ADD;

	return (entry->extended_flags & both) != both;
}

/* Git ignores an extension with a capital that it does not know, and refuses any other. */
static void add_extensions(struct buf *out, struct bytes extensions)
{
	for (struct reader in = reader_of(extensions.data, extensions.len); in.left && !in.bad;) {
		const char *name;
		struct bytes content = take_extension(&in, &name);
		bool is_optional = *name >= 'A' && *name <= 'Z';

		if (is_optional ? memcmp(name, "TREE", 4) == 0 || memcmp(name, "REUC", 4) == 0
		                : memcmp(name, "link", 4) != 0)
			buf_add(out, name, 8 + content.len);
	}
}

static void add_checksum(struct buf *out, size_t start, size_t id_bytes)
{
	const uint8_t *data = (const uint8_t *)out->data + start;
	uint8_t sum[SHA256_BYTES];
	SHA1_CTX sha1;
	SHA2_CTX sha256;

	if (id_bytes == SHA1_BYTES) {
		SHA1Init(&sha1);
		SHA1Update(&sha1, data, out->len - start);
		SHA1Final(sum, &sha1);
	} else {
		SHA256Init(&sha256);
		SHA256Update(&sha256, data, out->len - start);
		SHA256Final(sum, &sha256);
	}
	buf_add(out, sum, id_bytes);
}

void git_index_write(const struct git_index *index, struct buf *out)
{
	size_t start = out->len;
	size_t count = 0;

	for (size_t i = 0; i < index->len; i++)
		count += is_written(&index->entries[i]);
	buf_add_str(out, "DIRC");
	add_number(out, VERSION_WITH_EXTENDED_FLAGS, 4);
	add_number(out, count, 4);
	for (size_t i = 0; i < index->len; i++)
		if (is_written(&index->entries[i]))
			add_entry(out, &index->entries[i], index->id_bytes);
	add_extensions(out, index->extensions);
	add_checksum(out, start, index->id_bytes);
}
