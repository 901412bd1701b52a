/*
 * How much each of an account's keepers holds, for the others to add up. Each locks a range of one
 * empty file, as long as its share. So nothing is written, nobody waits, and a share goes with its
 * keeper however that ends.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Returns a descriptor, or a negative errno. dir_fd is the log's state directory. */
int session_usage_open(int dir_fd, uid_t uid);

/* Both take a negative descriptor for an account that has no other keepers. */
void session_usage_set_own(int fd, uint64_t bytes);
uint64_t session_usage_of_others(int fd);
