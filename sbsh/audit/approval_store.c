#include "audit/approval_store.h"

#include <fcntl.h>
#include <sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/files.h"
#include "audit/record_mask.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "verdict/network/netrule.h"

#define COMPACTION_SLACK_BYTES (64UL * 1024)

static const char subject_keys[] = "path argv digest cwd partial command destination port method "
				   "url rule";

static void add_subject_digest(json_t *fields, const struct approval_request *request)
{
	bool is_web = request->port == PORT_HTTP || request->port == PORT_HTTPS;
	char hex[SHA256_DIGEST_STRING_LENGTH];
	auto_buf struct buf all = { 0 };

	pack_str(&all, request->host ?: "");
	pack_u32(&all, is_web ? 0 : request->port);
	pack_str(&all, request->line ?: "");
	pack_str(&all, request->path ?: "");
	pack_u32(&all, request->is_partial);
	for (size_t i = 0; i < request->argv.len; i++)
		pack_str(&all, i ? request->argv.items[i] : path_name(request->argv.items[0]));
	record_text(fields, "subject", SHA256Data((const uint8_t *)all.data, all.len, hex));
}

json_t *approval_subject(const struct approval_request *request)
{
	const char *const texts[][2] = {
		{ "path", request->path },        { "digest", request->digest },
		{ "command", request->line },     { "cwd", request->cwd },
		{ "destination", request->host }, { "method", request->method },
		{ "url", request->url },          { "rule", request->rule },
	};
	json_t *fields = json_object();

	if (!fields)
		out_of_memory();
	if (request->path)
		record_list(fields, "argv", &request->argv);
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		if (texts[i][1])
			record_text(fields, texts[i][0], texts[i][1]);
	if (request->port)
		record_number(fields, "port", request->port);
	if (request->is_partial)
		record_set(fields, "partial", json_true());
	add_subject_digest(fields, request);
	return fields;
}

void approval_copy_subject(json_t *record, const json_t *entry)
{
	const char *key;
	json_t *value;

	json_object_foreach((json_t *)entry, key, value) {
		auto_free char *name = xstrndup(key, strcspn(key, "_")); /* Without _encoding. */

		if (text_lists(subject_keys, name))
			record_set(record, key, json_deep_copy(value));
	}
}

const char *approval_text(const json_t *entry, const char *key)
{
	const char *text = json_string_value(json_object_get(entry, key));

	return text ? text : "";
}

uint64_t approval_number(const json_t *entry, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(entry, key));
}

bool approval_has(const json_t *entry, const char *key, const char *text)
{
	return streq(approval_text(entry, key), text);
}

bool approval_has_expired(const json_t *entry)
{
	return !approval_has(entry, "decision", "always") &&
	       approval_number(entry, "until") <= clock_epoch_ms();
}

bool approval_grant_holds(const json_t *grant, uint64_t policy_read_ms)
{
	if (approval_has(grant, "decision", "always"))
		return policy_read_ms <= approval_number(grant, "at");
	return !approval_has_expired(grant);
}

char *approval_grants_path(const char *log_path)
{
	auto_free char *dir = audit_state_dir(log_path);
	auto_close int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *name = audit_state_name(dir_fd, AUDIT_GRANTS_FILE);

	return xasprintf("%s/%s", dir, name);
}

static void replay_line(json_t *entries, const char *line, size_t len)
{
	json_auto_t *entry = json_loadb(line, len, 0, NULL);
	const char *id = approval_text(entry, "approval");

	if (!record_is_id(id))
		return;
	if (approval_has_expired(entry))
		json_object_del(entries, id);
	else
		record_set(entries, id, json_incref(entry));
}

json_t *approval_store_entries(struct approval_store *store)
{
	auto_buf struct buf text = { 0 };
	struct stat file;

	if (store->entries)
		return store->entries;
	if (!(store->entries = json_object()))
		out_of_memory();

	size_t size = fstat(store->fd, &file) < 0 ? 0 : (size_t)file.st_size;
	ssize_t got = pread(store->fd, buf_reserve(&text, size), size, 0);

	buf_resize(&text, got > 0 ? (size_t)got : 0);
	/* The next line takes the place of a last line that was cut short. */
	for (const char *end; (end = memchr(text.data + store->size, '\n', text.len - store->size));
	     store->size = (size_t)(end + 1 - text.data))
		replay_line(store->entries, text.data + store->size,
		            (size_t)(end - text.data) - store->size);
	return store->entries;
}

static void add_line(struct buf *out, const json_t *entry)
{
	json_auto_t *copy = json_deep_copy(entry);

	if (!copy)
		out_of_memory();
	record_mask_tokens(copy);
	record_dump(copy, out);
	buf_add_char(out, '\n');
}

/* A kill between the two calls loses grants, and brings none back. */
static void compact(struct approval_store *store)
{
	auto_buf struct buf text = { 0 };
	const char *id;
	json_t *entry;

	json_object_foreach(store->entries, id, entry)
		add_line(&text, entry);
	store->compact_at = 2 * text.len + COMPACTION_SLACK_BYTES;
	if ((text.len > 0 && store->size < store->compact_at) || ftruncate(store->fd, 0) < 0)
		return;
	store->size = fd_write_at(store->fd, buf_str(&text), text.len, 0) < 0 ? 0 : text.len;
}

static int append(struct approval_store *store, const json_t *entry)
{
	auto_buf struct buf line = { 0 };

	add_line(&line, entry);
	TRY(fd_write_at(store->fd, line.data, line.len, (off_t)store->size));
	store->size += line.len;
	return 0;
}

static void tidy(struct approval_store *store)
{
	if (json_object_size(store->entries) == 0 ||
	    (store->size >= COMPACTION_SLACK_BYTES && store->size >= store->compact_at))
		compact(store);
}

int approval_store_put(struct approval_store *store, json_t *entry)
{
	json_t *entries = approval_store_entries(store);

	TRY(append(store, entry));
	record_set(entries, approval_text(entry, "approval"), json_incref(entry));
	tidy(store);
	return 0;
}

int approval_store_remove(struct approval_store *store, const char *id)
{
	json_t *entries = approval_store_entries(store);
	json_auto_t *expired = json_pack("{s:s}", "approval", id);

	if (!expired)
		out_of_memory();
	TRY(append(store, expired));
	json_object_del(entries, approval_text(expired, "approval"));
	tidy(store);
	return 0;
}

void approval_store_free(struct approval_store *store)
{
	json_decref(take_ptr(&store->entries));
}
