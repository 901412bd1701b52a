/* What the `github` key opens of a repository. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GITHUB_HOST "github.com"
#define GITHUB_API_HOST "api.github.com"
#define GITHUB_API_PREFIX "/repos"

/* OWNER/NAME, from that or a clone's URL; NAME may hold *. NULL if it is neither. The caller frees
 * it. */
char *github_repository_parse(const char *text);

/* The length of /OWNER/NAME at the start of a target, or 0 if it does not start so. */
size_t github_repository_len(const char *target);

/* Whether a request to one of the two hosts reads a repository that matches, or is part of a push.
 */
bool github_allows(const char *repository, const char *host, const char *method,
                   const char *target);
