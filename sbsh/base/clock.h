/* Time for durations and deadlines. Setting the date does not move it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NO_DEADLINE UINT64_MAX

uint64_t clock_us(void);
/* The processor time that this thread has had. */
uint64_t clock_thread_us(void);
/* The moment that lies ms ahead. */
uint64_t clock_deadline(uint64_t ms);
/* The time left, as poll() takes it: 0 once the deadline has passed, -1 for NO_DEADLINE. */
int clock_ms_until(uint64_t deadline);

/* The date, in milliseconds since the epoch. */
static inline uint64_t clock_epoch_ms(void)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* For the dates of files. */
static inline bool clock_is_later(struct timespec one, struct timespec other)
{
	return one.tv_sec != other.tv_sec ? one.tv_sec > other.tv_sec : one.tv_nsec > other.tv_nsec;
}
