/*
 * interleave ROUNDS [NAME PROGRAM ARG... ';']...
 * Runs the programs by turns, so that noise falls on all alike. Prints each one's median time and
 * its ratio to the first row and to the last.
 */
#include <err.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"

#define WARM_UP_ROUNDS 5
/* Lets the kernel finish tearing down one run's namespaces before the next is timed. */
#define PAUSE_MICROSECONDS 20000

struct row {
	const char *name;
	char **argv;
	double *times;
};

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_once(const struct row *row)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int status;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	usleep(PAUSE_MICROSECONDS);

	double start = now_ms();

	if (posix_spawnp(&pid, row->argv[0], &actions, NULL, row->argv, environ) != 0 ||
	    waitpid(pid, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "%s failed", row->name);

	double elapsed = now_ms() - start;

	posix_spawn_file_actions_destroy(&actions);
	return elapsed;
}

static int compare_times(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

static size_t read_rows(char **words, size_t rounds, struct row *rows)
{
	size_t count = 0;

	for (char **first = words; *words; words++) {
		if (strcmp(*words, ";") != 0 || words - first < 2)
			continue;
		*words = NULL;
		rows[count++] =
			(struct row){ first[0], first + 1, xcalloc(rounds, sizeof(double)) };
		first = words + 1;
	}
	return count;
}

static void print_rows(const struct row *rows, size_t count, size_t rounds)
{
	const struct row *last = &rows[count - 1];
	size_t middle = rounds / 2;

	printf("| Way | median ms | 90th percentile | × %s | × %s |\n", rows->name, last->name);
	puts("|---|---|---|---|---|");
	for (const struct row *row = rows; row <= last; row++)
		printf("| %-24s | %6.2f | %6.2f | %5.2f | %5.2f |\n", row->name, row->times[middle],
		       row->times[rounds * 9 / 10], row->times[middle] / rows->times[middle],
		       row->times[middle] / last->times[middle]);
}

int main(int argc, char **argv)
{
	size_t rounds = argc > 2 ? strtoul(argv[1], NULL, 10) : 0;
	auto_free struct row *rows = xcalloc(argc, sizeof(*rows));
	size_t count = rounds ? read_rows(argv + 2, rounds, rows) : 0;

	if (count == 0)
		errx(2, "usage: interleave ROUNDS [NAME PROGRAM ARG... ';']...");
	for (size_t turn = 0; turn < WARM_UP_ROUNDS * count; turn++)
		time_once(&rows[turn % count]);
	/* Each round begins with another row, so that none always comes first. */
	for (size_t round = 0; round < rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			struct row *row = &rows[(round + turn) % count];

			row->times[round] = time_once(row);
		}
	}
	for (size_t i = 0; i < count; i++)
		qsort(rows[i].times, rounds, sizeof(double), compare_times);
	print_rows(rows, count, rounds);
	return 0;
}
