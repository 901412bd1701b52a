/*
 * A preload that makes one allocation of sbshd, or of a program that it starts, fail. It knows an
 * allocation by the calls that led to it, and notes each such path in a file that all of them map.
 */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLAN_FILE "/run/test/allocations"
#define PATHS_MAX 32768
#define FRAMES_MAX 32
/* The part of an address that is the same wherever its library is loaded. */
#define WITHIN_PAGE 0xfff

/* sabotage.py has the same layout. */
static struct plan {
	uint64_t target; /* The path that is to fail; 0 once it has, and 1 to have paths noted. */
	uint64_t paths[PATHS_MAX];
} * plan;

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *old, size_t size) __asm__("__libc_realloc");

__attribute__((constructor)) static void map_plan(void)
{
	const char *name = program_invocation_short_name;
	void *frame;

	if (strcmp(name, "sbshd") != 0 && strncmp(name, "sbsh-", strlen("sbsh-")) != 0)
		return;
	backtrace(&frame, 1); /* Its first call allocates. */

	int fd = open(PLAN_FILE, O_RDWR | O_CLOEXEC);

	plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (plan == MAP_FAILED)
		abort();
	close(fd);
}

static bool swap(uint64_t *place, uint64_t old, uint64_t new)
{
	return __atomic_compare_exchange_n(place, &old, new, false, __ATOMIC_SEQ_CST,
	                                   __ATOMIC_SEQ_CST);
}

static void note(uint64_t path)
{
	for (size_t tries = 0; tries < PATHS_MAX; tries++) {
		uint64_t *place = &plan->paths[(path + tries) % PATHS_MAX];

		if (swap(place, 0, path) || *place == path)
			return;
	}
	abort();
}

static bool fails(void)
{
	void *frames[FRAMES_MAX];
	uint64_t path = 0;

	if (!plan || plan->target == 0)
		return false;
	for (int i = backtrace(frames, FRAMES_MAX); i-- > 0;)
		path = path * 1099511628211ULL + ((uintptr_t)frames[i] & WITHIN_PAGE);
	if (plan->target == 1)
		note(path);
	if (!swap(&plan->target, path, 0))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return fails() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size > 0 && fails() ? NULL : real_realloc(ptr, size);
}
