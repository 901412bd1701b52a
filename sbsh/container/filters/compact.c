#include "container/filters/compact.h"

#include <err.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define LOAD (BPF_LD | BPF_W | BPF_ABS)
#define NUMBER_AT offsetof(struct seccomp_data, nr)
#define ARCH_AT offsetof(struct seccomp_data, arch)
#define HEAD_STEPS 3
#define SHORT_PROGRAM 256
#define CHECKED_NUMBERS 600
#define CHECKS_OF_ARGUMENTS 10000

/* The calls from a number up to the next range's, and the step at which their number has done its
 * work. */
struct range {
	uint32_t from;
	size_t step;
};

struct draft {
	const struct program *old;
	struct range ranges[2 * BPF_MAXINSNS + 1];
	size_t range_count;
	bool is_kept[BPF_MAXINSNS];
	size_t moved_to[BPF_MAXINSNS];
	struct program new;
};

/* How many steps are skipped after one that neither loads nor returns. */
static size_t execute(const struct sock_filter *step, uint32_t *value)
{
	switch (step->code) {
	case BPF_ALU | BPF_AND | BPF_K:
		*value &= step->k;
		return 0;
	case BPF_JMP | BPF_JA:
		return step->k;
	case BPF_JMP | BPF_JEQ | BPF_K:
		return *value == step->k ? step->jt : step->jf;
	case BPF_JMP | BPF_JGE | BPF_K:
		return *value >= step->k ? step->jt : step->jf;
	case BPF_JMP | BPF_JGT | BPF_K:
		return *value > step->k ? step->jt : step->jf;
	default:
		errx(EXIT_FAILURE, "a filter has the unknown instruction %#x", step->code);
	}
}

/* The step that returns, or that first wants more than the known bytes of the call. */
static size_t run(const struct program *program, const struct seccomp_data *call, size_t known)
{
	uint32_t value = 0;

	for (size_t at = 0; at < program->len; at++) {
		const struct sock_filter *step = &program->steps[at];

		if (step->code == (BPF_RET | BPF_K) || (step->code == LOAD && step->k >= known))
			return at;
		if (step->code == LOAD)
			memcpy(&value, (const char *)call + step->k, sizeof(value));
		else
			at += execute(step, &value);
	}
	errx(EXIT_FAILURE, "a filter runs past its end");
}

static size_t step_for(const struct program *program, uint32_t arch, uint32_t number)
{
	return run(program, &(struct seccomp_data){ .nr = (int)number, .arch = arch },
	           ARCH_AT + sizeof(arch));
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;

	return (a->from > b->from) - (a->from < b->from);
}

/* The outcome can change only at a number that the program compares with, or just after one. */
static void find_ranges(struct draft *draft, uint32_t arch)
{
	struct range *ranges = draft->ranges;
	size_t count = 1;

	for (size_t at = 0; at < draft->old->len; at++) {
		ranges[count++].from = draft->old->steps[at].k;
		ranges[count++].from = draft->old->steps[at].k + 1;
	}
	qsort(ranges, count, sizeof(*ranges), compare_ranges);
	for (size_t i = 0; i < count; i++) {
		size_t step = step_for(draft->old, arch, ranges[i].from);

		if (i == 0 || step != ranges[draft->range_count - 1].step)
			ranges[draft->range_count++] = (struct range){ ranges[i].from, step };
		draft->is_kept[step] = true;
	}
}

/* Keeps all that the kept steps lead to, after the tests of ranges. Returns the new length. */
static size_t place_tail(struct draft *draft)
{
	size_t len = HEAD_STEPS + draft->range_count - 1;

	for (size_t at = 0; at < draft->old->len; at++) {
		const struct sock_filter *step = &draft->old->steps[at];

		if (!draft->is_kept[at])
			continue;
		draft->moved_to[at] = len++;
		if (step->code == (BPF_JMP | BPF_JA))
			draft->is_kept[at + 1 + step->k] = true;
		else if (BPF_CLASS(step->code) != BPF_RET)
			draft->is_kept[at + 1 + step->jt] = draft->is_kept[at + 1 + step->jf] =
				true;
	}
	return len;
}

static uint8_t distance(size_t from, size_t to)
{
	return (uint8_t)(to - from - 1);
}

/* A binary search among the ranges. Returns the step at which it begins. */
static size_t add_search(struct draft *draft, size_t low, size_t high)
{
	if (high - low == 1)
		return draft->moved_to[draft->ranges[low].step];

	size_t at = draft->new.len++;
	size_t middle = (low + high) / 2;
	size_t below = add_search(draft, low, middle);
	size_t above = add_search(draft, middle, high);

	draft->new.steps[at] =
		(struct sock_filter){ BPF_JMP | BPF_JGE | BPF_K, distance(at, above),
		                      distance(at, below), draft->ranges[middle].from };
	return at;
}

static void add_tail(struct draft *draft)
{
	const size_t *moved_to = draft->moved_to;

	for (size_t at = 0; at < draft->old->len; at++) {
		struct sock_filter step = draft->old->steps[at];

		if (!draft->is_kept[at])
			continue;
		if (step.code == (BPF_JMP | BPF_JA)) {
			step.k = distance(moved_to[at], moved_to[at + 1 + step.k]);
		} else if (BPF_CLASS(step.code) == BPF_JMP) {
			step.jt = distance(moved_to[at], moved_to[at + 1 + step.jt]);
			step.jf = distance(moved_to[at], moved_to[at + 1 + step.jf]);
		}
		draft->new.steps[draft->new.len++] = step;
	}
}

static void check_call(const struct draft *draft, const struct seccomp_data *call)
{
	if (draft->old->steps[run(draft->old, call, sizeof(*call))].k !=
	    draft->new.steps[run(&draft->new, call, sizeof(*call))].k)
		errx(EXIT_FAILURE, "a shortened filter differs on system call %d", call->nr);
}

/* Each half of an argument is zero, or a constant of the steps that test arguments. */
static void check_arguments(const struct draft *draft, struct seccomp_data call)
{
	const struct sock_filter *tail = draft->new.steps + HEAD_STEPS + draft->range_count - 1;
	size_t count = (size_t)(draft->new.steps + draft->new.len - tail);
	uint32_t halves[2 * ARRAY_LEN(call.args)];
	unsigned seed = 1;

	for (int round = 0; round < CHECKS_OF_ARGUMENTS; round++) {
		for (size_t i = 0; i < ARRAY_LEN(halves); i++)
			halves[i] = rand_r(&seed) % 4 ? tail[(size_t)rand_r(&seed) % count].k : 0;
		memcpy(call.args, halves, sizeof(halves));
		check_call(draft, &call);
	}
}

static void check(const struct draft *draft, uint32_t arch)
{
	static const uint32_t bases[] = { 0, 0x40000000, 0x80000000, -(uint32_t)CHECKED_NUMBERS };

	for (size_t i = 0; i < ARRAY_LEN(bases); i++) {
		for (uint32_t number = bases[i]; number - bases[i] < CHECKED_NUMBERS; number++) {
			struct seccomp_data call = { .nr = (int)number, .arch = arch };

			check_call(draft, &call);
			if (draft->old->steps[step_for(draft->old, arch, number)].code == LOAD)
				check_arguments(draft, call);
			call.arch ^= 0x80000000; /* Not 64-bit. */
			check_call(draft, &call);
		}
	}
}

void compact(struct program *program, uint32_t arch)
{
	static struct draft draft;
	size_t foreign = step_for(program, ~arch, 0);

	memset(&draft, 0, sizeof(draft));
	draft.old = program;
	draft.is_kept[foreign] = true;
	find_ranges(&draft, arch);

	size_t len = place_tail(&draft);

	if (len > SHORT_PROGRAM || len >= program->len)
		return;
	draft.new.steps[0] = (struct sock_filter){ LOAD, 0, 0, ARCH_AT };
	draft.new.steps[1] = (struct sock_filter){ BPF_JMP | BPF_JEQ | BPF_K, 0,
		                                   distance(1, draft.moved_to[foreign]), arch };
	draft.new.steps[2] = (struct sock_filter){ LOAD, 0, 0, NUMBER_AT };
	draft.new.len = HEAD_STEPS;
	add_search(&draft, 0, draft.range_count);
	add_tail(&draft);
	check(&draft, arch);
	*program = draft.new;
}
