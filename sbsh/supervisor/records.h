/* The records of a command. Each function returns a new one, which the caller releases. */
#pragma once

#include "audit/record.h"
#include "container/cgroup.h"
#include "wire/messages.h"

json_t *record_of_refusal(const struct request *request, const struct answer *answer);

struct start_facts {
	const struct request *request;
	const struct profile *profile;
	const struct cgroup *cgroup;
	const char *cwd;
	const char *apparmor; /* Init's label. */
};

json_t *record_of_start(const struct start_facts *facts);

/* From MESSAGE_EXEC, MESSAGE_EXIT or MESSAGE_OUTPUT; NULL for anything else, or a malformed one. */
json_t *record_of_report(const struct message *message);

json_t *record_of_end(const struct outcome *outcome);
