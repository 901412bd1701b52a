/* The numbers and strings of SSH's formats (RFC 4251), on the readers of base/pack.h. */
#pragma once

#include "base/pack.h"

uint8_t ssh_read_u8(struct reader *in);
uint32_t ssh_read_u32(struct reader *in);
/* Borrows from the reader's input. No NUL follows. */
struct bytes ssh_read_string(struct reader *in);

void ssh_add_string(struct buf *out, const void *data, size_t len);

bool bytes_are(struct bytes bytes, const char *text);
