/*
 * The last output of a job, in a memfd that its runner writes and its session reads. The file is
 * the count of all bytes so far, and then a ring.
 */
#pragma once

#include <stdint.h>

#include "base/pack.h"

#define JOB_OUTPUT_BYTES (256UL * 1024)

/* Returns a descriptor, or a negative errno. */
int job_output_open(void);
/* Only one thread at a time may call it. What cannot be stored is dropped. */
void job_output_append(int fd, struct bytes data);
/* Appends what is kept, and returns how many earlier bytes are not. */
uint64_t job_output_read(int fd, struct buf *out);
