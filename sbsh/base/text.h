/* Strings and paths as text. Nothing here touches the system. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/buf.h"

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Whether word is in a list divided by commas or white space. Inline, for pam_sbsh.so. */
static inline bool text_lists(const char *list, const char *word)
{
	for (size_t len; *list; list += len + (list[len] != '\0')) {
		len = strcspn(list, ", \n");
		if (len == strlen(word) && strncmp(list, word, len) == 0)
			return true;
	}
	return false;
}

/* What follows prefix in text, or NULL if text does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* The length of the first character of len > 0 bytes, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, size_t len, uint32_t *ret_code);
bool text_is_utf8(const char *text, size_t len);
/* The length of text without a last character that is cut short. */
size_t text_whole_chars(const char *text, size_t len);

/* Appends text with every byte that a terminal could obey written as \n, \t or \xHH. */
void text_add_visible(struct buf *out, const char *text, size_t len);
/* Appends a word so that bash reads it back as one literal argument. */
void text_add_quoted(struct buf *out, const char *word);

/* Whether the text has the form of an image's reference, which is then safe within a path. */
bool text_is_image_name(const char *name);

/* The last component of a path. */
const char *path_name(const char *path);
/* The part of path below dir: "" for dir itself, NULL if it lies elsewhere. Both are canonical. */
const char *path_below(const char *path, const char *dir);
