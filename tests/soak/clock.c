/* A preload that shifts the time of day by as many seconds as a file says at that moment. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SHIFT_FILE "/run/test/clock"

static const char *shift_text = "";

/* Mapped at the start, since the logger can open no file later. */
__attribute__((constructor)) static void map_shift(void)
{
	int fd = open(SHIFT_FILE, O_RDONLY | O_CLOEXEC);
	const char *mapped = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

	if (mapped != MAP_FAILED)
		shift_text = mapped;
	if (fd >= 0)
		close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	long result = syscall(SYS_clock_gettime, clock_id, tp);

	if (result == 0 && clock_id == CLOCK_REALTIME)
		tp->tv_sec += strtol(shift_text, NULL, 10);
	return (int)result;
}

time_t time(time_t *timer)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_REALTIME, &now);
	if (timer)
		*timer = now.tv_sec;
	return now.tv_sec;
}
