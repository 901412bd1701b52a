/*
 * Runs programs by turns, so that noise falls on all alike. Prints each one's median time and its
 * ratio to the first row and to the last.
 */
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"

#define USAGE \
	"usage: interleave [OPTION...] ROUNDS [NAME [VARIABLE=VALUE...] PROGRAM ARG... ';']...\n" \
	"Variables are set untimed, and stay. If root sets USER, the row runs as that account.\n" \
	"  -w ROUNDS  rounds that come first and do not count (5)\n" \
	"  -n COUNT   a run starts the program this many times, back to back (1)\n" \
	"  -j COUNT   this many at once (1)\n" \
	"  -p BYTES   standard output is a pipe, and must bring this many bytes\n" \
	"  -b PROGRAM runs before each run, untimed\n" \
	"  -t         print name, median and 99th percentile in ms, with tabs between"

/* Lets the kernel finish tearing down one run's namespaces before the next is timed. */
#define PAUSE_MICROSECONDS 20000

struct plan {
	size_t rounds;
	size_t warm_up;
	size_t starts;
	size_t at_once;
	size_t piped_bytes;
	char *before;
	bool tabs;
};

struct row {
	const char *name;
	const char *program;
	char **argv;
	double *times;
	char **variables; /* Up to argv. */
};

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void start(const struct row *row, int output)
{
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (output < 0)
		posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	else
		posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (posix_spawnp(&pid, row->program, &actions, NULL, row->argv, environ) != 0)
		errx(EXIT_FAILURE, "%s cannot be started", row->name);
	posix_spawn_file_actions_destroy(&actions);
}

static void await_one(const struct row *row)
{
	int status;

	if (wait(&status) < 0 || status != 0)
		errx(EXIT_FAILURE, "%s failed", row->name);
}

static void run_piped(const struct plan *plan, const struct row *row)
{
	static char chunk[128 * 1024];
	size_t total = 0;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		err(EXIT_FAILURE, "cannot make a pipe");
	start(row, ends[1]);
	close(ends[1]);
	for (ssize_t got; (got = read(ends[0], chunk, sizeof(chunk))) > 0;)
		total += got;
	close(ends[0]);
	await_one(row);
	if (total != plan->piped_bytes)
		errx(EXIT_FAILURE, "%s wrote %zu bytes", row->name, total);
}

static void run_silenced(const struct plan *plan, const struct row *row)
{
	size_t running = 0;

	for (size_t left = plan->starts; left > 0 || running > 0; running--) {
		for (; left > 0 && running < plan->at_once; left--, running++)
			start(row, -1);
		await_one(row);
	}
}

/* Root stays the saved user, which the program loses at its exec. */
static void become(const char *name)
{
	const struct passwd *user = getpwnam(name);

	if (!user || seteuid(0) < 0 || initgroups(name, user->pw_gid) < 0 ||
	    setgid(user->pw_gid) < 0 || setresuid(user->pw_uid, user->pw_uid, 0) < 0)
		errx(EXIT_FAILURE, "cannot become %s", name);
}

static void set_variables(const struct row *row)
{
	for (char **variable = row->variables; variable < row->argv; variable++) {
		putenv(*variable);
		if (strncmp(*variable, "USER=", strlen("USER=")) == 0)
			become(getenv("USER"));
	}
}

static double time_once(const struct plan *plan, const struct row *row)
{
	set_variables(row);
	if (plan->before) {
		struct row before = { plan->before, plan->before, (char *[]){ plan->before, NULL },
			              NULL, NULL };

		start(&before, -1);
		await_one(&before);
	}
	usleep(PAUSE_MICROSECONDS);

	double began = now_ms();

	if (plan->piped_bytes)
		run_piped(plan, row);
	else
		run_silenced(plan, row);
	return now_ms() - began;
}

static int compare_times(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(const struct row *row, size_t rounds)
{
	return (row->times[(rounds - 1) / 2] + row->times[rounds / 2]) / 2;
}

/* By nearest rank. */
static double percentile(const struct row *row, size_t rounds, size_t percent)
{
	return row->times[(rounds * percent + 99) / 100 - 1];
}

static size_t read_rows(char **words, size_t rounds, struct row *rows)
{
	size_t count = 0;

	for (char **first = words; *words; words++) {
		if (strcmp(*words, ";") != 0 || words - first < 2)
			continue;

		char **argv = first + 1;

		while (argv + 1 < words && strchr(*argv, '='))
			argv++;
		rows[count++] = (struct row){ first[0], *argv, argv,
			                      xcalloc(rounds, sizeof(double)), first + 1 };
		*words = NULL;
		first = words + 1;
	}
	return count;
}

static void print_table(const struct row *rows, size_t count, size_t rounds)
{
	const struct row *last = &rows[count - 1];

	printf("| Way | median ms | 90th percentile | × %s | × %s |\n", rows->name, last->name);
	puts("|---|---|---|---|---|");
	for (const struct row *row = rows; row <= last; row++)
		printf("| %-24s | %6.2f | %6.2f | %5.2f | %5.2f |\n", row->name,
		       median(row, rounds), percentile(row, rounds, 90),
		       median(row, rounds) / median(rows, rounds),
		       median(row, rounds) / median(last, rounds));
}

static void print_tabs(const struct row *rows, size_t count, size_t rounds)
{
	for (const struct row *row = rows; row < rows + count; row++)
		printf("%s\t%.4f\t%.4f\n", row->name, median(row, rounds),
		       percentile(row, rounds, 99));
}

static size_t read_number(const char *text)
{
	char *end;
	size_t number = strtoul(text, &end, 10);

	if (end == text || *end)
		errx(2, "not a number: %s", text);
	return number;
}

static struct plan read_plan(int argc, char **argv)
{
	struct plan plan = { .warm_up = 5, .starts = 1, .at_once = 1 };

	for (int option; (option = getopt(argc, argv, "+w:n:j:p:b:t")) != -1;) {
		if (option == 'w')
			plan.warm_up = read_number(optarg);
		else if (option == 'n')
			plan.starts = read_number(optarg);
		else if (option == 'j')
			plan.at_once = read_number(optarg);
		else if (option == 'p')
			plan.piped_bytes = read_number(optarg);
		else if (option == 'b')
			plan.before = optarg;
		else if (option == 't')
			plan.tabs = true;
		else
			errx(2, USAGE);
	}
	if (optind < argc)
		plan.rounds = read_number(argv[optind++]);
	if (plan.rounds == 0 || plan.at_once == 0)
		errx(2, USAGE);
	return plan;
}

int main(int argc, char **argv)
{
	struct plan plan = read_plan(argc, argv);
	auto_free struct row *rows = xcalloc(argc, sizeof(*rows));
	size_t count = read_rows(argv + optind, plan.rounds, rows);

	if (count == 0)
		errx(2, USAGE);
	for (size_t turn = 0; turn < plan.warm_up * count; turn++)
		time_once(&plan, &rows[turn % count]);
	/* Each round begins with another row, so that none always comes first. */
	for (size_t round = 0; round < plan.rounds; round++) {
		for (size_t turn = 0; turn < count; turn++) {
			struct row *row = &rows[(round + turn) % count];

			row->times[round] = time_once(&plan, row);
		}
	}
	for (size_t i = 0; i < count; i++)
		qsort(rows[i].times, plan.rounds, sizeof(double), compare_times);
	(plan.tabs ? print_tabs : print_table)(rows, count, plan.rounds);
	return 0;
}
