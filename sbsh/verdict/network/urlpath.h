/* The path of a request, as the network rules see it. The request itself is never rewritten. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Appends the first len bytes of text, with each %XX escape decoded. */
void url_add_decoded(struct buf *out, const char *text, size_t len);

/*
 * Spells the first len bytes of a path one way: escaped letters, digits and "-._~" are decoded,
 * and other escapes are put in upper case. NULL if an escape is malformed. The caller frees it.
 */
char *url_path_canonical(const char *path, size_t len);

/*
 * Whether a request's target, without its query, matches a canonical pattern in which * is any
 * text. Servers differ on "..", %2F, backslashes and ";", so it must match on every reading.
 */
bool url_path_matches(const char *pattern, const char *target);

/* The pattern for url_path_is_denied(), or NULL if it is every path. The caller frees it. */
char *url_path_denied_pattern(const char *path);
/*
 * Whether some server could take a request's target for the pattern's path or one below it: in
 * any case, with any escapes, backslashes, doubled slashes, dot segments and ";" parameters.
 */
bool url_path_is_denied(const char *pattern, const char *target);

/* Whether some server could find a ".." segment in a target's path. */
bool url_path_may_climb(const char *target);
/* Whether a target's path holds this lower-case word, in any case and with any escapes. */
bool url_path_mentions(const char *target, const char *word);
