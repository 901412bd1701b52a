/* The words of a refusal. They are bounded in length and safe to print. */
#pragma once

#include "verdict/judge.h"

/* Appends at most a line's worth of text, made visible. */
void refusal_add_excerpt(struct buf *out, const char *text, size_t len);
/* Appends a rule as a short command: Bash(git log:*) as git log. */
void refusal_add_rule(struct buf *out, const struct ruleset *rules, const struct rule *rule);
/* Whether a rule is an allow worth naming to the agent: written, of use, and not denied whole. */
bool refusal_may_offer(const struct ruleset *rules, const struct rule *rule);

/* Why a judgement does not admit the program of this name. The caller frees it. */
char *refusal_reason(const struct judgement *judgement, const char *name);
/* Whole "sbsh: " lines, which the caller frees. judgement may be NULL: then nothing is offered. */
char *refusal_message(const struct ruleset *rules, const char *command, const char *reason,
                      const struct judgement *judgement, const char *name);
