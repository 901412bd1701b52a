/*
 * parse_bench [FILE]...
 * Prints the time to parse the "cmd" of each line of the JSONL files, and then the time for each
 * byte of texts that are built to be slow, at growing lengths.
 */
#include <err.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/buf.h"
#include "base/contract.h"
#include "syntax/syntax.h"

#define RUNS 5

/* The filler is repeated up to the length, within depth rounds of open and close. */
static const struct shape {
	const char *name;
	const char *open;
	const char *filler;
	const char *close;
	unsigned depth;
} shapes[] = {
	{ "pipeline", "", "a|", "a", 1 },
	{ "elif chain", "if a; then a; ", "elif a; then a; ", "fi", 1 },
	{ "open braces", "a ", "{1..", "}", 1 },
	{ "backquotes", "", "`a \\`b\\`` ", "", 1 },
	{ "faulty backquotes", "", "`;`\n", "", 1 },
	{ "here-documents", "", "a <<E\n$(b)\nE\n", "", 1 },
	{ "nested $( )", "$(", "a ", ")", NESTING_MAX },
	{ "nested $(( ))", "$((", "1+", "1))", NESTING_MAX },
	{ "nested ((a) )", "(", "a ", ") ", NESTING_MAX },
	{ "nested $((a) )", "$((", "a ", ") )", NESTING_MAX / 2 },
	{ "nested (($( )) )", "((a $( ", "a ", ")) )", NESTING_MAX / 3 },
	{ "nested \"${a:-''}\"", "\"${a:-''", "a ", "}\"", NESTING_MAX },
	{ "nested here-documents", "$(a <<E\n", "\n", "", NESTING_MAX },
	{ "too deep", "", "$(", "", 1 },
};

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *a, const void *b)
{
	const double *left = a;
	const double *right = b;

	return (*left > *right) - (*left < *right);
}

/* The median of a few runs, each with the making and freeing of its arena. */
static double parse_ns(const char *text, size_t len)
{
	double times[RUNS];

	for (size_t run = 0; run < RUNS; run++) {
		struct arena arena = { 0 };
		struct syntax_line line;
		struct syntax_error error;
		double start = now_ns();

		syntax_parse(&arena, text, len, 0, &line, &error);
		arena_free(&arena);
		times[run] = now_ns() - start;
	}
	qsort(times, RUNS, sizeof(times[0]), compare_times);
	return times[RUNS / 2];
}

static void time_file(const char *path)
{
	FILE *file = fopen(path, "re");
	auto_free char *line = NULL;
	auto_free double *times = NULL;
	size_t count = 0;

	if (!file)
		err(EXIT_FAILURE, "cannot open %s", path);
	for (size_t room = 0; getline(&line, &room, file) > 0; count++) {
		json_auto_t *record = json_loads(line, 0, NULL);
		const json_t *cmd = json_object_get(record, "cmd");

		if (!json_is_string(cmd))
			errx(EXIT_FAILURE, "%s:%zu: not an object with a \"cmd\"", path, count + 1);
		times = xreallocarray(times, count + 1, sizeof(*times));
		times[count] = parse_ns(json_string_value(cmd), json_string_length(cmd));
	}
	fclose(file);
	if (count == 0)
		errx(EXIT_FAILURE, "%s is empty", path);
	qsort(times, count, sizeof(*times), compare_times);
	printf("%s: %zu lines, median %.1f us, 99th percentile %.1f us\n", path, count,
	       times[count / 2] / 1e3, times[count * 99 / 100] / 1e3);
}

static double ns_per_byte(const struct shape *shape, size_t len)
{
	auto_buf struct buf text = { 0 };

	for (unsigned i = 0; i < shape->depth; i++)
		buf_add_str(&text, shape->open);
	while (text.len + shape->depth * strlen(shape->close) < len)
		buf_add_str(&text, shape->filler);
	for (unsigned i = 0; i < shape->depth; i++)
		buf_add_str(&text, shape->close);
	return parse_ns(buf_str(&text), text.len) / (double)text.len;
}

int main(int argc, char **argv)
{
	static const size_t kibibytes[] = { 8, 32, 128 };

	for (int i = 1; i < argc; i++)
		time_file(argv[i]);
	printf("%-24s", "ns for each byte");
	for (size_t i = 0; i < ARRAY_LEN(kibibytes); i++)
		printf("%6zu KiB", kibibytes[i]);
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_LEN(shapes); shape++) {
		printf("\n%-24s", shape->name);
		for (size_t i = 0; i < ARRAY_LEN(kibibytes); i++)
			printf("%10.1f", ns_per_byte(shape, kibibytes[i] * 1024));
	}
	putchar('\n');
	return EXIT_SUCCESS;
}
