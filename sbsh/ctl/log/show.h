/* Pieces of what log and ps print. Each appends text that a terminal will not obey. */
#pragma once

#include <time.h>

#include "audit/read/entry.h"

/* How much of a command a list shows. */
#define SHOW_BRIEF_BYTES 1000

/* One column, with its spaces escaped too, and "-" for nothing. Two spaces follow. */
void show_word(struct buf *out, const char *word, size_t width);
/* The start of a text that has full_len bytes, and how much is left out. */
void show_brief(struct buf *out, const char *text, size_t len, size_t full_len);
/* A field of any type, in full. A list comes as quoted words. */
void show_field(struct buf *out, const json_t *record, const char *key);
/* Whether a field says something that is particular to its record. */
bool show_is_detail(const json_t *record, const char *key);
/* Every such field, as KEY=VALUE. */
void show_details(struct buf *out, const json_t *record);
void show_duration(struct buf *out, uint64_t ms);
/* In local time. Two spaces follow. */
void show_time(struct buf *out, time_t time);
/* The columns for when, where, which command and who. */
void show_origin(struct buf *out, const struct entry *entry);

/* Prints the text as a line, and empties it. */
void show_line(struct buf *line);
