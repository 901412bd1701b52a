/* A program, line or network request that the rules do not let through by themselves. */
#pragma once

#include <stdint.h>

#include "base/strv.h"

struct judgement;
struct program;
struct ruleset;

#define APPROVAL_NEEDED "it needs a person's approval, by the rule: "

enum approval_ground {
	GROUND_NONE,     /* No rule is the cause, so there is nothing to approve. */
	GROUND_UNLISTED, /* A grant lets it through. */
	GROUND_ASK,      /* So does a person's answer, for which it waits. */
	GROUND_DENIED,   /* It gets an id like any refusal, and nothing lets it through. */
	GROUND_COUNT,
};

/* It owns its strings. Those that do not apply are NULL, and a zeroed struct is empty. */
struct approval_request {
	enum approval_ground ground;
	char *rule; /* The ask or the deny. */

	char *path; /* A program's canonical path, or its name if it has no file. */
	struct strv argv;
	char *digest; /* SHA-256 of the program and of its script, where the agent can write them.
	               */
	char *cwd;
	bool is_preview; /* From the line check: the gate will ask again, and use the grant up. */
	bool is_partial; /* Further arguments are computed when the line runs. */

	char *line; /* For what only the line check can see. */

	char *host;
	uint32_t port; /* 0 for a name that was only looked up. */
	char *method;  /* "tunnel" for a tunnel; NULL if no request has been seen. */
	char *url;
};

/* Sets the ground and the rule, for a judgement that does not admit its program. */
void approval_begin(const struct judgement *judgement, struct approval_request *request);
/* Why an ask with this text stops something. The caller frees it. */
char *approval_reason(const char *rule);
/* Fills in the fields of a program. The ground becomes GROUND_NONE if a digest cannot be taken. */
void approval_describe(const struct ruleset *rules, const struct program *program,
                       struct approval_request *request);

/* Inline, so that the proxy need not link the rules for programs. */
static inline void approval_request_free(struct approval_request *request)
{
	free(request->rule);
	free(request->path);
	strv_free(&request->argv);
	free(request->digest);
	free(request->cwd);
	free(request->line);
	free(request->host);
	free(request->method);
	free(request->url);
	*request = (struct approval_request){ 0 };
}

#define auto_approval_request __attribute__((cleanup(approval_request_free)))
