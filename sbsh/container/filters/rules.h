/* What a file of this folder needs to state the rules of a filter. */
#pragma once

#include <errno.h>
#include <seccomp.h>

#include "container/filter.h"

#define DENY SCMP_ACT_ERRNO(EPERM)
#define PRETEND SCMP_ACT_ERRNO(0)

/* The kernel ignores the upper half of an int argument, so a denial must too. */
#define INT_IS(arg, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, 0xffffffffU, value)
#define BITS_ARE(arg, mask, value) SCMP_CMP(arg, SCMP_CMP_MASKED_EQ, mask, value)

void add_rule(scmp_filter_ctx filter, uint32_t action, const char *name, unsigned count,
              const struct scmp_arg_cmp *args);
/* Names are separated by spaces. Those that an architecture lacks are passed over. */
void add_all(scmp_filter_ctx filter, uint32_t action, const char *names);

#define RULE(filter, action, name, count, ...) \
	add_rule(filter, action, #name, count, (const struct scmp_arg_cmp[]){ __VA_ARGS__ })

#define DECLARE_RULES(ID, name) void name##_rules(scmp_filter_ctx filter);
FILTERS(DECLARE_RULES)
