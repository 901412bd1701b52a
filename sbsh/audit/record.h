/* One record of the audit log, before it has a place in the chain. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "audit/id.h"
#include "base/buf.h"
#include "base/pack.h"

#define RECORD_VERSION 1

/* A record for the logger, which adds the fields that all have. */
NEVER_NULL json_t *record_fields(const char *event);
/* A record with those fields. user and id are NULL for one about sbshd itself. */
NEVER_NULL json_t *record_new(const char *event, const char *user, const char *id);

/* The field that names this machine: "host", unless the event has another use for that. */
const char *record_machine_key(const json_t *record);

/* Whether it holds a piece of a command's input or output. */
bool record_is_stream(const json_t *record);

/* Takes over value. */
void record_set(json_t *record, const char *key, json_t *value);
void record_number(json_t *record, const char *key, uint64_t value);

/* Text that is not UTF-8 is stored as base64, and KEY_encoding says so. */
void record_bytes(json_t *record, const char *key, const char *data, size_t len);
void record_text(json_t *record, const char *key, const char *text);
/* If one item needs base64, all get it. */
void record_list(json_t *record, const char *key, const struct strv *list);

/* For the way to the logger. Keys are of a-z, 0-9 and _, and numbers are whole. */
void record_pack(const json_t *value, struct buf *out);
/* Takes the rest of the input. NULL if that is malformed, or too deep or large. */
json_t *record_unpack(struct reader *in);

/* Appends the record as ASCII, without a newline. */
void record_dump(const json_t *record, struct buf *out);
/* NULL if the line is not a JSON object with `seq` and `prev`. */
json_t *record_parse(const char *line, size_t len);
uint64_t record_seq(const json_t *record);
