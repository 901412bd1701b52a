/*
 * Shortens a program of libseccomp's, which tests for each system call by itself, to one that tests
 * for ranges. The kernel checks and compiles a filter at each load, in time that grows with its
 * length.
 */
#pragma once

#include <linux/filter.h>
#include <stddef.h>
#include <stdint.h>

struct program {
	struct sock_filter steps[BPF_MAXINSNS];
	size_t len;
};

/* Leaves one alone that would need long jumps. Ends the process if the two forms disagree. */
void compact(struct program *program, uint32_t arch);
