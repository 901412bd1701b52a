/* The values of --since and --until. */
#pragma once

#include "audit/read/entry.h"
#include "base/error.h"

/* Gives the time as records have it, so that text can be compared. A NULL text changes nothing. */
int time_option_read(const char *text, char ret_stamp[ENTRY_WORD_SIZE], struct error *err);
