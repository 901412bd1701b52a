/* What a command may use of the machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A limit that the policy asked for must hold; a default may fall back to something weaker. */
struct limit {
	uint64_t value; /* 0 is no limit. */
	bool asked;
};

struct limits {
	struct limit memory;     /* Bytes. */
	struct limit millicpus;  /* 1000 is one CPU. */
	struct limit cpu_shares; /* 2 to 262144, as in cgroup v1. */
	struct limit pids;
};
