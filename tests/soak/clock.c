/* A preload that shifts the time of day by as many seconds as a file says at that moment. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SHIFT_FILE "/run/test/clock"

static long shift(void)
{
	char text[32] = "";
	int fd = open(SHIFT_FILE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	ssize_t len = read(fd, text, sizeof(text) - 1);

	close(fd);
	return len > 0 ? strtol(text, NULL, 10) : 0;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	long result = syscall(SYS_clock_gettime, clock_id, tp);

	if (result == 0 && clock_id == CLOCK_REALTIME)
		tp->tv_sec += shift();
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
