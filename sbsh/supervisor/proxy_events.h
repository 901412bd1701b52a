/* All that the supervisor does for a proxy. */
#pragma once

#include "supervisor/job.h"

/* Takes in what the proxy has sent. A failure means that the command cannot go on. */
int traffic_hear(struct job *job, struct error *err);
/* Once the container is gone: has the proxy report what was under way, and ends it. */
int traffic_finish(struct job *job, struct error *err);
