/* Splits a key's value into settings: the items of a list, or one other value. */
#pragma once

#include "policy/model.h"

/*
 * Adds the settings to the section, and returns their number. value.text may have several lines.
 * It has comments if value.position is in a file, and none if it comes from a flag.
 */
int items_add(struct policy *policy, struct section *section, struct setting value,
              struct error *err);
