/* What a monitor does differently for each backend. policy/backend.h has their properties. */
#pragma once

#include "monitor/command_resources.h"

struct backend_ops {
	/* Chooses the names of what build() will make, and changes nothing. */
	int (*plan)(struct command_resources *resources, struct error *err);
	/* Makes all that the runner is to be handed. */
	int (*build)(struct command_resources *resources, const struct build_request *request,
	             struct error *err);
	/* These two are NULL where the supervisor can see for itself. */
	bool (*has_current_image)(struct command_resources *resources);
	bool (*ran_out_of_memory)(struct command_resources *resources);
	/* Ends what does not end with the runner. May be NULL. */
	void (*stop)(struct command_resources *resources);
};

extern const struct backend_ops backend_ops[BACKEND_COUNT];
