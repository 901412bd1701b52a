/* A progress bar on standard error, if that is a terminal. */
#pragma once

#include <stdint.h>

/* Starts a step of so many bytes; 0 if that is not known. */
void progress_begin(const char *label, uint64_t total);
void progress_add(uint64_t bytes);
/* Wipes the bar. */
void progress_end(void);
