/* libarchive unpacks gzip without comparing its checksum, so zlib follows the same bytes. */
#pragma once

#include <zlib.h>

#include "base/error.h"

/* Zeroed, it is ready. */
struct gzip_check {
	z_stream inflater;
	bool is_over; /* What comes from here on is not gzip. */
};

/* Takes the next bytes, or none for the end. Anything that is not gzip passes. */
int gzip_check_add(struct gzip_check *check, const void *bytes, size_t len, struct error *err);
void gzip_check_free(struct gzip_check *check);
