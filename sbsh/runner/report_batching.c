#include "runner/report_batching.h"

#include "base/clock.h"

#define BATCH_MS 8
/* A small command's records are written while it runs, not while its caller waits. */
#define PROMPT_READS 16
/* With this much at a time, the socket might fill and hold the gate up. */
#define FLOOD_BYTES (8UL * 1024)

void report_batching_count(struct report_batching *report_batching, size_t bytes)
{
	if (++report_batching->reads > PROMPT_READS && bytes < FLOOD_BYTES)
		report_batching->until = clock_deadline(BATCH_MS);
}

int report_batching_apply(const struct report_batching *report_batching, struct pollfd *source,
                          uint64_t deadline)
{
	if (clock_ms_until(report_batching->until) == 0) {
		source->events = POLLIN;
		return clock_ms_until(deadline);
	}
	source->events = POLLRDHUP;
	return clock_ms_until(report_batching->until < deadline ? report_batching->until
	                                                        : deadline);
}
