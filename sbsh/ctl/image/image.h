/* The parts of sbshctl image. */
#pragma once

#include "base/error.h"

#define FROM_DOCKER "docker:"

/*
 * Imports from a file, "-" or FROM_DOCKER and a reference. Prints what came of it and returns the
 * exit status, or ends the process with the signal that interrupted it.
 */
int image_import(const char *name, const char *source);

/* Has Docker build an image. A NULL file is the shipped Dockerfile, and a NULL base its own. */
int image_build(const char *name, const char *file, const char *base, struct error *err);
