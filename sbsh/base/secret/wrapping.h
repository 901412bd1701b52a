/* Line wraps within encoded text: a line break, plain or escaped, with the blanks around it. */
#pragma once

#include <stddef.h>

/* The bytes that a wrap can start with. */
#define WRAP_STARTS "\n\r\t \\%&"
/* Every byte that can be part of a line wrap. */
#define WRAP_BYTES WRAP_STARTS "#;013ADUXadnrtux"

/* The length of the wrap that text starts with, or 0. It is len if text may end within a wrap. */
size_t wrap_len(const char *text, size_t len);

/*
 * The length of the end of text that looks like lines of base64 which may go on, up to that many
 * digits. It depends on the kinds of the bytes alone.
 */
size_t wrapped_base64_tail(const char *text, size_t len, size_t digits_max);
