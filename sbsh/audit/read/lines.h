/* The lines of one file, which may be compressed or still growing. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/pack.h"

/* Above the longest record: two bodies of 7 MiB, with every byte escaped. */
#define LINES_BYTES_MAX (96UL << 20)

struct lines {
	int fd;
	struct archive *archive; /* NULL for plain text. */
	struct buf packed;       /* What the archive is reading. */
	struct buf text;
	size_t start;    /* Of the next line in text, */
	size_t searched; /* and how much of it is known to hold no newline. */
	bool has_begun;
	bool is_too_long;
	uint64_t number; /* Of the line last returned. */
};

/* "-" is standard input. Call lines_close() whatever the result. No error names the path. */
int lines_open(struct lines *lines, const char *path, struct error *err);
void lines_close(struct lines *lines);

/*
 * 1 with a line that lacks its newline and lasts until the next call, 0 if no whole line is left
 * for now, or a negative errno. A line over the limit comes out empty.
 */
int lines_next(struct lines *lines, struct bytes *ret_line, struct error *err);
/* Takes what follows the last newline, if there is anything. */
bool lines_rest(struct lines *lines, struct bytes *ret_line);
/* Goes back to the start if the file has become shorter than what was read of it. */
void lines_rewind_if_cut(struct lines *lines);

#define auto_lines __attribute__((cleanup(lines_close)))
