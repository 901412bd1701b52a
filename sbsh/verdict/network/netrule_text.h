/* How the text of one network rule is read. */
#pragma once

#include "verdict/network/netrule.h"

/*
 * Fills in a rule that has its text and effect. Returns what is wrong with the text, or NULL. A
 * deny takes more spellings than an allow: any method, a URL, a range of addresses, a * anywhere
 * in a name with a dot.
 */
const char *net_rule_parse(struct net_rule *rule);

/* Whether the first len bytes of word are a method that a rule with this effect can name. */
bool net_is_method(const char *word, size_t len, enum rule_effect effect);

/*
 * Adds the methods at the start of text to a list, and returns what follows them. Commas, bars,
 * slashes or blanks stand between methods.
 */
const char *net_take_methods(const char *text, enum rule_effect effect, struct strv *methods);
