/* Numbers with units, as people write them: "512 MB", "1.5G", "1h30m". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct quantity;

extern const struct quantity quantity_bytes;
extern const struct quantity quantity_milliseconds;
extern const struct quantity quantity_millicpus;
extern const struct quantity quantity_count;

/* False for anything but a whole quantity below 2^63. "none" and its like are 0. */
bool quantity_parse(const struct quantity *kind, const char *text, uint64_t *ret_value);
/* Appends the shortest form that quantity_parse() reads back exactly. */
void quantity_format(const struct quantity *kind, uint64_t value, struct buf *out);
const char *quantity_example(const struct quantity *kind);
