/* The report as one web page, which has no script and loads nothing. */
#pragma once

#include "ctl/report/summary.h"
#include "ctl/report/timeline.h"

void page_print(const struct summary *summary, const struct timeline *timeline);

/* page_row.c */

enum row_outcome {
	ROW_OK,
	ROW_FAILED,
	ROW_REFUSED,
	ROW_OTHER, /* Unfinished, or no command. */
	ROW_OUTCOME_COUNT,
};

extern const char *const row_outcome_classes[ROW_OUTCOME_COUNT];

/* Returns when it began, in microseconds since the epoch. */
uint64_t page_row_classify(const struct timeline_row *row, enum row_outcome *ret_outcome);
void page_row_print(const struct timeline_row *row, uint64_t number);
