/* Base64 (RFC 4648), by glibc's libresolv. */
#pragma once

#include "base/buf.h"

void base64_encode(struct buf *out, const void *data, size_t len);
/* Appends the bytes. Returns false, and appends nothing, if the text is malformed or empty. */
bool base64_decode(struct buf *out, const char *text);
