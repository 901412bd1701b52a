/* The files in which git 2.45 and later can keep refs, with their reflogs deflated. */
#pragma once

#include "base/pack.h"

/*
 * If a table's reflogs have a credential or cannot be read, appends the table without any reflog
 * and returns true. Otherwise, and for what is no table, it appends nothing.
 */
bool git_strip_reftable(struct bytes table, struct buf *out);
