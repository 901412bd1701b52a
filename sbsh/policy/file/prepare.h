/*
 * Rewrites what iniparser would misread in a policy file, and refuses what is ambiguous.
 *
 * - A repeated key or section would replace the first. So each name follows its line's number.
 * - A list cannot go on in further lines. So these join its value, after an escaped newline.
 * - A value would end at # or ; and lose its quotes, and a user's name would lose its capitals. So
 *   such bytes are escaped as %HH.
 * - A line may have 1,022 bytes. So the rest of a longer one gets keys of the form +NUMBER.
 */
#pragma once

#include "base/strv.h"
#include "policy/file/fault.h"

/* Adds the lines for iniparser, each of which makes one entry of its dictionary. */
int prepare_lines(const char *file, const char *text, struct strv *lines, struct error *err);

/* Whether an indented line that starts with this item is read as more of the key's list. */
bool prepare_continues_list(const char *key, const char *item);
