/* agent-sandbox's command line. */
#pragma once

#include "launcher/agent.h"
#include "policy/policy.h"
#include "prompt/prefix.h"

/* A flag that is a last layer over the policy, in the order given. */
struct override {
	const struct flag *flag;
	const char *value;
};

/* The strings point into argv, but for line and those of prefix. */
struct options {
	const char *dir;
	const char *config;
	const char *log;
	const char *patch;
	const char *session;
	const struct agent *agent; /* NULL unless the command is an agent's bare name. */
	char *line;
	bool mcp;
	struct prefix prefix; /* Has a project if Claude Code gave the command. */
	struct override *overrides;
	size_t override_count;
	const char *print; /* The answer to --help or --version. */
};

/* Call options_free() whatever the result. */
int options_parse(int argc, char **argv, struct options *ret_options, struct error *err);
/* Whether they name an image and leave the backend open. */
bool options_leave_backend(const struct options *options);
void options_free(struct options *options);

int options_apply(const struct options *options, struct policy *policy, struct error *err);
