#include "runner/report_batching.h"

#include "base/clock.h"

#define LULL_MS 8
/* A small command's records are written while it runs, not while its caller waits. */
#define PROMPT_READS 16
/* With this much at a time, the socket might fill and hold the gate up. */
#define FLOOD_BYTES (8UL * 1024)

void lull_note(struct lull *lull, size_t bytes)
{
	if (++lull->reads > PROMPT_READS && bytes < FLOOD_BYTES)
		lull->until = clock_deadline(LULL_MS);
}

int lull_apply(const struct lull *lull, struct pollfd *source, uint64_t deadline)
{
	if (clock_ms_until(lull->until) == 0) {
		source->events = POLLIN;
		return clock_ms_until(deadline);
	}
	source->events = POLLRDHUP;
	return clock_ms_until(lull->until < deadline ? lull->until : deadline);
}
