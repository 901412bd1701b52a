/* One line of a log, or of syslog's copy, and the few fields by which it is picked. */
#pragma once

#include <jansson.h>

#include "base/pack.h"

#define ENTRY_NAME_SIZE 256
#define ENTRY_WORD_SIZE 40

enum entry_kind {
	ENTRY_RECORD,
	ENTRY_PART,
	ENTRY_SUMMARY, /* What /dev/log gets in place of a record. */
	ENTRY_DAMAGED, /* Should be a record, and is none. */
	ENTRY_FOREIGN, /* Another program's line in syslog. */
};

/* A field that is null or missing is "". None has been made safe to print. */
struct entry {
	const char *path;
	uint64_t number;   /* Of the line, or of the record's last part. */
	struct bytes text; /* Borrowed, and without syslog's header. */
	enum entry_kind kind;
	bool from_syslog;
	bool as_written; /* It begins and ends just as sbsh writes a record, and was not parsed. */
	uint64_t seq;
	char host[ENTRY_NAME_SIZE]; /* By syslog's header, where there is one. */
	char user[ENTRY_NAME_SIZE];
	char time[ENTRY_WORD_SIZE];
	char event[ENTRY_WORD_SIZE];
	char id[ENTRY_WORD_SIZE];
	char chain[ENTRY_WORD_SIZE];
};

/* Sets all but path and number. */
void entry_read(struct entry *entry, struct bytes line);
/* The same for the joined text of some parts, keeping what their header said. */
void entry_read_joined(struct entry *entry, struct bytes text);

/* NULL if the text turns out to be no JSON object. */
json_t *entry_parse(const struct entry *entry);
/*
 * The value of one field, or NULL. It is much quicker than entry_parse(), but does not see what
 * follows the bodies of an `http` record.
 */
json_t *entry_field(const struct entry *entry, const char *key);
/* Appends the bytes of such a field, if it is a string. */
void entry_field_text(const struct entry *entry, const char *key, struct buf *out);
/* The length of the text before the bodies of an `http` record; for any other, of all the text. */
size_t entry_len_without_bodies(const struct entry *entry);
/* Appends the host, without a port, that an `http`, `connect` or `sign` record is about. */
void entry_called_host(const struct entry *entry, struct buf *out);
/* Microseconds since the epoch, or 0. */
uint64_t entry_time_us(const struct entry *entry);
/* Whether it records something that was not allowed. */
bool entry_is_refusal(const struct entry *entry);
/* Whether it is from that host. A name without a domain matches any. */
bool entry_is_from(const struct entry *entry, const char *host);

/* Stands for the host and the chain, in this process. */
uint64_t entry_chain_key(const struct entry *entry);
/* The same for the command. */
uint64_t entry_command_key(const struct entry *entry);
/* A quick hash, seeded anew in each process. */
uint64_t entry_mix(uint64_t hash, const void *data, size_t len);

/* "" unless the field is a string. */
NEVER_NULL const char *field_text(const json_t *record, const char *key);
/* 0 unless the field is a positive integer. */
uint64_t field_number(const json_t *record, const char *key);
/* Appends the bytes of value, which is the field key or an item of it, undoing base64. */
void field_decode(const json_t *record, const char *key, const json_t *value, struct buf *out);
/* Adds each item of a list of strings likewise. An item ends at a NUL. */
void field_decode_list(const json_t *record, const char *key, struct strv *list);
