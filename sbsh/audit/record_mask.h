/* Applies token_mask() to the fields of a record. */
#pragma once

#include <jansson.h>

/* Leaves `data` alone: a token may lie across records, so their writer uses a token_stream. */
void record_mask_tokens(json_t *record);
