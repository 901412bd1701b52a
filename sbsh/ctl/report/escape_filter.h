/* Takes from a terminal's output all control characters and sequences but colours and cursor
 * movement. */
#pragma once

#include "base/buf.h"

/* Starts zeroed. A sequence or a character may be split between two calls. */
struct escape_filter {
	enum {
		FILTER_TEXT,
		FILTER_ESCAPE,
		FILTER_INTERMEDIATE, /* As after ESC (, which waits for one more byte. */
		FILTER_CSI,
		FILTER_STRING, /* OSC, DCS and the like. */
	} state;
	char pending[64]; /* The parameters of a CSI, or the start of a character. */
	size_t len;
	bool is_dropped;  /* That CSI. */
	bool adds_return; /* To each newline, as a terminal's driver would have. */
};

/* Appends whole UTF-8 characters and whole sequences. Bytes that are not UTF-8 become \xHH. */
void escape_filter_add(struct escape_filter *self, const char *data, size_t len, struct buf *out);
