/* Reading a small file of settings that may be anything, a FIFO too. */
#pragma once

#include "base/strv.h"

/* NULL if it cannot be read, or if one of the globs of hidden covers it. The caller frees it. */
char *settings_file_read(const char *path, const struct strv *hidden);
