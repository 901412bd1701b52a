/* The bytes that editors save, as plain UTF-8. */
#pragma once

#include "base/buf.h"
#include "policy/file/fault.h"

/*
 * Appends a file's text as UTF-8 with "\n" for each line end, plain spaces, and no byte-order mark.
 * Fails on a NUL, and on anything else that an editor may show as a line end.
 */
int encoding_normalise(const char *file, const char *bytes, size_t len, struct buf *out,
                       struct error *err);

/* Fails on text that is not UTF-8, or holds an invisible character or a look-alike of syntax. */
int encoding_check(const char *text, struct error *err);
