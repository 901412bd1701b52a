/* The only way by which text from the log reaches the page. All print to standard output. */
#pragma once

#include "audit/read/entry.h"

/* <TAG class="CLASS">TEXT</TAG>. Only text may come from the log. */
void html_element(const char *tag, const char *class, const char *text);
/* The same for a string field of a record, if it has any text. */
void html_field(const char *tag, const char *class, const json_t *record, const char *key);
