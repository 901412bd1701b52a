/* What the fuzz targets share. Each defines the entry point, and aborts when a property fails. */
#pragma once

#include <stdint.h>

#include "base/encoding/ssh_wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(property) ((property) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #property))

_Noreturn void fuzz_fail(const char *file, int line, const char *property);

/* Takes what precedes the next separator, or all that is left, and goes past it. */
struct bytes fuzz_take_until(struct bytes *rest, char separator);
/* Takes a short piece, as a stream may deliver it. Its length depends on its first byte. */
struct bytes fuzz_take_piece(struct bytes *rest);

/* A new file in memory with this content, to be read from its start. */
int fuzz_file(struct bytes content);
/* The path of a directory that lasts as long as the process. */
const char *fuzz_dir(void);
int fuzz_dir_fd(void);
/* Makes or replaces a file in that directory, and the directories that lead to it. */
void fuzz_put(const char *path, struct bytes content);
/* Runs a function with input as its standard input, and appends its standard output. */
void fuzz_filter(void (*function)(void), struct bytes input, struct buf *output);
