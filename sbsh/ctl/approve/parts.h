/* The parts of `sbshctl approve`. */
#pragma once

#include "ctl/approve/loggers.h"

/* Prints an entry in full, as text that a terminal will not obey, or as a line of JSON. */
void approval_print(const struct approval *approval, bool as_json);
/* Makes the decision, and prints what it was about. */
int approval_decide_aloud(const struct approval *approval, const char *decision,
                          uint64_t duration_ms, struct error *err);
/* Reads the value of --for. */
int approval_read_duration(const char *text, uint64_t *ret_ms, struct error *err);

/* Returns only on failure. */
int approval_watch(struct loggers *loggers, struct error *err);

/* config may be NULL. Both give -EPERM for what the caller or the request cannot have. */
int approval_add_rule(const struct approval *approval, const char *config, struct error *err);
int approval_remove_rule(const struct approval *approval, const char *config, struct error *err);
