/*
 * The refusals that can still be approved, or the grants in force, as a file in the log's state
 * directory. The logger is its only writer. Each line is an entry, or the removal of an entry, and
 * the last line for an id holds.
 *
 * An entry has the fields of approval_subject(), and these:
 *
 *     approval   the refusal's id, which its grant has too
 *     user, id   the account and the command
 *     ground     unlisted, ask or deny
 *     approvers  the group that may decide, if any
 *     at, until  milliseconds since the epoch. Only a grant for always lacks `until`.
 *     decision   once, for, always or refuse; `by` is who made it
 */
#pragma once

#include "audit/record.h"
#include "verdict/approval.h"

struct approval_store {
	int fd;
	json_t *entries; /* By id, oldest first. NULL until they are first needed. */
	size_t size;
	size_t compact_at;
};

/*
 * What a person is shown of a request, as fields of a record. `subject` is a digest of all that a
 * grant must match, but for `digest` and `method`.
 */
NEVER_NULL json_t *approval_subject(const struct approval_request *request);
/* Copies the fields that describe the request from an entry to a record. */
void approval_copy_subject(json_t *record, const json_t *entry);

/* "" or 0 for a field that is missing. */
NEVER_NULL const char *approval_text(const json_t *entry, const char *key);
uint64_t approval_number(const json_t *entry, const char *key);
bool approval_has(const json_t *entry, const char *key, const char *text);
bool approval_has_expired(const json_t *entry);
/* A grant for always only bridges the time until a policy with its rule has been read. */
bool approval_grant_holds(const json_t *grant, uint64_t policy_read_ms);

/* The file of grants for this log, which may not exist. The caller frees it. */
NEVER_NULL char *approval_grants_path(const char *log_path);

/* Reads the file at the first call. An entry that cannot be read is left out. */
NEVER_NULL json_t *approval_store_entries(struct approval_store *store);
/* Adds the entry, or saves its changes. The file has it with its tokens masked. */
int approval_store_put(struct approval_store *store, json_t *entry);
int approval_store_remove(struct approval_store *store, const char *id);
void approval_store_free(struct approval_store *store);
