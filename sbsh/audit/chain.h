/*
 * The newest link of a log's chain. It is kept in a file beside the log, so the chain goes on
 * when the log is rotated and shows when it is cut short.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define CHAIN_HASH_SIZE 65
#define CHAIN_ID_SIZE 17
#define CHAIN_FIRST_PREV "0000000000000000000000000000000000000000000000000000000000000000"
/* The field by which a record says that the line before it was never finished. */
#define CHAIN_TORN_KEY "after_torn_line"

struct chain_head {
	uint64_t seq;
	uint64_t inode; /* Of the log that holds this link, */
	uint64_t size;  /* and its size just after. */
	char hash[CHAIN_HASH_SIZE];
};

void chain_hash(const char *line, size_t len, char ret_hash[CHAIN_HASH_SIZE]);

/*
 * Tells a log's records from others in syslog: a digest of the host, the files' owner, who is not
 * the logger's user, and the canonical path of the state directory.
 */
void chain_id(const char *state_dir, uid_t owner, char ret_id[CHAIN_ID_SIZE]);

/* False, with the head of an empty chain, if the file holds none. */
bool chain_head_read(int fd, struct chain_head *ret_head);
int chain_head_write(int fd, const struct chain_head *head);

/*
 * Moves head to the last line of a log that has grown without it, as when a logger was killed.
 * Returns 1 if that line is no whole record, 0 if it is, or a negative errno.
 */
int chain_head_recover(struct chain_head *head, int log_fd, uint64_t size);
