#include "base/clock.h"

#include <limits.h>
#include <time.h>

static uint64_t read_us(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t clock_us(void)
{
	return read_us(CLOCK_MONOTONIC);
}

uint64_t clock_thread_us(void)
{
	return read_us(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t clock_deadline(uint64_t ms)
{
	return ms > NO_DEADLINE / 2000 ? NO_DEADLINE : clock_us() + ms * 1000;
}

int clock_ms_until(uint64_t deadline)
{
	if (deadline == NO_DEADLINE)
		return -1;

	uint64_t now = clock_us();
	uint64_t left = deadline > now ? (deadline - now + 999) / 1000 : 0;

	return left > INT_MAX ? INT_MAX : (int)left;
}
