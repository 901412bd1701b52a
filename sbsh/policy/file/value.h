/* Where the items of a value begin and end, and where its comment starts. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/pack.h"
#include "policy/file/fault.h"

/* Stands in a line where a backslash joined the next one to it. */
#define JOINT '\r'
#define BLANKS " \t\r"

/* One line of a value, as it is being read. */
struct value {
	const char *next;
	bool has_comments;   /* A flag's value has none. */
	const char *comment; /* NULL until the reading reaches a comment. */
};

/* Takes the next item of a list, trimmed but with its quotes. Returns 1, or 0 at the end. */
int value_next_item(struct value *value, struct bytes *ret_item, struct error *err);
/* Takes all of a value that is no list. */
int value_whole(struct value *value, struct bytes *ret_text, struct error *err);

/* Whether one pair of quotes encloses all of text. */
bool value_is_quoted(struct bytes text);
/* Copies text without joints and enclosing quotes. Within double ones, \" is a quote. */
NEVER_NULL char *value_copy(struct arena *arena, struct bytes text);
/* The length of Name if text starts with "Name(", as a rule of Claude Code does; else 0. */
size_t value_call_name(const char *text);
/* Appends an item so that it is read back as one, unchanged. */
void value_add_item(struct buf *out, const char *item, bool in_list);
