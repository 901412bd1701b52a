/* A line for each command, in the order of their starts, and for each event outside a command. */
#pragma once

#include "audit/read/entry.h"

/* is_filtered says that not every entry will be sought. */
NEVER_NULL struct transcript *transcript_new(bool is_filtered);
/* Only a command with a sought entry is printed. False if the entry turns out to be no record. */
bool transcript_add(struct transcript *self, const struct entry *entry, bool is_sought);
/* Prints what waits for an earlier command's end. A command without one is printed again at it. */
void transcript_flush(struct transcript *self);
void transcript_free(struct transcript *self);
